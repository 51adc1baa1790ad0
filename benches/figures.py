"""The figures drawn from a run (speedups, verdicts, the headline) and how they are written.

A case's result has its `target`, `seconds` and `suite`, as in `harness.Case`, and `entries`: the
time, error and memory of each contender.
"""

from statistics import geometric_mean
from typing import NamedTuple

from harness import OURS

MEAN_GOAL, WORST_GOAL = 3, 1.3
SELECTIONS = {"all": ("real", "generated"), "real": ("real",)}


class Headline(NamedTuple):
    tables: int
    mean: float  # Geometric, so that 2× and 0.5× cancel.
    worst: float
    worst_name: str


def fastest_rival(result):
    rivals = {who: entry for who, entry in result["entries"].items() if who != OURS}
    return min(rivals.items(), key=lambda pair: pair[1]["time"])


def speedup(result):
    return fastest_rival(result)[1]["time"] / result["entries"][OURS]["time"]


def verdict(result):
    """The target in words, and whether it is met."""
    if result["seconds"]:
        return f"{result['seconds']:g} s", result["entries"][OURS]["time"] < result["seconds"]
    return f"{result['target']:g}×", speedup(result) >= result["target"]


def headlines(results):
    """The headline of all the suite's tables and of the real ones, if the run had any."""
    found = {}
    for selection, parts in SELECTIONS.items():
        ratios = {name: speedup(r) for name, r in results.items() if r["suite"] in parts}
        if ratios:
            worst = min(ratios, key=ratios.get)
            mean = geometric_mean(ratios.values())
            found[selection] = Headline(len(ratios), mean, ratios[worst], worst)
    return found


def duration(seconds):
    unit, scale = next(
        (u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 0)) if seconds >= 0.9995 * s
    )
    return f"{seconds / (scale or 1e-6):.3g} {unit}"


def ratio(value):
    return f"{value:,.0f}×" if value >= 100 else f"{value:.3g}×"


def error(entry):
    return "–" if entry["error"] is None else f"{entry['error']:.0e}".replace("0e+00", "0")


def mebibytes(entry):
    return "–" if entry["memory"] is None else f"{entry['memory'] / 2**20:.1f}"
