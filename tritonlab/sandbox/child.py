"""The parent's hold on a child process: ask it, learn why it has gone, and end it."""

import contextlib
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from tritonlab.sandbox import codec, protocol
from tritonlab.sandbox.protocol import Reply, Request

_CLOSE_SECONDS = 5


class ChildError(Exception):
    """A fault of this machine or of tritonlab, never of a student's code."""


class Child(ABC):
    """A `Process`, or a `Worker` that the fork server made."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        connection.setblocking(False)

    def ask(self, request: Request[Reply], descriptors: Sequence[int] = ()) -> Reply:
        """The child's `request.serve` takes any `descriptors` from its connection."""
        self._write(protocol.pack(request))
        if descriptors:
            socket.send_fds(self._connection, [b"\0"], descriptors)
        return codec.decode(self._read, request.reply_type())

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            self._wait(select.POLLOUT)
            try:
                rest = rest[self._connection.send(rest) :]
            except BlockingIOError:
                continue
            except OSError:
                self._explain_loss()

    def _read(self, size: int) -> bytes:
        chunks = []
        while size:
            self._wait(select.POLLIN)
            chunk = b""
            with contextlib.suppress(ConnectionError):
                chunk = self._connection.recv(min(size, 1 << 22))
            if not chunk:
                self._explain_loss()
            chunks.append(chunk)
            size -= len(chunk)
        return b"".join(chunks)

    @abstractmethod
    def _wait(self, event: int) -> None:
        """Returns when the connection is ready for `event`, or closed. Raises if the child is given up."""

    @abstractmethod
    def _explain_loss(self) -> NoReturn: ...


class Process(Child):
    """A new interpreter, which calls `main(connection, *arguments)` of a module. It runs only our own code.

    If it dies, `ask` raises `ChildError` with the last line that it printed.
    """

    def __init__(
        self, module: str, arguments: Sequence[str], environment: Mapping[str, str], **options: Any
    ) -> None:
        """`options` are those of `subprocess.Popen`."""
        #: How long it may stay silent when it has been asked something. None is for ever.
        self.patience: float | None = None
        self._last_words, self._closing = "", threading.Lock()
        with contextlib.ExitStack() as resources:
            ours, theirs = socket.socketpair()
            super().__init__(resources.enter_context(ours))
            with theirs:
                self._log = resources.enter_context(tempfile.TemporaryFile())
                call = f"main(socket.socket(fileno={theirs.fileno()}), *sys.argv[1:])"
                # -P, so that no file in the current folder can shadow a module that it imports.
                self.popen = subprocess.Popen(
                    [sys.executable, "-P", "-c", f"import socket, sys; from {module} import main; {call}", *arguments],
                    pass_fds=[theirs.fileno()], env=environment, start_new_session=True,
                    stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=self._log, **options,
                )  # fmt: skip
            resources.pop_all()

    def ask(self, request: Request[Reply], descriptors: Sequence[int] = ()) -> Reply:
        try:
            return super().ask(request, descriptors)
        except (OSError, ValueError, codec.MalformedError):  # Another thread may have closed it.
            self._explain_loss()

    def _wait(self, event: int) -> None:
        poll = select.poll()
        poll.register(self._connection, event)
        if not poll.poll(self.patience and 1000 * self.patience):
            self._explain_loss()

    def _explain_loss(self) -> NoReturn:
        self.close()
        raise ChildError(self._last_words) from None

    def close(self) -> None:
        """Any thread may call this, and more than once."""
        with self._closing:
            if self._log.closed:
                return
            with self._connection, self._log:
                self.popen.terminate()
                try:
                    self.popen.wait(_CLOSE_SECONDS)
                except subprocess.TimeoutExpired:
                    self.popen.kill()
                    self.popen.wait()
                self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 2000))
                self._last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
