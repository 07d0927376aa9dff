"""The environment variables that reach a worker: those that find Python, compilers and the GPU."""

import os
import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]

_KEPT = re.compile(
    r"PATH|HOME|TMPDIR|LANG|LC_[A-Z]+|CC|CXX|CPATH|LIBRARY_PATH|LD_LIBRARY_PATH|LD_PRELOAD|CONDA_PREFIX"
    r"|PYTHON(HOME|USERBASE|NOUSERSITE|DONTWRITEBYTECODE|PYCACHEPREFIX)"
    r"|CUDA_(HOME|PATH|VISIBLE_DEVICES|DEVICE_ORDER|MODULE_LOADING)|TRITON_(HOME|CACHE_DIR|\w+_PATH)"
)


def child_settings() -> dict[str, str]:
    """What any child needs: this copy of tritonlab, and a single thread."""
    search_path = [*filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)), str(PACKAGE.parent)]
    return {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, search_path)),
        # Forking a process with a pool of threads can deadlock.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def clean_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if _KEPT.fullmatch(name)}
    # PyTorch asks for a name, and a sandbox has no list of users.
    return {**kept, **child_settings(), "USER": "student"}
