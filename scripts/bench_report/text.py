# SPDX-License-Identifier: GPL-2.0
"""Figures and tables as text."""
from typing import Optional

from .samples import Json

Rows = list[list[str]]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.3f}"


def ratio(figure: Optional[Json]) -> str:
    if not figure:
        return "-"
    value, low, high = (number(figure[key]) for key in ("value", "low", "high"))
    return value if low == high else f"{value} ({low} to {high})"


def spread(summary: Json) -> str:
    percent = 50 * (summary["q3"] - summary["q1"]) / summary["median"]
    return f" ±{percent:.0f}%" if percent >= 0.5 else ""


def count(summary: Optional[Json]) -> str:
    return f"{summary['median']:,.0f}{spread(summary)}" if summary else "-"


def duration(summary: Optional[Json]) -> str:
    if not summary:
        return "-"
    ns = summary["median"]
    scale, unit = (1e9, "s") if ns >= 1e9 else (1e6, "ms") if ns >= 1e6 else (1e3, "µs")
    return f"{ns / scale:.{1 if ns / scale >= 10 else 2}f} {unit}{spread(summary)}"


def size(count: int) -> str:
    shift = min((count.bit_length() - 1) // 10, 3)
    return f"{count >> 10 * shift} {('B', 'KiB', 'MiB', 'GiB')[shift]}"


def table(title: str, header: list[str], rows: Rows) -> str:
    """Markdown, padded so that it reads as well on a terminal."""
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |"
             for row in (header, ["-" * width for width in widths], *rows)]
    return f"### {title}\n\n" + "\n".join(lines) + "\n\n"
