"""The parent of one worker. It stays outside the sandbox, enforces the limits, and clears up.

Whoever asked for the worker, its owner, sends a `Notice` as each request begins and ends. The keeper answers
the last with what was `Spent`, and reports the worker's end, whenever that comes, as an `Ending`.
"""

import contextlib
import enum
import functools
import os
import re
import resource
import select
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import psutil

from tritonlab.sandbox import bubblewrap, linux, protocol
from tritonlab.sandbox.account import Account
from tritonlab.sandbox.limits import Ending, Limits, Meter, folder_usage

WAITING_SECONDS = 0.2
_MOST_THREADS = 2048
_POLL_SECONDS = 0.05

Work = Callable[[socket.socket, Path], None]


@dataclass(frozen=True)
class Scratch:
    """The folder of a worker that has no sandbox, and the account that it runs as, if not ours."""

    folder: Path
    account: Account | None


#: A worker's scratch folder, or the command that builds its sandbox.
Place = Scratch | list[str]


class Notice(enum.Enum):
    BEGIN = enum.auto()
    #: Sent every `WAITING_SECONDS`, to show that the owner is not the one who holds things up.
    WAITING = enum.auto()
    FINISH = enum.auto()
    FAILED = enum.auto()

    @property
    def in_call(self) -> bool:
        return self in (Notice.BEGIN, Notice.WAITING)


def kill_descendants(spared: frozenset[int] = frozenset()) -> None:
    """Ends and reaps all below this process, which must adopt orphans, except the children in `spared`."""
    while _has_children() and (children := [c for c in psutil.Process().children() if c.pid not in spared]):
        for child in children:
            with contextlib.suppress(psutil.Error, OSError):
                # A whole group at once outruns a loop of forks.
                if (group := os.getpgid(child.pid)) != os.getpgrp() and group not in spared:
                    os.killpg(group, signal.SIGKILL)
            with contextlib.suppress(psutil.Error):
                child.kill()
        # Any child, since a sandbox's first process cannot end until the worker has been reaped.
        with contextlib.suppress(ChildProcessError):
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def remove(folder: Path) -> None:
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder) and not folder.is_symlink():  # Something in it is locked, or nested too deeply.
        subprocess.run(["chmod", "-R", "u+rwx", folder], capture_output=True)
        subprocess.run(["rm", "-rf", folder], capture_output=True)


def _lower(limit: int, value: int) -> None:
    hard = resource.getrlimit(limit)[1]
    resource.setrlimit(limit, (value if hard == resource.RLIM_INFINITY else min(value, hard),) * 2)


def _confine(limits: Limits, alarms: int, kept: set[int]) -> None:
    os.setsid()
    linux.signal_when_parent_dies(signal.SIGKILL)
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_FSIZE, limits.disk_bytes)
    # Written to even when Python cannot run a handler, as in a long call into C.
    signal.set_wakeup_fd(alarms, warn_on_full_buffer=False)
    # Replaced and not closed, so that no object of the server's comes to own a file of the student's.
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in {*map(int, os.listdir("/proc/self/fd"))} - kept - {alarms, null}:
        os.dup2(null, descriptor, inheritable=descriptor <= 2)


def _cause_of_death(status: int, meter: Meter) -> Ending:
    code = os.waitstatus_to_exitcode(status)
    if code == -signal.SIGKILL and (shortage := meter.shortage()):
        return shortage
    if code >= 0:
        return Ending("crash", "The process died", f"It exited with code {code}.")
    return Ending("crash", "The process died", f"It was ended by a signal: {signal.strsignal(-code)}.")


def _watch(worker: int, owner: socket.socket, alarms: int, meter: Meter, death: int) -> Ending | None:
    """None if the owner has finished with the worker, or has died."""
    in_call = False
    sources: list[socket.socket | int] = [owner, alarms, death]
    while True:
        ready = select.select(sources, [], [], _POLL_SECONDS)[0]
        if alarms in ready:
            meter.alarms += os.read(alarms, 1 << 16).count(signal.SIGPROF)
        if death in ready:
            os.read(death, 1 << 16)
        if (ended := os.waitpid(worker, os.WNOHANG))[0]:
            return meter.breach(in_call=False, thorough=True) or _cause_of_death(ended[1], meter)
        notice = None
        if owner in ready:
            if (notice := protocol.receive(owner)) is None:
                return None
            in_call = notice.in_call
            meter.awaited_until = time.monotonic() + 3 * WAITING_SECONDS
        if notice is Notice.BEGIN:
            meter.begin_call()
        if breach := meter.breach(in_call=in_call, thorough=notice is Notice.FAILED):
            return breach
        if notice and not in_call:
            protocol.reply(owner, meter.spent_in_call())


def _run(
    work: Work, connection: socket.socket, owner: socket.socket, limits: Limits, place: Place
) -> Ending | None:
    os.setsid()
    linux.adopt_orphans()
    alarms, ringing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    # If memory runs out, the kernel should take the worker before the owner. The worker inherits this.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    disk_usage: Callable[[], tuple[int, int]]
    if isinstance(place, Scratch):
        scratch, disk_usage = place.folder, functools.partial(folder_usage, place.folder, limits.files)
        if (worker := os.fork()) == 0 and place.account:
            place.account.become(scratch)
    else:
        sandbox = bubblewrap.Sandbox(place)
        scratch, disk_usage = Path(bubblewrap.SCRATCH), sandbox.usage
        worker = sandbox.fork(limits.disk_bytes, limits.files)
    if worker == 0:
        # Older kernels would count all of the user's threads, and not only the sandbox's.
        if isinstance(place, list) and [*map(int, re.findall(r"\d+", os.uname().release)[:2])] >= [5, 14]:
            _lower(resource.RLIMIT_NPROC, _MOST_THREADS)
        _confine(limits, ringing, {connection.fileno()})
        try:
            work(connection, scratch)
        finally:
            os._exit(1)
    death, tolling = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(tolling, warn_on_full_buffer=False)
    return _watch(worker, owner, alarms, Meter(limits, disk_usage, worker), death)


def keep(
    work: Work, connection: socket.socket, owner: socket.socket, limits: Limits, place: Place
) -> NoReturn:
    """Runs `work` in a child."""
    keeper = os.getpid()
    try:
        try:
            ending = _run(work, connection, owner, limits, place)
        except Exception as error:
            ending = Ending("machine", "A worker could not be run", f"{type(error).__name__}: {error}.")
        if ending is not None:
            protocol.reply(owner, ending)
    finally:
        try:
            if os.getpid() == keeper:
                kill_descendants()
                if isinstance(place, Scratch):
                    remove(place.folder)
        finally:
            os._exit(0)
