"""Prints the table of speedups, errors and memory after a run."""

import json
import os
from pathlib import Path

import pytest
from harness import CASES, OURS, duration, fastest_rival
from threadpoolctl import threadpool_info

RESULTS = {}


def pytest_addoption(parser):
    parser.addoption("--results", help="also write the table's figures to this JSON file")


@pytest.fixture
def results():
    return RESULTS


def pytest_terminal_summary(terminalreporter, config):
    write, missed = terminalreporter.write_line, []
    terminalreporter.section("speedup over each rival")
    pools = {
        f"{i['internal_api']} ({i.get('architecture')})"
        for i in threadpool_info()
        if i["user_api"] == "blas"
    }
    write(f"{os.cpu_count()} processors; {', '.join(sorted(pools))}; median times")
    write(f"{'':46}{'':16}{'time':>10}{'speedup':>9}{'error':>9}{'memory':>11}{'target':>8}")
    for case in CASES:
        entries = RESULTS.get(case.name, {})
        if OURS not in entries or len(entries) < 2:
            continue
        ours, fastest = (entries[OURS]["time"], fastest_rival(entries)[1]["time"])
        for who, entry in entries.items():
            speedup = "" if who == OURS else f"{entry['time'] / ours:.3g}×".replace("e+03", "k")
            error = "" if entry["error"] is None else f"{entry['error']:.0e}"
            memory = "" if entry["memory"] is None else f"{entry['memory'] / 2**20:.1f} MiB"
            line = f"{case.name if who == OURS else '':46}{who:16}{duration(entry['time']):>10}"
            line += f"{speedup:>9}{error:>9}{memory:>11}"
            verdict = f"{case.target:>7g}× {'met' if fastest / ours >= case.target else 'MISSED'}"
            write(line + (verdict if who != OURS and entry["time"] == fastest else ""))
        missed += [f"{case.name} ({fastest / ours:.2f}× of {case.target:g}×)"] * (
            fastest / ours < case.target
        )
    write(f"Targets missed: {'; '.join(missed) or 'none'}")
    if path := config.getoption("--results"):
        figures = {
            c.name: {"target": c.target, "entries": RESULTS[c.name]}
            for c in CASES
            if c.name in RESULTS
        }
        Path(path).write_text(json.dumps(figures, indent=1))
