"""What a worker and all that it starts may use, and how that is measured from outside."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

_CENSUS_SECONDS = 0.25
#: The wrapper's clock rings twice a second once its time is up.
_MOST_ALARMS = 4


@dataclass(frozen=True)
class Limits:
    #: These two apply to each call.
    cpu_seconds: float
    idle_seconds: float
    memory_bytes: int
    disk_bytes: int
    files: int
    processes: int


@dataclass(frozen=True)
class Spent:
    cpu_seconds: float
    idle_seconds: float


@dataclass(frozen=True)
class Ending:
    """Why a worker is gone."""

    #: It computed or waited for too long, it died or passed another limit, or the machine let it down.
    kind: Literal["busy", "idle", "crash", "machine"]
    title: str
    message: str


def size_in_words(size: int) -> str:
    return f"{size / 2**30:g} GB" if size >= 2**30 else f"{size >> 20} MB"


def _numbers(path: str) -> dict[str, int]:
    """A table from /proc, which is empty if its process has gone.

    psutil lacks what is read this way: peak memory, mapped files apart from shared memory, writes that were
    cancelled, and the kernel's kills.
    """
    try:
        text = Path(path).read_text(errors="replace")
    except OSError:
        return {}
    return {name: int(value) for name, value in re.findall(r"^(\w+):?\s+(\d+)", text, re.MULTILINE)}


def _is_runnable(process: psutil.Process) -> bool:
    try:
        states = {psutil.Process(thread.id).status() for thread in process.threads()}
        return bool(states & {psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP})
    except psutil.Error:
        return True  # It ended while we looked, so something is happening.


def folder_usage(folder: Path, most_files: int) -> tuple[int, int]:
    """The bytes and the files in a folder. Counting stops past `most_files`."""
    size, files, waiting = 0, 0, [str(folder)]
    while waiting and files <= most_files:
        with contextlib.suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                size, files = size + 512 * entry.stat(follow_symlinks=False).st_blocks, files + 1
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    return size, files


class Meter:
    """Watches the descendants of this process."""

    def __init__(self, limits: Limits, disk_usage: Callable[[], tuple[int, int]], worker: int) -> None:
        self.limits, self._disk_usage = limits, disk_usage
        self._processes = [psutil.Process(worker)]
        self._counted_at = time.monotonic()
        self._oom_kills = _numbers("/proc/vmstat").get("oom_kill", 0)
        self._memory = 0
        #: A worker is not to blame for waiting on an owner that is busy or suspended.
        self.awaited_until = 0.0
        self.begin_call()

    def begin_call(self) -> None:
        self._cpu_at_start = self._cpu_seen = self._cpu()
        self._timed_at, self._idle, self.alarms = time.monotonic(), 0.0, 0

    def spent_in_call(self) -> Spent:
        return Spent(max(0.0, self._cpu() - self._cpu_at_start), self._idle)

    def _cpu(self) -> float:
        seconds = sum(os.times()[2:4])
        for process in self._processes:
            with contextlib.suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:4])
        return seconds

    def breach(self, *, in_call: bool, thorough: bool = False) -> Ending | None:
        """Memory is read every time, since it can grow by gigabytes a second. The rest costs more."""
        if time.monotonic() - self._counted_at < _CENSUS_SECONDS:
            return self._memory_breach() or (self._disk_breach() if thorough else None)
        self._processes = psutil.Process().children(recursive=True)
        self._counted_at = time.monotonic()
        if len(self._processes) > self.limits.processes:
            return Ending("crash", "Starts too many processes", f"It passed {self.limits.processes}.")
        return self._memory_breach() or self._disk_breach() or (self._time_breach() if in_call else None)

    def _memory_breach(self) -> Ending | None:
        tables = [_numbers(f"/proc/{process.pid}/status") for process in self._processes]
        # Mapped libraries are not the student's. The peak catches what came and went between two looks.
        now = sum(t.get("VmRSS", 0) - t.get("RssFile", 0) + t.get("VmSwap", 0) for t in tables)
        peak = max((table.get("VmHWM", 0) - table.get("RssFile", 0) for table in tables), default=0)
        self._memory = max(self._memory, now << 10, peak << 10)
        if self._memory > self.limits.memory_bytes:
            limit = size_in_words(self.limits.memory_bytes)
            return Ending("crash", "Uses too much memory", f"It passed {limit}.")
        return None

    def _disk_breach(self) -> Ending | None:
        try:
            size, files = self._disk_usage()
        except OSError:
            return None  # The sandbox has ended, and the worker with it.
        # With no sandbox it can write outside its own folder too.
        tables = [_numbers(f"/proc/{process.pid}/io") for process in self._processes]
        written = sum(table.get("write_bytes", 0) - table.get("cancelled_write_bytes", 0) for table in tables)
        if size >= self.limits.disk_bytes or written >= 4 * self.limits.disk_bytes:
            return Ending("crash", "Writes too much", f"It passed {size_in_words(self.limits.disk_bytes)}.")
        if files >= self.limits.files:
            return Ending("crash", "Writes too much", f"It passed {self.limits.files:,} files.")
        return None

    def _time_breach(self) -> Ending | None:
        cpu, now = self._cpu(), time.monotonic()
        if now < self.awaited_until and not any(map(_is_runnable, self._processes)):
            # A long gap between looks is the machine's doing.
            self._idle += max(0, min(now - self._timed_at, 1) - max(0, cpu - self._cpu_seen))
        self._cpu_seen, self._timed_at = cpu, now
        if self.alarms > _MOST_ALARMS:
            return Ending("busy", "Runs for too long", "It would not stop when its time ran out.")
        if cpu - self._cpu_at_start > self.limits.cpu_seconds:
            seconds = self.limits.cpu_seconds
            return Ending("busy", "Runs for too long", f"One call took over {seconds:g} CPU seconds.")
        if self._idle > self.limits.idle_seconds:
            return Ending(
                "idle", "Hangs", f"It waited for {self.limits.idle_seconds:g} seconds, doing nothing."
            )
        return None

    def shortage(self) -> Ending | None:
        """Explains a worker's SIGKILL, if the kernel has been killing processes for want of memory."""
        if _numbers("/proc/vmstat").get("oom_kill", 0) == self._oom_kills:
            return None
        return Ending("machine", "This machine is the limit, not your code", "It ran out of memory.")
