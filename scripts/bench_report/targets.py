# SPDX-License-Identifier: GPL-2.0
"""Judging series against limits."""
import re
from collections.abc import Iterator
from typing import NamedTuple, Optional

from .samples import Json, summarise
from .text import ratio, table

VERDICT = {True: "met", False: "MISSED", None: "not judged"}


class Target(NamedTuple):
    """A limit on a series' median, less an allowance, or on the ratio of that to another's.

    "series" is a regular expression, whose groups "over" may name. Its worst match is judged.
    """

    what: str
    series: str
    over: Optional[str]
    bound: str
    limit: float
    allowance: float = 0


def pairs(target: Target, series: Json) -> Iterator[tuple[str, Json, Json]]:
    for name, top in series.items():
        if match := re.fullmatch(target.series, name):
            if bottom := series.get(match.expand(target.over)) if target.over else summarise([1]):
                yield name, top, bottom


def evaluate(target: Target, series: Json) -> Optional[Json]:
    figures = []
    for name, top, bottom in pairs(target, series):
        if bottom["q1"] > 0:
            figures.append({"series": name} | {
                key: (top[a] - target.allowance) / bottom[b] for key, a, b in
                (("value", "median", "median"), ("low", "q1", "q3"), ("high", "q3", "q1"))})
    worst = min if target.bound == ">=" else max
    return worst(figures, key=lambda figure: figure["value"], default=None)


def judge(targets: list[Target], series: Json, quick: bool) -> list[Json]:
    results = []
    for target in targets:
        for device, clocks in series.items():
            counted, wall = (evaluate(target, clocks[c]) for c in ("counted", "wall"))
            # Real hardware has only the wall clock.
            judged = counted or wall
            if not judged:
                continue
            value, limit = judged["value"], target.limit
            met = {">=": value >= limit, "<=": value <= limit, "==": value == limit}[target.bound]
            results.append({"what": target.what, "device": device, "bound": target.bound,
                            "limit": limit, "counted": counted, "wall": wall,
                            "met": None if quick else met})
    return results


def unmeasured(targets: list[Target], series: Json) -> list[str]:
    return [f"{device} ({target.what})" for target in targets for device, clocks in series.items()
            if not any(pairs(target, clocks["wall"] | clocks["counted"]))]


def target_table(targets: list[Json]) -> str:
    clocks = {clock: title for clock, title in (("counted", "Counted"), ("wall", "Wall clock"))
              if any(t[clock] for t in targets)}
    rows = [[t["what"] if i == 0 or t["what"] != targets[i - 1]["what"] else "", t["device"],
             f"{t['bound']} {t['limit']:,}", *(ratio(t[clock]) for clock in clocks),
             VERDICT[t["met"]]] for i, t in enumerate(targets)]
    return table("Targets", ["What", "Device", "Target", *clocks.values(), "Result"], rows)
