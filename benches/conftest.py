"""Collects a run's results, to print them at the end and to save them."""

import json
from pathlib import Path

import machine
import pytest
import terminal
from harness import CASES, OURS

ENTRIES = {}  # By case and contender: the time, error and memory.


def pytest_addoption(parser):
    parser.addoption("--results", help="also write the figures to this JSON file, for report.py")


@pytest.fixture
def entries():
    return ENTRIES


def finished():
    """The results of the cases in which plumbfit and a rival both ran. The suite comes first."""
    order = ["real", "generated", "extra", None]
    return {
        c.name: {"target": c.target, "seconds": c.seconds, "suite": c.suite, "entries": entries}
        for c in sorted(CASES, key=lambda c: order.index(c.suite))
        if OURS in (entries := ENTRIES.get(c.name, {})) and len(entries) > 1
    }


def pytest_terminal_summary(terminalreporter, config):
    if not (results := finished()):
        return
    about = machine.describe()
    if path := config.getoption("--results"):
        Path(path).write_text(json.dumps({"machine": about, "cases": results}, indent=1))
    for title, lines in terminal.sections(results, about):
        terminalreporter.section(title)
        terminalreporter.write_line("\n".join(lines))
