"""What a run prints: every contender, then one line for each case, then the suite's headline."""

from figures import (
    MEAN_GOAL,
    SELECTIONS,
    WORST_GOAL,
    duration,
    error,
    fastest_rival,
    headlines,
    mebibytes,
    ratio,
    speedup,
    verdict,
)
from harness import CASES, OURS


def every_contender(results):
    yield f"{'median time':>30}{'speedup':>9}{'error':>9}{'MiB':>9}"
    for name, result in results.items():
        yield name
        ours = result["entries"][OURS]
        for who, entry in {OURS: ours, **result["entries"]}.items():
            gain = "" if who == OURS else ratio(entry["time"] / ours["time"])
            cost = f"{error(entry):>9}{mebibytes(entry):>9}"
            yield f"    {who:16}{duration(entry['time']):>10}{gain:>9}{cost}"


def every_case(results):
    yield f"{'speedup':>8}{'target':>7}{'plumbfit':>17}{'rival':>10}{'error':>7}{'MiB':>7}"
    for name, result in results.items():
        ours, theirs = result["entries"][OURS], fastest_rival(result)[1]
        target, met = verdict(result)
        outcome = f"{ratio(speedup(result)):>8}{target:>7} {'' if met else 'MISSED':6}"
        times = f"{duration(ours['time']):>10}{duration(theirs['time']):>10}"
        yield f"{outcome}{times}{error(ours):>7}{mebibytes(ours):>7}  {name}"
    yield f"Targets met: {sum(verdict(r)[1] for r in results.values())} of {len(results)}"


def headline(results):
    def against(value, goal):
        return f"{ratio(value)} (goal {goal:g}× {'met' if value >= goal else 'MISSED'})"

    for selection, found in headlines(results).items():
        total = sum(case.suite in SELECTIONS[selection] for case in CASES)
        yield f"{selection.capitalize()} tables ({found.tables} of {total} ran)"
        yield f"    geometric mean {against(found.mean, MEAN_GOAL)}"
        yield f"    worst          {against(found.worst, WORST_GOAL)}: {found.worst_name}"


def sections(results, machine):
    """Pairs of a title and its lines."""
    yield "machine", [f"{key}: {value}" for key, value in machine.items()]
    yield "every contender", every_contender(results)
    yield "beside the fastest rival", every_case(results)
    if headlines(results):
        yield f"the suite at {machine['level']}", headline(results)
