# SPDX-License-Identifier: GPL-2.0
"""Reading samples. A series of the stock kernel's has "stock:" before its name."""
import json
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def summarise(samples: list[float]) -> Json:
    q1, median, q3 = (statistics.quantiles(samples, method="inclusive")
                      if len(samples) > 1 else samples * 3)
    return {"median": median, "q1": q1, "q3": q3, "samples": len(samples)}


def read_series(directory: Path) -> Json:
    """Return {device: {clock: {series: summary}}}, with the boots pooled."""
    pooled: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for clock in "counted", "wall":
        for kernel, prefix in ("release", ""), ("stock", "stock:"):
            for path in sorted(directory.glob(f"{clock}-{kernel}*.jsonl")):
                for line in path.read_text().splitlines():
                    row = json.loads(line)
                    pooled[row["device"], clock, prefix + row["series"]] += row["samples"]
    series: Json = defaultdict(lambda: {"counted": {}, "wall": {}})
    for (device, clock, name), samples in pooled.items():
        series[device][clock][name] = summarise(samples)
    return series


def read_mlx5(path: Path) -> Json:
    """Return {series: count}."""
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {row["series"]: int(row["samples"][0]) for row in rows}


def medians(clocks: Json) -> dict[str, float]:
    """One device's counted figures, or on real hardware those of the wall clock."""
    return {name: summary["median"]
            for name, summary in (clocks["wall"] | clocks["counted"]).items()}
