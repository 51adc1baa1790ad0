"""Rewrite the table in docs/benchmarks.md and the README's chart from a run's `--results` file."""

import json
import re
import sys
from pathlib import Path

from harness import OURS, duration, fastest_rival
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
COLUMNS = ["Work", "plumbfit", "Fastest rival", "Speedup", "Target"]
COLUMNS += ["Error: ours, theirs", "MiB: ours, theirs"]


def line(cells):
    return f"| {' | '.join(cells)} |"


def row(name, target, entries):
    ours, (rival, theirs) = entries[OURS], fastest_rival(entries)
    speedup = theirs["time"] / ours["time"]
    errors = ", ".join(
        "–" if e["error"] is None else f"{e['error']:.0e}".replace("0e+00", "0")
        for e in (ours, theirs)
    )
    memory = ", ".join(
        "–" if e["memory"] is None else f"{e['memory'] / 2**20:.1f}" for e in (ours, theirs)
    )
    ratio = f"{speedup:,.0f}×" if speedup >= 100 else f"{speedup:.3g}×"
    verdict = f"{target:g}×" if speedup >= target else f"**{target:g}× missed**"
    times = [duration(ours["time"]), f"{rival}, {duration(theirs['time'])}"]
    return line([name, *times, ratio, verdict, errors, memory])


def chart(results):
    headline = {
        name: case["entries"] for name, case in results.items() if "Ridge" in case["entries"]
    }
    figure = Figure(figsize=(7.5, 2.5), layout="constrained")
    ax = figure.add_subplot()
    rivals = [fastest_rival(entries) for entries in headline.values()]
    ratios = [
        rival["time"] / entries[OURS]["time"]
        for (_, rival), entries in zip(rivals, headline.values(), strict=True)
    ]
    bars = ax.barh([name.removeprefix("fit ") for name in headline], ratios, height=0.6)
    ax.bar_label(
        bars, [f"{r:.1f}× {who}" for r, (who, _) in zip(ratios, rivals, strict=True)], padding=4
    )
    ax.axvline(1, color="0.2", linewidth=1)
    ax.set(
        xlim=(0, 1.3 * max(ratios)),
        xlabel="speed of fit, relative to the fastest rival",
        ylabel="rows × columns",
    )
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=100)


def main():
    results, page = json.loads(Path(sys.argv[1]).read_text()), DOCS / "benchmarks.md"
    rows = [row(name, **case) for name, case in results.items()]
    table = "\n".join([line(COLUMNS), "|---|---:|---|---:|---:|---|---|", *rows, ""])
    page.write_text(
        re.sub(r"(?m)^\| Work \|.*\n(\|.*\n)*", table, page.read_text("utf-8")), "utf-8"
    )
    chart(results)


if __name__ == "__main__":
    main()
