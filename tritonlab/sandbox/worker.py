"""The parent's hold on a worker: a child that runs untrusted code, and has a keeper to watch it."""

import contextlib
import functools
import importlib.util
import select
import time
from collections.abc import Iterable, Sequence
from typing import NoReturn

import psutil

from tritonlab.sandbox import codec, protocol
from tritonlab.sandbox.child import Child, ChildError
from tritonlab.sandbox.fork_server import ForkServer
from tritonlab.sandbox.keeper import WAITING_SECONDS, Notice
from tritonlab.sandbox.limits import Ending, Limits, Spent
from tritonlab.sandbox.protocol import Reply, Request


class WorkerLostError(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Worker(Child):
    """`ask` raises `WorkerLostError` if the worker dies, passes a limit or talks nonsense."""

    def __init__(self, server: ForkServer, limits: Limits, needs: Iterable[str]) -> None:
        self._server = server
        # A checkout on a bare GPU machine has neither. Outside a sandbox a forger has better things to do.
        self._checks_types = server.sandboxed or importlib.util.find_spec("pydantic") is not None
        self._pid, connection, self._keeper = server.fork(limits, needs)
        super().__init__(connection)
        self._told, self._told_at = Notice.FINISH, 0.0
        #: By the last request that it answered.
        self.spent = Spent(0.0, 0.0)

    def ask(self, request: Request[Reply], descriptors: Sequence[int] = ()) -> Reply:
        self._tell(Notice.BEGIN)
        try:
            reply = super().ask(request, descriptors)
            reply = request.vet(
                codec.check_type(reply, request.reply_type()) if self._checks_types else reply
            )
        except codec.TooLargeError as error:
            raise WorkerLostError(Ending("crash", "Too large to check", f"It made {error}.")) from None
        except codec.MalformedError:
            raise WorkerLostError(Ending("crash", "The process stopped making sense", "")) from None
        self._tell(Notice.FAILED if request.has_failed(reply) else Notice.FINISH)
        self._wait(None)
        return reply

    def _tell(self, notice: Notice) -> None:
        self._told, self._told_at = notice, time.monotonic()
        with contextlib.suppress(OSError):  # If the keeper has gone, its last words are still there to read.
            self._keeper.sendall(protocol.pack(notice))

    def _wait(self, event: int | None) -> None:
        """With no event, waits for the keeper to say that all is well."""
        poll = select.poll()
        poll.register(self._keeper, select.POLLIN)
        if event is not None:
            poll.register(self._connection, event)
        while self._keeper.fileno() not in (ready := dict(poll.poll(1000 * WAITING_SECONDS))):
            if self._told.in_call and time.monotonic() - self._told_at >= WAITING_SECONDS:
                self._tell(Notice.WAITING)
            if ready:
                return
            with contextlib.suppress(psutil.NoSuchProcess):
                if psutil.Process(self._pid).status() == psutil.STATUS_STOPPED:
                    raise ChildError("The process that watches the worker was stopped.")
        try:
            news = codec.decode(functools.partial(protocol.read, self._keeper), Spent | Ending)
        except (EOFError, ConnectionError):
            raise ChildError("The process that watches the worker has died.") from None
        if isinstance(news, Ending):
            raise WorkerLostError(news)
        self.spent = news

    def _explain_loss(self) -> NoReturn:
        while True:
            self._wait(None)  # The keeper will say why.

    def close(self) -> None:
        with self._connection, self._keeper:
            self._server.end(self._pid)
