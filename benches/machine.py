"""What a run was timed on."""

import os
import platform
import re
from pathlib import Path

from threadpoolctl import threadpool_info

from plumbfit import _plumbfit

LEVELS = {"avx512": "AVX-512", "avx2": "AVX2", "neon": "NEON"}


def processor():
    path = Path("/proc/cpuinfo")
    text = path.read_text() if path.exists() else ""
    fields = dict(re.findall(r"(?m)^(.+?)\s*: (.+)$", text))
    if "model name" not in fields:
        return platform.processor() or platform.machine()
    # Virtual machines often give only a brand, so add the numbers that tell generations apart.
    return f"{fields['model name']} family {fields.get('cpu family')} model {fields.get('model')}"


def describe():
    level = _plumbfit.simd_level()
    kernels = {
        f"{pool['internal_api']} ({pool.get('architecture')})"
        for pool in threadpool_info()
        if pool["user_api"] == "blas" and pool["internal_api"] != "plumbfit"
    }
    return {
        "processor": processor(),
        "cores": os.cpu_count(),
        "level": LEVELS.get(level, level),
        "BLAS": ", ".join(sorted(kernels)),
        "MKL limit": os.environ.get("MKL_ENABLE_INSTRUCTIONS", "none"),
    }
