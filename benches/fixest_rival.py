"""R's fixest as a rival. One R process holds the table, so a timed call is the fit alone.

Set PLUMBFIT_RSCRIPT to an Rscript that has it, such as that of conda-forge's r-fixest.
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
suppressMessages(library(fixest))
given <- commandArgs(TRUE)
setFixest_nthreads(as.integer(given[5])); setFixest_notes(FALSE)
files <- list.files(given[1], full.names = TRUE)
read <- function(file) {
  is_integer <- endsWith(file, ".integer")
  values <- readBin(file, "double", as.integer(given[4]))
  if (is_integer) as.integer(values) else values
}
table <- as.data.frame(setNames(lapply(files, read), tools::file_path_sans_ext(basename(files))))
covariance <- if (given[3] == "-") "iid" else as.formula(paste("~", given[3]))
requests <- file("stdin", "r")
while (length(readLines(requests, 1))) {
  fit <- suppressWarnings(feols(as.formula(given[2]), table, vcov = covariance, lean = TRUE))
  cat(sprintf("%.17g", sort(coef(fit))), "\\n"); flush(stdout())
}
"""


@functools.cache
def has_fixest():
    command = [RSCRIPT, "-e", "library(fixest)"]
    return bool(RSCRIPT) and subprocess.run(command, capture_output=True).returncode == 0


class Fixest:
    """A call gives the sorted coefficients. Text is passed as integer codes, which favours R."""

    def __init__(self, table, formula, cluster):
        self.folder = tempfile.TemporaryDirectory()
        columns = Path(self.folder.name) / "columns"
        columns.mkdir()
        for name in filter(formula.__contains__, table.columns):
            values, kind = table[name], "double" if table[name].dtype.kind == "f" else "integer"
            if values.dtype.kind not in "fiu":
                values = pd.Series(values.factorize()[0]).where(values.notna())
            values.to_numpy(float).tofile(columns / f"{name}.{kind}")
        script = columns.with_name("server.R")
        script.write_text(SERVER)
        arguments = [script, columns, formula, cluster or "-", len(table), os.cpu_count()]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([RSCRIPT, *map(str, arguments)], **pipes)
        weakref.finalize(self, self.process.kill)

    def __call__(self):
        print(file=self.process.stdin, flush=True)
        return np.array(self.process.stdout.readline().split(), float)
