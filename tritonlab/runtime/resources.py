"""Reads off a compiled kernel how many registers it has."""

import functools
import re
import subprocess
import tempfile

import triton


@functools.lru_cache(maxsize=64)
def registers_in(cubin: bytes) -> int | None:
    """The registers that each thread of a binary's kernel has; None if Triton's `cuobjdump` cannot say."""
    try:
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            file.write(cubin)
            file.flush()
            command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
            listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, RuntimeError, subprocess.CalledProcessError):
        return None
    return max(map(int, re.findall(r"\bREG:(\d+)", listing)), default=None)
