"""solve, inv and matmul beside NumPy."""

import numpy as np
from generated import noise
from harness import OURS, Race, case

import plumbfit


def race(name, *shapes, dtype=float, order="C"):
    operands = [(noise(*shape) + k).astype(dtype, order) - k for k, shape in enumerate(shapes)]
    ours, theirs = getattr(plumbfit, name), getattr(np.linalg if name != "matmul" else np, name)
    return Race({OURS: lambda: ours(*operands), "NumPy": lambda: theirs(*operands)})


for n, solve_target, inv_target in [
    (3, 2, 2),
    (10, 2, 2),
    (27, 2, 2),
    (50, 2, 2),
    (131, 1, 1),
    (400, 0.9, 1),
    (1000, 0.9, 1.3),
    (2000, 0.9, 1),
]:
    case(f"solve {n:,}", solve_target, ["NumPy"], race, "solve", (n, n), (n,))
    case(f"inv {n:,}", inv_target, ["NumPy"], race, "inv", (n, n))
case("solve 500, 500 right-hand sides", 0.9, ["NumPy"], race, "solve", (500, 500), (500, 500))

for n in (3, 8, 16):
    case(f"matmul {n}×{n}", 1, ["NumPy"], race, "matmul", (n, n), (n, n))
for n in (50, 131, 400, 1000, 2000):
    case(f"matmul {n:,}×{n:,}", 0.95, ["NumPy"], race, "matmul", (n, n), (n, n))
case(
    "matmul 700×700, Fortran order",
    0.95,
    ["NumPy"],
    race,
    "matmul",
    (700, 700),
    (700, 700),
    order="F",
)
case(
    "matmul 700×700, float32",
    0.95,
    ["NumPy"],
    race,
    "matmul",
    (700, 700),
    (700, 700),
    dtype=np.float32,
)
case("matmul 100,000×20 by 20×20", 0.95, ["NumPy"], race, "matmul", (100_000, 20), (20, 20))
case(
    "matmul 20×100,000 by 100,000×21", 0.95, ["NumPy"], race, "matmul", (20, 100_000), (100_000, 21)
)
case("matmul 2,000×2,000 by a vector", 0.95, ["NumPy"], race, "matmul", (2000, 2000), (2000,))
