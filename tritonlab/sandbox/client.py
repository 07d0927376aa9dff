"""A process that imports torch and Triton once, and forks a fresh worker on request.

It never sees a student's code, so every worker starts from the same state. Importing this module loads
neither library, so a caller can start the server and import them side by side with it.
"""

import contextlib
import dataclasses
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from tritonlab.sandbox import bubblewrap
from tritonlab.sandbox.environment import clean_environment
from tritonlab.sandbox.limits import Limits

LARGEST_REQUEST = 1 << 16
#: Importing torch from a slow disk can take minutes. Ending a worker cannot.
_FORK_SECONDS, _END_SECONDS, _CLOSE_SECONDS = 600, 60, 5


class ForkServerError(Exception):
    """A fault of this machine or of tritonlab, never of a student's code."""


class ForkServer:
    """If it dies, the request that needed it raises `ForkServerError`, and the next starts another."""

    def __init__(
        self, *, sandboxed: bool = False, courses: Iterable[Path] = (), lends_input_checks: bool = True
    ) -> None:
        """`courses` are hidden even from within a folder that workers need.

        With `lends_input_checks`, an answer may import `kernels_ref._validate*`, as a reference's file does.
        """
        self.sandboxed, self.lends_input_checks = sandboxed, lends_input_checks
        self._courses = [str(course.resolve()) for course in courses]
        self._environment = clean_environment()
        self._process: subprocess.Popen[bytes] | None = None
        with contextlib.suppress(ForkServerError):  # The first request tries again, and reports it.
            self._start()

    def _start(self) -> None:
        with contextlib.ExitStack() as resources:
            try:
                self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                resources.enter_context(self._control)
                with theirs:
                    self._log = resources.enter_context(tempfile.TemporaryFile())
                    self._process = subprocess.Popen(
                        [sys.executable, "-P", "-m", "tritonlab.sandbox.server", str(theirs.fileno())]
                        + (["--sandbox", *self._courses] if self.sandboxed else []),
                        executable=self._python(resources),
                        pass_fds=[theirs.fileno()],
                        env=self._environment,
                        cwd=os.sep,
                        stdin=subprocess.DEVNULL,
                        stdout=subprocess.DEVNULL,
                        stderr=self._log,
                        start_new_session=True,
                    )
            except (OSError, bubblewrap.SandboxError) as error:
                raise ForkServerError(f"The process that starts workers could not start: {error}.") from None
            self._resources = resources.pop_all()

    def _python(self, resources: contextlib.ExitStack) -> str | Path:
        """A worker can reach its own program through /proc/self/exe, so that must be read-only as well."""
        if not self.sandboxed:
            return sys.executable
        sandbox = bubblewrap.Sandbox(bubblewrap.command([]), dies_with_thread=False)
        resources.callback(sandbox.close)
        return sandbox.from_outside(Path(sys.executable).resolve())

    def fork(self, limits: Limits, needs: Iterable[str] = ()) -> tuple[int, socket.socket, socket.socket]:
        """A new worker's keeper, a connection to the worker, and one to the keeper.

        `needs` names what the server should prepare first. See `worker.prepare_for`.
        """
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._start()
        with contextlib.ExitStack() as ours:
            worker, its_worker = socket.socketpair()
            keeper, its_keeper = socket.socketpair(type=socket.SOCK_SEQPACKET)
            ours.enter_context(worker)
            ours.enter_context(keeper)
            with its_worker, its_keeper:
                request = {"limits": dataclasses.asdict(limits), "needs": list(needs)}
                pid = self._ask(request, [its_worker.fileno(), its_keeper.fileno()], _FORK_SECONDS)
            ours.pop_all()
        return pid, worker, keeper

    def end(self, keeper: int) -> None:
        """Kills a worker and all that it started, and deletes its files."""
        if self._process is not None:
            self._ask({"end": keeper}, [], _END_SECONDS)

    def _ask(self, request: dict[str, Any], descriptors: list[int], seconds: float) -> int:
        try:
            self._control.settimeout(seconds)
            socket.send_fds(self._control, [json.dumps(request).encode()], descriptors)
            return int(self._control.recv(LARGEST_REQUEST))
        except (OSError, ValueError):
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 2000))
            reason = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            self.close()
            raise ForkServerError(f"The process that starts workers has died. {reason}".strip()) from None

    def close(self) -> None:
        if self._process is None:
            return
        process, self._process = self._process, None
        with self._resources:
            process.terminate()
            try:
                process.wait(_CLOSE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
