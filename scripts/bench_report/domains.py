# SPDX-License-Identifier: GPL-2.0
"""Registrations under "run --auto --domain", against the stock modules."""
from .pins import beside_stock, sweep_table
from .samples import Json, medians
from .targets import Target, unmeasured
from .text import table

SECONDS = {"memfd": "resident", "memfd-scattered": "scattered", "hugetlbfs": "in huge pages"}

TARGETS = [
    *(Target(f"A second process, {SECONDS[kind]}, stock / domain",
             f"stock:(second/{kind}/pool)", r"domain:\1", ">=", limit)
      for kind, limit in (("memfd", 50), ("memfd-scattered", 50), ("hugetlbfs", 200))),
    Target("The worst registration, less 10,000 instructions, domain / stock",
           "domain:(first/.*/(?:register|again)|second/.*)", r"stock:\1", "<=", 1.5, 10_000),
    Target("The same, where it may take a process's first notifier",
           "domain:(notifier/.*)", r"stock:\1", "<=", 1.5, 10_000),
]


def missing(series: Json) -> list[str]:
    return unmeasured(TARGETS, series)


def tables(series: Json) -> str:
    rows = [[what.capitalize(),
             *(beside_stock(medians(clocks), f"domain:second/{kind}/pool", 1e3, 0)
               for clocks in series.values())] for kind, what in SECONDS.items()]
    return (table("Thousands of instructions for a second process's 1 GiB, domain / stock",
                  ["Shared memory", *series], [row for row in rows if set(row[1:]) - {"-"}]) +
            sweep_table(series, "The dearer of a first and a second registration, domain / stock",
                        r"domain:first/(?P<kind>.*)/(?P<size>\d+)/(register|again)"))
