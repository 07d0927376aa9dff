"""How a reply travels: as MessagePack, then the bytes of its arrays. A child may send anything.

A reply names no class and holds no code. The reader says what type it expects, and pydantic builds that from
the plain data, or refuses. NumPy, torch and pydantic are each imported only by a process that needs them.
"""

import dataclasses
import functools
import io
import struct
from collections.abc import Callable
from typing import Any

import msgpack

_HEADER = struct.Struct("<QQ")
#: Unpacked, the text takes many times its length in memory, above all if it is made of empty lists.
_LARGEST_TEXT, _MOST_CONTAINERS, _LARGEST_MESSAGE = 1 << 27, 1 << 24, 1 << 30
_LONGEST_FIELD, _LONGEST_LIST, _LONGEST_MAP = 1 << 20, 1 << 21, 1 << 16
#: A value of a subclass is sent as one of these.
_PLAIN: tuple[type, ...] = (float, str, list, dict)


class MalformedError(Exception):
    """What arrived is not the reply that was asked for."""


class TooLargeError(MalformedError):
    """It may be, but reading it would take too much memory."""


def encode(value: Any) -> bytes:
    blob = io.BytesIO()

    def simplify(value: Any) -> Any:
        """What MessagePack has no type for becomes a map, with one key of bytes to say what it was."""
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, tuple):
            return {b"tuple": list(value)}
        if isinstance(value, int):
            return {b"int": str(int(value))}
        for base in _PLAIN:
            if isinstance(value, base):
                return base(value)
        import numpy as np

        if isinstance(value, np.ndarray):
            return {b"array": [value.dtype.str, list(value.shape), blob.write(value.tobytes())]}
        if hasattr(value, "untyped_storage"):
            from tritonlab.sandbox import tensors

            return {b"tensor": list(tensors.take_apart(value))}
        raise TypeError(f"a reply cannot hold a {type(value).__name__}")

    # A lone surrogate, which no file or terminal can take, becomes a question mark.
    text = msgpack.packb(value, default=simplify, strict_types=True, unicode_errors="replace")
    return b"".join((_HEADER.pack(len(text), blob.tell()), text, blob.getbuffer()))


def is_too_large(message: bytes) -> bool:
    """The start of the message is enough."""
    text, blob = _HEADER.unpack_from(message)
    return bool(text > _LARGEST_TEXT or text + blob > _LARGEST_MESSAGE)


class _Unpacking:
    def __init__(self, blob: bytes) -> None:
        #: Read in order and once, so that a short message cannot stand for a vast one.
        self._blob = io.BytesIO(blob)
        self._containers = 0

    def count(self, container: Any) -> Any:
        self._containers += 1
        if self._containers > _MOST_CONTAINERS:
            raise TooLargeError(f"a message of over {_MOST_CONTAINERS:,} parts")
        return container

    def restore(self, fields: dict[str | bytes, Any]) -> Any:
        match self.count(fields):
            case {b"array": [str(dtype), list(shape), int(size)]}:
                import numpy as np

                if np.dtype(dtype).kind not in "biufc":
                    raise ValueError("not an array of numbers")
                return np.frombuffer(self._blob.read(size), dtype).reshape(shape)
            case {b"tuple": list(items)}:
                return tuple(items)
            case {b"int": str(digits)}:
                return int(digits)
            case {b"tensor": [str(dtype), raw, list(shape), list(strides), int(offset)]}:
                from tritonlab.sandbox import tensors

                return tensors.put_together(dtype, raw, shape, strides, offset)
        return fields


def _tighten(schema: Any) -> None:
    """Lets a dataclass be built from a map, and stops at a list's first fault, since each one takes memory."""
    if isinstance(schema, dict):
        if schema.get("type") == "dataclass":
            schema["strict"] = False
        elif schema.get("type") in ("list", "tuple", "dict"):
            schema["fail_fast"] = True
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        _tighten(part)


@functools.cache
def _validator(expected: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter
    from pydantic_core import SchemaValidator

    config = ConfigDict(
        strict=True, extra="forbid", str_max_length=_LONGEST_FIELD, arbitrary_types_allowed=True
    )
    # In a tuple, because pydantic takes no config for a bare dataclass.
    _tighten(schema := TypeAdapter(tuple[expected], config=config).core_schema)
    return SchemaValidator(schema, {"strict": True})


def build(expected: Any, plain: Any) -> Any:
    """A value of the type `expected`. Nothing is converted: "7" is not an int."""
    validator = _validator(expected)
    try:
        return validator.validate_python((plain,))[0]
    except ValueError:
        raise MalformedError(f"not a {expected}") from None


def decode(read: Callable[[int], bytes], expected: Any) -> Any:
    """The next message. `read(n)` returns n bytes."""
    sizes = _HEADER.unpack(header := read(_HEADER.size))
    if is_too_large(header):
        raise TooLargeError(f"a message of {sum(sizes):,} bytes")
    text, blob = map(read, sizes)
    unpacking = _Unpacking(blob)
    try:
        plain = msgpack.unpackb(
            text,
            object_hook=unpacking.restore,
            list_hook=unpacking.count,
            max_array_len=min(len(text), _LONGEST_LIST),
            max_map_len=_LONGEST_MAP,
        )
    except TooLargeError:
        raise
    except Exception as error:  # MessagePack, NumPy and torch each refuse nonsense in their own way.
        raise MalformedError(str(error)) from error
    return build(expected, plain)
