"""How a reply travels: as MessagePack, then the bytes of its arrays. A child may send anything.

The reader says what type it expects, and only the dataclasses in that type are built. No code is sent.
NumPy, torch and pydantic are each imported only by a process that needs them.
"""

import dataclasses
import functools
import io
import itertools
import struct
import typing
from collections.abc import Callable
from types import GenericAlias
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
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return {b"class": type(value).__name__, **fields}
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


@functools.cache
def _classes_in(hint: Any) -> dict[str, Any]:
    if not (isinstance(hint, type) and dataclasses.is_dataclass(hint)):
        return {name: cls for part in typing.get_args(hint) for name, cls in _classes_in(part).items()}
    fields = tuple(typing.get_type_hints(hint).values())
    return {hint.__name__: hint} | _classes_in(GenericAlias(tuple, fields))


def _unpack(text: bytes, blob: io.BytesIO, classes: dict[str, Any]) -> Any:
    """The blob is read in order and once, so that a short message cannot stand for a vast one."""
    containers = itertools.count(1)

    def count(container: Any) -> Any:
        if next(containers) > _MOST_CONTAINERS:
            raise TooLargeError(f"a message of over {_MOST_CONTAINERS:,} parts")
        return container

    def restore(plain: dict[Any, Any]) -> Any:
        match count(plain):
            case {b"class": str(name)} if name in classes:
                return classes[plain.pop(b"class")](**plain)
            case {b"array": [str(dtype), list(shape), int(size)]}:
                import numpy as np

                if np.dtype(dtype).kind in "biufc":
                    return np.frombuffer(blob.read(size), dtype).reshape(shape)
                raise ValueError("not an array of numbers")
            case {b"tuple": list(items)}:
                return tuple(items)
            case {b"int": str(digits)}:
                return int(digits)
            case {b"tensor": [str(dtype), raw, list(shape), list(strides), int(offset)]}:
                from tritonlab.sandbox import tensors

                return tensors.put_together(dtype, raw, shape, strides, offset)
        return plain

    longest = {"max_array_len": min(len(text), _LONGEST_LIST), "max_map_len": _LONGEST_MAP}
    return msgpack.unpackb(text, object_hook=restore, list_hook=count, **longest)


def decode(read: Callable[[int], bytes], expected: Any) -> Any:
    """The next message, which may still need `check_type`. `read(n)` returns n bytes."""
    sizes = _HEADER.unpack(header := read(_HEADER.size))
    if is_too_large(header):
        raise TooLargeError(f"a message of {sum(sizes):,} bytes")
    (text, blob), classes = map(read, sizes), _classes_in(expected)
    try:
        return _unpack(text, io.BytesIO(blob), classes)
    except TooLargeError:
        raise
    except Exception as error:  # MessagePack, NumPy, torch and the classes each refuse in their own way.
        raise MalformedError(str(error)) from error


def _fail_fast(schema: Any) -> None:
    """Stops at the first fault in a list, since each one that is noted takes memory."""
    if isinstance(schema, dict) and schema.get("type") in ("list", "tuple", "dict"):
        schema["fail_fast"] = True
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        _fail_fast(part)


@functools.cache
def _validator(expected: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter
    from pydantic_core import SchemaValidator

    config = ConfigDict(
        revalidate_instances="always", str_max_length=_LONGEST_FIELD, arbitrary_types_allowed=True
    )
    # In a list, because pydantic takes no config for a bare dataclass.
    _fail_fast(schema := TypeAdapter(list[expected], config=config).core_schema)
    return SchemaValidator(schema)


def check_type(value: Any, expected: Any) -> Any:
    """Returns the value. Nothing is converted: "7" is not an int."""
    validator = _validator(expected)
    try:
        return validator.validate_python([value], strict=True)[0]
    except ValueError:
        raise MalformedError(f"not a {expected}") from None
