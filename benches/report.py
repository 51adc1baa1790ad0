"""Rewrite the Results section of docs/benchmarks.md and the README's chart from `--results` files,
and print the README's sentence.

Each processor and level gets a row of the headline table. The first file's also gives the other
tables and the chart. Files of the same processor and level are merged, and later ones win.
"""

import argparse
import json
import re
from pathlib import Path

import chart
from figures import (
    SELECTIONS,
    duration,
    error,
    fastest_rival,
    headlines,
    mebibytes,
    ratio,
    speedup,
    verdict,
)
from harness import OURS
from sources import SOURCES

RESULTS_SECTION = re.compile(r"^## Results\n.*?(?=^## |\Z)", re.MULTILINE | re.DOTALL)


def table(columns, alignment, rows):
    heading, *body = (f"| {' | '.join(cells)} |" for cells in (columns, *rows))
    return "\n".join([heading, alignment, *body])


def hardware(machine):
    return f"{machine['processor']}, {machine['cores']} cores"


def headline_table(runs):
    def row(machine, cases):
        cells = [machine["level"], hardware(machine)]
        for found in map(headlines(cases).get, SELECTIONS):
            if found:
                cells += [str(found.tables), ratio(found.mean), ratio(found.worst)]
            else:
                cells += ["0", "–", "–"]
        return cells

    columns = ["Level", "Processor", "Tables", "Geometric mean", "Worst"]
    columns += ["Real tables", "Their mean", "Their worst"]
    return table(columns, "|---|---|" + "---:|" * 6, [row(**run) for run in runs])


def case_table(cases, suite):
    def row(name, result):
        ours, (rival, theirs) = result["entries"][OURS], fastest_rival(result)
        target, met = verdict(result)
        return [
            name,
            duration(ours["time"]),
            f"{rival}, {duration(theirs['time'])}",
            ratio(speedup(result)),
            target if met else f"**{target} missed**",
            f"{error(ours)}, {error(theirs)}",
            f"{mebibytes(ours)}, {mebibytes(theirs)}",
        ]

    columns = ["Work", "plumbfit", "Fastest rival", "Speedup", "Target"]
    columns += ["Error: ours, theirs", "MiB: ours, theirs"]
    rows = [row(name, result) for name, result in cases.items() if result["suite"] == suite]
    return table(columns, "|---|---:|---|---:|---:|---|---|", rows)


def results_section(runs):
    machine, cases = runs[0]["machine"], runs[0]["cases"]
    paragraphs = [
        "## Results",
        "The headline is the speedup over the fastest rival on the suite's real and generated "
        "tables.",
        headline_table(runs),
        f"The figures below are at {machine['level']} ({hardware(machine)}).",
        "### The suite's real tables",
        "A shape counts text as dummies. Given a frame, a rival's time includes making it an "
        "array, with\n`pandas.get_dummies` for text, unless the row says that rivals are given "
        "dummies.",
        case_table(cases, "real"),
        "### The suite's generated tables",
        case_table(cases, "generated"),
        "### Tables outside the headline",
        case_table(cases, "extra"),
        "### Other calls",
        case_table(cases, None),
        "### Sources of the real tables",
        table(["Table (distributor)", "Source"], "|---|---|", SOURCES.items()),
    ]
    return "\n\n".join(paragraphs) + "\n\n"


def sentence(machine, cases):
    found = headlines(cases)["all"]
    real = sum(result["suite"] == "real" for result in cases.values())
    return (
        f"On {real} real and {found.tables - real} generated tables, `fit` is {found.mean:.1f} "
        f"times as fast as the fastest rival (geometric mean), and {found.worst:.2f} times at "
        f"worst ({hardware(machine)}, {machine['level']})."
    )


def merged(paths):
    runs = {}
    for path in paths:
        run = json.loads(path.read_text())
        key = run["machine"]["processor"], run["machine"]["level"]
        runs.setdefault(key, run)["cases"].update(run["cases"])
    return list(runs.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("--docs", type=Path, default=Path(__file__).parent.parent / "docs")
    arguments = parser.parse_args()
    runs, path = merged(arguments.results), arguments.docs / "benchmarks.md"
    if not all(headlines(run["cases"]) for run in runs):
        raise SystemExit("each processor and level needs results from the suite (-k suite)")

    page, count = RESULTS_SECTION.subn(lambda _: results_section(runs), path.read_text("utf-8"))
    if count != 1:
        raise SystemExit(f"{path} needs one section headed '## Results'")
    path.write_text(page.rstrip() + "\n", "utf-8")
    chart.draw(runs[0]["cases"], runs[0]["machine"], arguments.docs / "images" / "speed.png")
    for run in runs:
        print(sentence(**run))


if __name__ == "__main__":
    main()
