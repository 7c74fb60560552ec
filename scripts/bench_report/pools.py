# SPDX-License-Identifier: GPL-2.0
"""Importing, views, named pools and hand-over, on rxe and siw."""
from .samples import Json
from .targets import Target, unmeasured
from .text import count, duration, table

TARGETS = [
    Target("Register / import, 1 GiB of 4 KiB pages, fresh mapping",
           "reg.fresh", "lib.import", ">=", 100_000),
    Target("Register / import, 1 GiB of huge pages", "reg.huge", "lib.import_huge", ">=", 500),
    Target("Register / mapped view, 1 GiB of 4 KiB pages", "reg.fresh", "mapped", ">=", 50),
    Target("Register / mapped view, 1 GiB of huge pages", "reg.huge", "mapped.huge", ">=", 400),
    Target("Mapped view of a scattered pool's last page / first",
           "mapped.last", "mapped.first", "<=", 1.25),
    Target("Import / QUERY_MR", "import", "query_mr", "<=", 2),
    Target("Import of 8 GiB / of 4 KiB", "import.large", "import.small", "<=", 1.25),
    Target("View of 8 GiB / of 4 KiB", "view.large", "view.small", "<=", 1.25),
    Target("Import and release, 10,000 holders / 1", "holders.many", "holders.one", "<=", 1.25),
    Target("The same, all 10,000 in the caller's context",
           "holders.own", "holders.one", "<=", 1.25),
    Target("Teardown per handle, 10,000 handles / 1,000",
           "teardown.many", "teardown.few", "<=", 1.25),
    Target("Revoking 10 views / destroying them", "revoke.few", "destroy.few", "<=", 2),
    Target("Revoking 10,000 views / destroying them", "revoke.many", "destroy.many", "<=", 2),
    Target("Revoking views of 8 GiB / of 4 KiB", "revoke.large", "revoke.few", "<=", 1.25),
    Target("Adopting a CQ and a QP / creating their blanks",
           "handover.adopt", "handover.blank", "<=", 2),
    Target("Kernel bytes per imported handle", "memory.import", None, "<=", 192),
    Target("Kernel bytes per view", "memory.view", None, "<=", 1280),
    Target("Pins per page, 1,000 workers on 8 GiB", "pins_per_page", None, "==", 1),
    Target("Joining a named pool, 8 GiB / 8 MiB", "named.large", "named.small", "<=", 1.25),
    Target("Joining a default pool / version 1.0's", "pool.join", "pool.join_released",
           "<=", 1.05),
    Target("First pass over 1 GiB, 4 KiB pages / a default pool", "touch", "pool.touch", ">=", 20),
    Target("Listing holders, 8,000 MRs / 1,000", "pool.list_many", "pool.list_few", "<=", 10),
    Target("Making a pool of 1 GiB, on 1 CPU / on 2", "create.1", "create.2", ">=", 1.5),
    # Bandwidth is the inverse of the time that the same bytes take.
    Target("Bandwidth, imported key / private MR", "write.private", "write.import", ">=", 0.97),
    Target("Bandwidth, view / private MR", "write.private", "write.view", ">=", 0.97),
    *(Target(f"Ordinary {kind.upper()} create and destroy, patched / stock",
             f"ordinary.{kind}", f"stock:ordinary.{kind}", "<=", 1.02)
      for kind in ("pd", "mr", "qp")),
    Target("Ordinary SEND, posted and polled, patched / stock",
           "ordinary.send", "stock:ordinary.send", "<=", 1.02),
]

COSTS = {
    "reg.fresh": "`ibv_reg_mr()`, fresh mapping",
    "reg.warm": "`ibv_reg_mr()`, warm mapping",
    "reg.huge": "`ibv_reg_mr()`, huge pages",
    "reg.odp": "`ibv_reg_mr()`, on-demand paging",
    "odp.first": "On-demand paging, first write to a page",
    "odp.again": "On-demand paging, second write to it",
    "uring.register": "io_uring, register buffer",
    "uring.clone": "io_uring, clone buffer",
    "lib.import": "`rdma_share_import_mr()`",
    "mapped": "`rdma_share_view_mapping()`",
    "mapped.huge": "`rdma_share_view_mapping()`, huge pages",
    "named.large": "`rdma_share_join()`, 8 GiB",
    "pool.join": "`rdma_share_join()`, default pool",
    "touch": "CPU reads each page, fresh mapping",
    "pool.touch": "CPU reads each page of a default pool",
    "stock:ordinary.query_mr": "`QUERY_MR` ioctl, stock kernel",
    "query_mr": "`QUERY_MR` ioctl",
    "import": "`MR_IMPORT` ioctl",
    "release": "`MR_DESTROY` ioctl of an import",
    "view": "`MR_VIEW` ioctl",
    "export": "`MR_EXPORT` ioctl",
}
# Not every driver has on-demand paging, nor every checkout the first release.
OPTIONAL = {"reg.odp", "odp.first", "odp.again", "pool.join_released"}

HANDOVER = {
    "reconnect": "Reconnecting through rdma_cm, both ends",
    "handover": "Handing over",
    "handover.park": "Of that, parking",
    "handover.blank": "Of that, creating the blanks",
    "handover.adopt": "Of that, adopting",
}

RATES = {
    "import": "Import and release, one MR",
    "import_apart": "Import and release, an MR each",
    "alloc_pd": "Ordinary PD, allocate and free",
    "query_mr": "`QUERY_MR`",
}


def missing(series: Json) -> list[str]:
    wanted = (COSTS.keys() | HANDOVER.keys()) - OPTIONAL
    wanted |= {f"rate.{name}.{cpus}" for name in RATES for cpus in (1, 2)}
    return (unmeasured([t for t in TARGETS if t.over not in OPTIONAL], series) +
            [f"{device} {name}" for device, clocks in series.items()
             for name in sorted(wanted - clocks["counted"].keys() - clocks["wall"].keys())])


def cost_table(series: Json, title: str, costs: dict[str, str]) -> str:
    header = [f"{device} {unit}" for device in series for unit in ("instructions", "time")]
    rows = [[what, *(cell for clocks in series.values()
                     for cell in (count(clocks["counted"].get(name)),
                                  duration(clocks["wall"].get(name))))]
            for name, what in costs.items()]
    return table(title, ["Call", *header],
                 [row for row in rows if set(row[1:]) - {"-"}])


def rate_table(series: Json) -> str:
    rows = []
    for name, what in RATES.items():
        for device, clocks in series.items():
            one, two = (clocks["wall"].get(f"rate.{name}.{cpus}") for cpus in (1, 2))
            if one and two:
                rows.append([what, device, count(one), count(two),
                             f"{two['median'] / one['median']:.2f}"])
    return table("Operations per second of wall clock, one context per CPU",
                 ["Operation", "Device", "1 CPU", "2 CPUs", "Speed-up"], rows)


def tables(series: Json) -> str:
    return (cost_table(series, "What a worker pays for a resident pool of 1 GiB", COSTS) +
            cost_table(series, "Getting a connection back, to its first message", HANDOVER) +
            rate_table(series))
