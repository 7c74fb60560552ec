# SPDX-License-Identifier: GPL-2.0
"""Join time and pins, drawn by gnuplot."""
import re
import subprocess
from pathlib import Path

from .samples import Json


def plot(result: Json, svg: Path) -> None:
    """Draw the join/HOW/BYTES/WORKERS series, if they were measured."""
    points = []
    for device, clocks in result["series"].items():
        clock = "counted" if "pins_per_page" in clocks["counted"] else "wall"
        for name, time in clocks[clock].items():
            if match := re.fullmatch(r"join/(\w+)/(\d+)/(\d+)/time", name):
                pins = clocks[clock][name.removesuffix("time") + "pins"]
                points.append((list(result["series"]).index(device) + 1, match[1], int(match[2]),
                               int(match[3]), time["median"], pins["median"]))
    if not points:
        return
    devices = " ".join(re.sub(r"[^\w.-]", "_", device) for device in result["series"])
    data = "".join(" ".join(map(str, point)) + "\n" for point in sorted(points))
    script = (f"$points << END\n{data}END\ndevices = '{devices}'\n"
              f"unit = '{'instructions' if clock == 'counted' else 'ns'}'\n" +
              Path(__file__).with_name("plot.gp").read_text())
    svg.write_bytes(subprocess.run(["gnuplot"], input=script.encode(), check=True,
                                   stdout=subprocess.PIPE).stdout)
