# SPDX-License-Identifier: GPL-2.0
"""What the model of mlx5 counted."""
import re
from collections import defaultdict

from .samples import Json
from .targets import VERDICT
from .text import table

COUNTS = {
    "pool": "Translation entries of a named pool",
    "entries": "Translation entries",
    "commands": "Firmware commands to get a PD and a key",
    "bytes": "Bytes in the command that makes a view",
}
ENTRIES_AN_MR = 8


def missing(counts: Json) -> list[str]:
    return [name for name in ("mlx5", "apart") if not any(n.startswith(name) for n in counts)]


def apart_table(counts: Json, quick: bool) -> str:
    rows = []
    for name, entries in counts.items():
        if match := re.fullmatch(r"(apart/(\d+)/(\w+))/domain/(\d+)", name):
            chunks, processes = int(match[2]), int(match[4])
            alone = counts[f"{match[1]}/alone/1"]
            bare = counts.get(f"{match[1]}/no-prefix/{processes}")
            each = (entries - alone) / processes / chunks
            rows.append([str(processes), str(chunks), match[3], f"{alone:,}",
                         f"{bare:,}" if bare else "-", f"{entries:,}", f"{each:.1f}",
                         VERDICT[None if quick else each <= ENTRIES_AN_MR]])
    return table("Translation entries of processes that start apart, counted by a model of mlx5",
                 ["Processes", "MRs each", "Ordering", "One alone", "No prefix", "In a domain",
                  "More for each MR", f"<= {ENTRIES_AN_MR}"], rows)


def tables(counts: Json, quick: bool) -> str:
    grids: Json = defaultdict(lambda: defaultdict(dict))
    for name, count in counts.items():
        if match := re.fullmatch(r"mlx5/(\w+)/(.*)/(\d+)", name):
            grids[match[1]][match[2]][int(match[3])] = count
    text = apart_table(counts, quick)
    for what, grid in grids.items():
        columns = sorted(next(iter(grid.values())))
        header = [f"{n >> 20:,} MiB" if what in ("bytes", "pool") else f"Holders: {n:,}"
                  for n in columns]
        text += table(COUNTS[what] + ", counted by a model of mlx5", ["Way", *header],
                      [[row, *(f"{cells[n]:,}" for n in columns)] for row, cells in grid.items()])
    return text
