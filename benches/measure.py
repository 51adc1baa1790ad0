"""The time and the memory of one call."""

import ctypes
import gc
import re
import sys
import time
from pathlib import Path

BUDGET = 0.3  # Seconds of timing for each call, unless its fewest rounds take longer.
SHORTEST_ROUND = 2e-4  # Quicker calls are repeated within a round, to dwarf the clock's own cost.


def settle(interval=0.03, patience=2):
    """Wait until the process is idle. Thread pools spin after a call, and would slow the next."""
    for _ in range(int(patience / interval)):
        before = time.process_time()
        time.sleep(interval)
        if time.process_time() - before < interval / 20:
            return


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def seconds_and_memory(call):
    """One call's time, and how far it raises the resident memory: None without Linux and glibc."""
    if sys.platform != "linux" or not hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        return seconds(call), None
    gc.collect()  # Garbage that is freed during the call would hide its growth.
    libc.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    return seconds(call), max(resident("VmHWM") - before, 0)


def time_and_memory(call, benchmark):
    """The median time and the peak memory of a call that has run before."""
    once, memory = seconds_and_memory(call)
    if once < 0.05:
        # That call had to fetch its memory anew, which overstates a quick one.
        once = min(seconds(call), seconds(call))
    iterations = max(1, int(SHORTEST_ROUND / once))
    rounds = min(max(int(BUDGET / once / iterations), 3 if once > 0.1 else 9), 500)
    benchmark.pedantic(call, rounds=rounds, iterations=iterations)
    return benchmark.stats["median"], memory
