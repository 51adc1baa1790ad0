"""Rewrite the figures of docs/benchmarks.md and the README's chart from `--results` files, and
print the README's sentence.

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

# The cases of the short table, in plain words.
IN_SHORT = {
    "diabetes (scikit-learn) 442×10, array": "Fit a small table: diabetes, 442×10",
    "ames (openintro) 2,930×260, dummies, dependent": "Fit dependent dummies: Ames, 2,930×260",
    "flights (nycflights13) 327,346×128, frame with text, rivals given dummies": (
        "Fit a frame with text: 327,346 flights"
    ),
    "meats (modeldata) 215×100, array": "Fit nearly collinear spectra: meats, 215×100",
    "regress flights 336,776 rows, pandas": "A formula with standard errors: flights",
    "effects flights 336,776 rows": "Three fixed effects, clustered: flights",
    "effects 1,000,000×5, 2% move anywhere": "Worker, firm and year effects: 1M generated rows",
    "LassoCV 5-fold Ames 2,930×272": "Cross-validate a lasso: Ames",
    "Ridge sparse tweets 20,761×60,000": "Ridge on text: 20,761 tweets, 60,000 terms",
    "window of 60 in 500 groups, 630,000×3": "Rolling betas of 500 assets: 630,000 generated rows",
    "solve 1,000": "Solve 1,000 generated equations",
}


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


def short_section(runs):
    def row(words, result):
        ours, (rival, theirs) = result["entries"][OURS], fastest_rival(result)
        errors = f"{error(ours)}, {error(theirs)}"
        return [words, duration(ours["time"]), rival, ratio(speedup(result)), errors]

    cases = runs[0]["cases"]
    rows = [row(words, cases[name]) for name, words in IN_SHORT.items() if name in cases]
    columns = ["Work", "plumbfit", "Fastest rival", "Speedup", "Error: ours, theirs"]
    met = sum(verdict(result)[1] for result in cases.values())
    paragraphs = [
        "## In short",
        sentence(**runs[0]),
        table(columns, "|---|---:|---|---:|---|", rows),
        f"Below 1× the rival is faster. The [full results](#results) have {len(cases)} cases, of "
        f"which {met} meet their targets.",
    ]
    return "\n\n".join(paragraphs) + "\n\n"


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

    page = path.read_text("utf-8")
    for section in (short_section(runs), results_section(runs)):
        heading = section.partition("\n")[0]
        old = re.search(rf"^{heading}\n.*?(?=^## |\Z)", page, re.MULTILINE | re.DOTALL)
        if old is None:
            raise SystemExit(f"{path} needs a section headed '{heading}'")
        page = page.replace(old[0], section)
    path.write_text(page.rstrip() + "\n", "utf-8")
    chart.draw(runs[0]["cases"], runs[0]["machine"], arguments.docs / "images" / "speed.png")
    for run in runs:
        print(sentence(**run))


if __name__ == "__main__":
    main()
