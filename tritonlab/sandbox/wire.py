"""Messages between the judge and a worker: JSON and raw arrays. Nothing received is ever executed."""

import dataclasses
import json
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from tritonlab.runtime import hollow, outcome, recording, session, simulated_gpu
from tritonlab.runtime.session import storage_bytes

_HEADER = struct.Struct("<QQ")
#: JSON takes many times its length in memory once it is parsed.
_LARGEST_TEXT, _LARGEST_MESSAGE = 1 << 27, 1 << 30
_CLASSES = {
    cls.__name__: cls
    for module in (recording, outcome, session, hollow, simulated_gpu)
    for cls in vars(module).values()
    if isinstance(cls, type) and dataclasses.is_dataclass(cls)
}
_TORCH_DTYPES = {str(dtype): dtype for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}


class WireError(Exception):
    """What arrived is not a message."""


class TooLargeError(WireError):
    """It may be a message, but reading it would take too much memory."""


def is_too_large(message: bytes) -> bool:
    """The start of the message is enough."""
    text, blob = _HEADER.unpack_from(message)
    return bool(text > _LARGEST_TEXT or text + blob > _LARGEST_MESSAGE)


def encode(message: Any) -> bytes:
    blob = bytearray()

    def pack(value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [pack(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": pack(list(value))}
        if isinstance(value, dict):
            return {"dict": {key: pack(item) for key, item in value.items()}}
        if isinstance(value, np.ndarray):
            start = len(blob)
            blob.extend(value.tobytes())
            return {"array": [value.dtype.str, value.shape, start, value.size]}
        if isinstance(value, torch.Tensor):
            layout = [value.storage_offset(), list(value.shape), list(value.stride())]
            return {"tensor": [str(value.dtype), pack(storage_bytes(value).numpy()), *layout]}
        return {
            type(value).__name__: [pack(getattr(value, field.name)) for field in dataclasses.fields(value)]
        }

    text = json.dumps(pack(message)).encode()
    return _HEADER.pack(len(text), len(blob)) + text + blob


class _Blob:
    """Hands out its bytes in order and once, so that a short message cannot stand for a vast one."""

    def __init__(self, data: bytes) -> None:
        self.data, self.used = data, 0

    def array(self, dtype: str, shape: list[int], start: int, size: int) -> np.ndarray:
        if start < self.used or size < 0 or np.dtype(dtype).kind not in "biufc":
            raise ValueError("not an array of numbers")
        array = np.frombuffer(self.data, np.dtype(dtype), size, start).reshape(shape)
        self.used = start + array.nbytes
        return array


def _text(value: str) -> str:
    """Without lone surrogates, which JSON can carry and no file or terminal can."""
    return value if value.isascii() else value.encode(errors="replace").decode()


def _unpack(value: Any, blob: _Blob) -> Any:
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, list):
        return [_unpack(item, blob) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "dict":
        return {_text(key): _unpack(item, blob) for key, item in content.items()}
    if tag == "array":
        return blob.array(*content)
    items = _unpack(content, blob)
    if tag == "tensor":
        dtype, raw, offset, shape, strides = items
        storage = torch.tensor(raw).untyped_storage()
        return torch.empty(0, dtype=_TORCH_DTYPES[dtype]).set_(storage).as_strided(shape, strides, offset)
    return tuple(items) if tag == "tuple" else _CLASSES[tag](*items)


def decode(read: Callable[[int], bytes]) -> Any:
    """The next message. `read(n)` returns n bytes, or fewer only at the end of the stream."""

    def exactly(size: int) -> bytes:
        if len(data := read(size)) < size:
            raise EOFError
        return data

    sizes = _HEADER.unpack(header := exactly(_HEADER.size))
    if is_too_large(header):
        raise TooLargeError(f"a message of {sum(sizes):,} bytes")
    text, blob = map(exactly, sizes)
    try:
        return _unpack(json.loads(text), _Blob(blob))
    except Exception as error:  # NumPy, torch and the classes each refuse nonsense in their own way.
        raise WireError(str(error)) from error
