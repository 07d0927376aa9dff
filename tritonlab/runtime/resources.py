"""What the compiler gave a kernel: threads, registers and shared memory."""

import functools
import re
import subprocess
import tempfile
from typing import Any

import triton

from tritonlab.runtime.recording import WARP_SIZE, Launch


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


def note_resources(launch: Launch, compiled: Any, *, measures: bool) -> None:
    launch.threads = WARP_SIZE * (compiled.known_metadata or compiled.options).num_warps
    if measures:
        launch.registers = registers_in(compiled.asm["cubin"])
        launch.shared_bytes = compiled.metadata.shared
