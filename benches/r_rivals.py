"""R's packages as rivals. One R process holds the data, so a timed call is the fit alone.

Set PLUMBFIT_RSCRIPT to an Rscript that has them, such as that of conda-forge's r-fixest and
r-glmnet.
"""

import functools
import os
import shutil
import subprocess
import tempfile
import weakref
from pathlib import Path

import numpy as np
import pandas as pd

RSCRIPT = os.environ.get("PLUMBFIT_RSCRIPT") or shutil.which("Rscript")

SERVER = """
files <- list.files(commandArgs(TRUE), full.names = TRUE)
read <- function(file) {{
  values <- readBin(file, "double", file.size(file) / 8)
  if (endsWith(file, ".integer")) as.integer(values) else values
}}
given <- setNames(lapply(files, read), tools::file_path_sans_ext(basename(files)))
suppressMessages({{ {setup} }})
requests <- file("stdin", "r")
while (length(readLines(requests, 1))) {{
  cat(sprintf("%.17g", suppressWarnings({{ {call} }})), "\\n"); flush(stdout())
}}
"""


@functools.cache
def in_r(package):
    """The package's name in a list, if R has it."""
    command = [RSCRIPT, "-e", f"library({package})"]
    has_it = bool(RSCRIPT) and subprocess.run(command, capture_output=True).returncode == 0
    return [package] * has_it


class RCall:
    """Evaluates `call` for its numbers. The arrays are in the list `given`, by columns."""

    def __init__(self, arrays, setup, call):
        self.folder = tempfile.TemporaryDirectory()
        inputs = Path(self.folder.name) / "inputs"
        inputs.mkdir()
        for name, values in arrays.items():
            kind = "double" if values.dtype.kind == "f" else "integer"
            np.asarray(values, float).T.tofile(inputs / f"{name}.{kind}")
        script = inputs.with_name("server.R")
        script.write_text(SERVER.format(setup=setup, call=call))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([RSCRIPT, script, inputs], **pipes)
        weakref.finalize(self, self.process.kill)

    def __call__(self):
        print(file=self.process.stdin, flush=True)
        return np.array(self.process.stdout.readline().split(), float)


def fixest(table, formula, cluster):
    """A call gives the sorted coefficients. Text is passed as integer codes, which favours R."""

    def numbers(values):
        if values.dtype.kind in "fiu":
            return values
        return pd.Series(values.factorize()[0], dtype="Int64").where(values.notna().to_numpy())

    columns = {name: numbers(table[name]) for name in table.columns if name in formula}
    setup = f"library(fixest); setFixest_nthreads({os.cpu_count()}); setFixest_notes(FALSE)"
    covariance = f"~{cluster}" if cluster else '"iid"'
    call = f"sort(coef(feols({formula}, table, vcov = {covariance}, lean = TRUE)))"
    return RCall(columns, f"{setup}; table <- as.data.frame(given)", call)
