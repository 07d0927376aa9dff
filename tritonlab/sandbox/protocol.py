"""What a parent and its child say to each other: a request, then a reply of the type that the request names.

A new kind of request is a dataclass, in any layer, that derives from `Request`:

    @dataclass(frozen=True)
    class Double(Request[int]):
        number: int

        def serve(self, state: object) -> int:
            return 2 * self.number

`child.ask(Double(21))` returns 42. Requests travel by `pickling`, and replies by `codec`.
"""

import functools
import pickle
import socket
import struct
import typing
from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from tritonlab.sandbox import codec, pickling

Reply = TypeVar("Reply")
_SIZE = struct.Struct("<Q")


class Request(ABC, Generic[Reply]):
    @abstractmethod
    def serve(self, state: Any) -> Reply:
        """Runs in the child. What this is annotated to return is the type of the reply."""

    def vet(self, reply: Reply) -> Reply:
        """Runs in a worker's parent, and raises `MalformedError` for what a type cannot rule out."""
        return reply

    def has_failed(self, reply: Reply) -> bool:
        """If so, a worker's limits are looked at again: one that was passed explains a failure best."""
        return False

    @classmethod
    @functools.cache
    def reply_type(cls) -> Any:
        return typing.get_type_hints(cls.serve)["return"]


def pack(message: Any) -> bytes:
    """For a child to `receive`."""
    data = pickling.dumps(message)
    return _SIZE.pack(len(data)) + data


def read(connection: socket.socket, size: int) -> bytes:
    """No more than `size` bytes, so that descriptors which follow them are not lost."""
    chunks = []
    while size:
        chunks.append(connection.recv(size, socket.MSG_WAITALL))
        if not chunks[-1]:
            raise EOFError
        size -= len(chunks[-1])
    return b"".join(chunks)


def receive(parent: socket.socket) -> Any:
    """The parent's next message, or None if it has gone."""
    try:
        data = read(parent, *_SIZE.unpack(read(parent, _SIZE.size)))
    except (EOFError, ConnectionError):
        return None
    return pickle.loads(data)


def reply(parent: socket.socket, value: Any) -> None:
    parent.sendall(codec.encode(value))


def serve(parent: socket.socket, state: Any) -> None:
    """A child's whole life. Each request is handed `state`."""
    while (request := receive(parent)) is not None:
        reply(parent, request.serve(state))
