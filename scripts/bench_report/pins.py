# SPDX-License-Identifier: GPL-2.0
"""Shared pins, against the stock modules."""
import re
from collections import defaultdict

from .samples import Json, medians
from .targets import Target, unmeasured
from .text import size, table

GIB = 1 << 30
EIGHT = "adapters/private/(?:threads|in-turn)"

TARGETS = [
    *(Target(f"A second {who}, stock / ours", f"stock:({name})", r"\1", ">=", limit)
      for who, name, limit in (
          ("process on resident shared memory", "second/memfd/pool", 30),
          ("process on scattered shared memory", "second/memfd-scattered/pool", 15),
          ("adapter on warm private memory", "adapters/private/second", 6),
          ("adapter on scattered private memory", "adapters/private-scattered/second", 3))),
    *(Target(f"Eight adapters: {what}, ours / stock in threads", EIGHT + suffix,
             "stock:adapters/private/threads" + suffix, "<=", limit)
      for what, suffix, limit in (("instructions", "", 0.4), ("pins", "/pins", 0.125),
                                  ("charge", "/charge", 0.125))),
    Target("The worst first registration, ours / stock",
           "first/.*/register", r"stock:\g<0>", "<=", 1.05),
    Target("The worst last deregistration, ours / stock",
           "first/.*/deregister", r"stock:\g<0>", "<=", 1.05),
    Target("The worst of the two together, ours / stock",
           "first/.*/both", r"stock:\g<0>", "<=", 1.05),
    *(Target(f"Registering among {crowd} / 1", rf"crowd/{name}/many/(\w+)",
             rf"crowd/{name}/few/\1", "<=", 1.25)
      for crowd, name in (("100,000 pieces of a file", "memfd"),
                          ("100,000 private pieces", "private"), ("1,000 users", "users"))),
]

# The series of a first registration, and of a second
GIGABYTE = {
    "Shared, untouched": (f"first/memfd-untouched/{GIB}/register", None),
    "Shared, resident": (f"first/memfd-fresh/{GIB}/register", "second/memfd/pool"),
    "Shared, scattered": (None, "second/memfd-scattered/pool"),
    "hugetlbfs": (f"first/hugetlbfs/{GIB}/register", "second/hugetlbfs/pool"),
    "Private, warm": (f"first/private/{GIB}/register", "adapters/private/second"),
    "Private, scattered": (f"first/private-scattered/{GIB}/register",
                           "adapters/private-scattered/second"),
    "Private, on eight adapters in turn": ("adapters/private/in-turn", None),
    "The same, in eight threads": ("adapters/private/threads", None),
}


def missing(series: Json) -> list[str]:
    return unmeasured(TARGETS, series) + [
        f"{device} notifier" for device, clocks in series.items()
        if not any(name.startswith("notifier/") for name in medians(clocks))]


def beside_stock(figures: dict[str, float], name: str, unit: float, digits: int) -> str:
    pair = [figures.get(name), figures.get("stock:" + name.removeprefix("domain:"))]
    return "-" if None in pair else " / ".join(f"{n / unit:,.{digits}f}" for n in pair)


def gigabyte_table(series: Json) -> str:
    rows = [[what, *(beside_stock(medians(clocks), name or "", 1e6, 1)
                     for clocks in series.values() for name in names)]
            for what, names in GIGABYTE.items()]
    return table("Millions of instructions to register 1 GiB, ours / stock",
                 ["Memory", *(f"{device} {nth}" for device in series
                              for nth in ("first", "second"))],
                 [row for row in rows if set(row[1:]) - {"-"}])


def sweep_table(series: Json, title: str, pattern: str) -> str:
    """The worst ratio to stock of the series that match, by their kind and size."""
    worst: Json = defaultdict(lambda: defaultdict(float))
    for figures in map(medians, series.values()):
        for name, value in figures.items():
            match = re.fullmatch(pattern, name)
            if match and (stock := figures.get("stock:" + name.removeprefix("domain:"))):
                row, column = worst[match["kind"]], int(match["size"])
                row[column] = max(row[column], value / stock)
    sizes = sorted({column for row in worst.values() for column in row})
    return table(title, ["Memory", *map(size, sizes)],
                 [[kind, *(f"{row[n]:.2f}" if n in row else "-" for n in sizes)]
                  for kind, row in sorted(worst.items())])


def notifier_table(series: Json) -> str:
    rows = []
    for device, clocks in series.items():
        figures = medians(clocks)
        for name in figures:
            if match := re.fullmatch(r"(notifier/(\d+)/(\d+))/new/first", name):
                rows.append([device, size(int(match[2])), f"{int(match[3]):,}",
                             *(beside_stock(figures, f"{match[1]}/{when}/{nth}", 1e3, 0)
                               for when in ("new", "later") for nth in ("first", "second"))])
    return table("A process's first notifier: thousands of instructions, ours / stock",
                 ["Device", "Private memory", "More mappings", "New process: first", "second",
                  "Later: first", "second"], rows)


def tables(series: Json) -> str:
    sweep = r"first/(?P<kind>.*)/(?P<size>\d+)/"
    return (gigabyte_table(series) +
            sweep_table(series, "A first registration, ours / stock", sweep + "register") +
            sweep_table(series, "A last deregistration, ours / stock", sweep + "deregister") +
            notifier_table(series))
