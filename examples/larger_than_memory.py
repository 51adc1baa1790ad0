"""Fit generated files that are ten times larger than the memory that the process may allocate.

Usage: python examples/larger_than_memory.py [--cap MIB] [--directory DIRECTORY]

Linux only. The cap is RLIMIT_DATA, which counts everything that the process allocates, the
interpreter and its libraries included, but not the read-only mapping of a file. Needs pyarrow.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from plumbfit import LinearRegression

COEF, CHUNK = np.arange(1.0, 20), 50_000
NAMES = [*(f"x{j}" for j in range(len(COEF))), "y"]


def chunks(cap: int) -> Iterator[np.ndarray]:
    random = np.random.default_rng(0)
    for _ in range(10 * cap // (CHUNK * len(NAMES) * 8) + 1):
        chunk = random.random((CHUNK, len(NAMES)))
        chunk[:, -1] += chunk[:, :-1] @ COEF
        yield chunk


def write(path: Path, cap: int) -> None:
    if path.suffix == ".f64":
        with path.open("wb") as file:
            file.writelines(chunks(cap))
        return
    schema = pa.schema([(name, pa.float64()) for name in NAMES])
    with parquet.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for chunk in chunks(cap):
            writer.write_table(pa.table(list(chunk.T), names=NAMES))


def fit_mapped(path: Path, share: float) -> LinearRegression:
    table = np.memmap(path, np.float64, "r").reshape(-1, len(NAMES))
    table = table[: int(share * len(table))]
    return LinearRegression().fit(table[:, :-1], table[:, -1])


def fit_batches(path: Path, share: float) -> LinearRegression:
    file, model = parquet.ParquetFile(path, pre_buffer=False), LinearRegression()
    for group in range(int(share * file.num_row_groups)):
        batch = file.read_row_group(group, use_threads=False)
        model.partial_fit(batch.drop_columns("y"), batch["y"])
    return model


def fit_under_cap(path: Path, cap: int) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    print(f"{path.name}: {path.stat().st_size >> 20:,} MiB, under a cap of {cap >> 20} MiB")
    fit = fit_mapped if path.suffix == ".f64" else fit_batches
    for share in (0.25, 0.5, 1):
        fit(path, share)  # Once untimed, so that the disk's speed does not enter.
        start = time.perf_counter()
        model = fit(path, share)
        seconds, status = time.perf_counter() - start, Path("/proc/self/status").read_text()
        allocated = int(re.findall(r"VmData:\s+(\d+)", status)[0]) >> 10
        print(f"  {model.moments_.n_rows:>11,} rows  {seconds:5.2f} s  {allocated} MiB allocated")
    if not (np.abs(model.coef_ - COEF) < 5 * model.stderr_).all():
        sys.exit(f"wrong coefficients: {model.coef_}")
    print("  coefficients recovered")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=int, default=300, help="in MiB")
    parser.add_argument("--directory", help="where to put the temporary files")
    parser.add_argument("--fit", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.fit:
        return fit_under_cap(options.fit, options.cap << 20)
    # OpenBLAS and Arrow reserve large pools for each thread, which would use the cap up.
    lean = {
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "2",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }
    for name in ("rows.f64", "rows.parquet"):
        with tempfile.TemporaryDirectory(dir=options.directory) as directory:
            write(Path(directory, name), options.cap << 20)
            command = [
                sys.executable,
                __file__,
                "--cap",
                str(options.cap),
                "--fit",
                Path(directory, name),
            ]
            subprocess.run(command, check=True, env=os.environ | lean)


if __name__ == "__main__":
    main()
