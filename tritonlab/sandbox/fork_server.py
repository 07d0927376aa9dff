"""A process that does the slow imports once, and forks a fresh worker on request.

It never sees a student's code, so every worker starts from the same state. Importing this module does not
load torch, so a caller can start the server and import it side by side with the server.
"""

import contextlib
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tritonlab.sandbox import bubblewrap, keeper, linux, protocol
from tritonlab.sandbox.account import Account
from tritonlab.sandbox.child import ChildError, Process
from tritonlab.sandbox.environment import clean_environment
from tritonlab.sandbox.limits import Limits

#: Importing torch from a slow disk can take minutes. Ending a worker cannot.
_FORK_SECONDS, _END_SECONDS = 600, 60


@dataclass
class _State:
    parent: socket.socket
    work: keeper.Work
    prepare: Callable[[list[str]], None]
    #: The command that builds a sandbox, if there is to be one.
    sandbox: list[str] | None
    account: Account | None
    #: By the keeper's process id.
    places: dict[int, keeper.Place] = field(default_factory=dict)


@dataclass(frozen=True)
class _Fork(protocol.Request[int]):
    limits: Limits
    needs: list[str]

    def serve(self, state: _State) -> int:
        worker_end, keeper_end = (socket.socket(fileno=fd) for fd in socket.recv_fds(state.parent, 1, 2)[1])
        with worker_end, keeper_end:
            state.prepare(self.needs)
            if state.account:
                state.account.clear_away()
            place = state.sandbox or keeper.Scratch(
                Path(tempfile.mkdtemp(prefix="tritonlab-")), state.account
            )
            if (pid := os.fork()) == 0:
                state.parent.close()
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                keeper.keep(state.work, worker_end, keeper_end, self.limits, place)
            state.places[pid] = place
        return pid


@dataclass(frozen=True)
class _End(protocol.Request[None]):
    pid: int

    def serve(self, state: _State) -> None:
        place = state.places.pop(self.pid, None)
        keeper.kill_descendants(spared=frozenset(state.places))
        if isinstance(place, keeper.Scratch):
            keeper.remove(place.folder)


def serve(
    parent: socket.socket, arguments: Sequence[str], work: keeper.Work, prepare: Callable[[list[str]], None]
) -> None:
    """For the server's `main`. Each worker runs `work`, once `prepare` has been told of its needs."""
    sandboxed, account, *folders = arguments
    courses = tuple(map(Path, folders))
    sandbox = bubblewrap.command(courses) if sandboxed else None
    state = _State(parent, work, prepare, sandbox, Account(account, courses) if account else None)
    linux.adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        protocol.serve(parent, state)
    finally:
        for pid in list(state.places):
            _End(pid).serve(state)
        if sys.exception() is None or isinstance(sys.exception(), SystemExit):
            os._exit(0)  # Shutting torch down in good order takes a second.


class ForkServer(contextlib.AbstractContextManager):
    """If it dies, the request that needed it raises `ChildError`, and the next starts another."""

    def __init__(self, module: str, *, sandboxed: bool, courses: Iterable[Path], account: str = "") -> None:
        """The `main` of `module` calls `serve`.

        A sandbox hides `courses` even within a folder that workers need. In its place, root can name an `account`
        for workers to run as, and then none runs unless `courses` are closed to it.
        """
        self.sandboxed = sandboxed
        self._module, self._environment = module, clean_environment()
        self._arguments = ["sandboxed" * sandboxed, account, *(str(course.resolve()) for course in courses)]
        self._resources = contextlib.ExitStack()
        self.process: Process | None = None
        with contextlib.suppress(ChildError):  # The first request tries again, and reports it.
            self._start()

    def _start(self) -> None:
        self.close()
        try:
            python = Path(sys.executable)
            if self.sandboxed:
                # A worker can reach its own program through /proc/self/exe, so that must be read-only as well.
                sandbox = bubblewrap.Sandbox(bubblewrap.command([]), dies_with_thread=False)
                self._resources.callback(sandbox.close)
                python = sandbox.from_outside(python.resolve())
            self.process = Process(
                self._module, self._arguments, self._environment, executable=python, cwd=os.sep
            )
        except (OSError, bubblewrap.SandboxError) as error:
            raise ChildError(f"The process that starts workers could not start: {error}.") from None
        self._resources.callback(self.process.close)

    def fork(self, limits: Limits, needs: Iterable[str]) -> tuple[int, socket.socket, socket.socket]:
        """A new worker's keeper, a connection to the worker, and one to the keeper."""
        if self.process is None or self.process.popen.poll() is not None:
            self._start()
        with contextlib.ExitStack() as ours:
            (to_worker, worker_end), (to_keeper, keeper_end) = socket.socketpair(), socket.socketpair()
            ours.enter_context(to_worker)
            ours.enter_context(to_keeper)
            with worker_end, keeper_end:
                descriptors = [worker_end.fileno(), keeper_end.fileno()]
                pid = self._ask(_Fork(limits, list(needs)), _FORK_SECONDS, descriptors)
            ours.pop_all()
        return pid, to_worker, to_keeper

    def end(self, pid: int) -> None:
        """Kills a keeper, its worker and all that the worker started, and deletes its files."""
        if self.process is not None:
            self._ask(_End(pid), _END_SECONDS)

    def _ask(
        self, request: protocol.Request[protocol.Reply], seconds: float, descriptors: Sequence[int] = ()
    ) -> protocol.Reply:
        assert self.process is not None
        self.process.patience = seconds
        try:
            return self.process.ask(request, descriptors)
        except ChildError as error:
            self.close()
            raise ChildError(f"The process that starts workers has died. {error}".strip()) from None

    def close(self) -> None:
        self.process = None
        self._resources.close()

    def __exit__(self, *exception: object) -> None:
        self.close()
