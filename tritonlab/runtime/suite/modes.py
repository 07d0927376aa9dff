"""Makes tensors on the CPU where "cuda" is asked for, and marks them and all that is computed from them."""

import gc
import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils._device import DeviceContext, _device_constructors
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from tritonlab.runtime import host, pace, placement, unwritten
from tritonlab.runtime.errors import MachineLimitError, calling_site
from tritonlab.runtime.placement import Allocation, is_marked, is_on_card, mark, storage_of
from tritonlab.runtime.recording import Site
from tritonlab.runtime.session import DispatchMode, current, tensors_in, unwatched
from tritonlab.runtime.stand_in import DEVICE
from tritonlab.runtime.suite import precision
from tritonlab.units import size_text

_MOVES = {"to", "cuda", "cpu", "type_as", "as_tensor", "asarray"}

#: What may explain a wrong value in the test that is running, by the line that allocated the tensor.
hints: dict[Site | None, str] = {}


class _State(threading.local):
    #: Whether what is allocated from nothing, by the call that is under way, is on the card.
    allocates_on_card = False


_state = _State()


@contextmanager
def allocating(on_card: bool) -> Iterator[None]:
    before, _state.allocates_on_card = _state.allocates_on_card, on_card
    try:
        yield
    finally:
        _state.allocates_on_card = before


class NotOnTheCpuError(MachineLimitError, NotImplementedError):
    """PyTorch has an operator only for CUDA, or for neither."""


def _tensors(values: Iterable[Any]) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


def _mark_new(result: Any, given: list[Any], on_card: bool) -> None:
    for storage in map(storage_of, _tensors([result])):
        if not any(storage is old for old in given):
            mark(storage, on_card)


def is_the_card(device: Any) -> bool:
    if device is placement.CPU_FOR_CUDA:
        return True
    kind, _, index = (f"cuda:{device}" if type(device) is int else str(device)).partition(":")
    if kind == "cuda" and index not in ("", "0"):
        raise MachineLimitError(
            f"This asks for `cuda:{index}`, and only one card is stood in for.", calling_site()
        )
    return kind == "cuda"


def _default_device() -> Any:
    """`torch.set_default_device` puts its mode below ours, where it would act too late."""
    modes = reversed(_get_current_function_mode_stack())
    return next((mode.device for mode in modes if isinstance(mode, DeviceContext)), None)


def _destination(func: Any, name: str, args: tuple, kwargs: dict) -> tuple[bool | None, tuple, dict]:
    """Whether a call asks for the card, for another device, or for none; and its arguments for the CPU."""
    if name in ("cuda", "cpu"):
        return name == "cuda", args, kwargs
    if name in ("to", "type_as") and len(args) > 1:
        if isinstance(args[1], torch.Tensor):
            return is_on_card(args[1]), args, kwargs
        if isinstance(args[1], str | torch.device | int):
            on_card = is_the_card(args[1])
            return on_card, (args[0], "cpu" if on_card else args[1], *args[2:]), kwargs
    device = kwargs.get("device")
    if device is None and func in _device_constructors():
        device = _default_device()
    if device is None:
        return None, args, kwargs
    on_card = is_the_card(device)
    return on_card, args, kwargs | {"device": "cpu" if on_card else device}


def _moved(source: Any, result: torch.Tensor, on_card: bool) -> torch.Tensor:
    """A move between devices makes a copy, and its gradient moves back."""
    if (is_tensor := isinstance(source, torch.Tensor)) and is_on_card(source) == on_card:
        return result
    if result is source or (on_card and not is_tensor):
        result = result.clone()
    mark(storage_of(result), on_card)
    if is_tensor and result.grad_fn is not None:
        result.grad_fn.register_hook(lambda grads, _: tuple(_copied(grad, not on_card) for grad in grads))
    return result


def _copied(tensor: torch.Tensor | None, on_card: bool) -> torch.Tensor | None:
    if tensor is not None:
        mark(storage_of(tensor := tensor.clone()), on_card)
    return tensor


class _Functions(TorchFunctionMode):
    """Sees the devices that are asked for, before PyTorch tries to start CUDA."""

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if name in ("__get__", "__set__"):
            return func(*args, **kwargs)
        if func is torch.device or name == "_parse_to":
            return _parse_device(func, args, kwargs)
        if name == "pin_memory":
            return _pinned(args[0].clone())
        if name == "is_pinned":
            return hasattr(storage_of(args[0]), "_tritonlab_is_pinned")
        if name == "type" and len(args) == 1 and not kwargs and is_on_card(args[0]):
            return func(*args).replace("torch.", "torch.cuda.")
        if name == "get_device" and is_on_card(args[0]):
            return 0
        if name in host.SHARES_MEMORY:
            unwritten.forget(storage_of(args[0]))

        given = list(map(storage_of, _tensors((*args, *kwargs.values()))))
        asked, args, kwargs = _destination(func, name, args, kwargs)
        on_card = any(map(is_marked, given)) if asked is None else asked
        if is_pinned := kwargs.get("pin_memory"):
            kwargs = kwargs | {"pin_memory": False}
        if on_card and torch.is_autocast_enabled("cuda"):
            args, kwargs = precision.autocast(name, args, kwargs)
        with allocating(on_card):
            result = args[0] if name == "cuda" else func(*args, **kwargs)
        if name in _MOVES and asked is not None and args:
            return _moved(args[0], result, asked)
        # These give storage that already has its place.
        if name not in ("grad", "set_"):
            _mark_new(result, given, on_card)
        # A check, which a test may call, has its own way with these.
        if name in host.EMPTY and current.get() is None:
            unwritten.poison(result, calling_site())
        return _pinned(result) if is_pinned else result


def _pinned(tensor: torch.Tensor) -> torch.Tensor:
    storage_of(tensor)._tritonlab_is_pinned = True
    return tensor


def _parse_device(parse: Any, args: tuple, kwargs: dict) -> Any:
    """For `torch.device(...)` and `Module.to(...)`, which would refuse 0, and take our own names for the CPU."""
    given = args[0] if args else None
    if given is placement.CPU_FOR_CUDA and parse is torch.device:
        return given  # A real "cuda" inside PyTorch can abort the process.
    if given is placement.CPU_FOR_CUDA or given is DEVICE or (type(given) is int and is_the_card(given)):
        args = (placement.CUDA, *args[1:])
    parsed = parse(*args, **kwargs)
    is_like_the_card = isinstance(given, torch.Tensor) and is_on_card(given)
    return (placement.CUDA, *parsed[1:]) if is_like_the_card else parsed


class _Operators(DispatchMode):
    """Sees what is no call from Python, as in a backward pass, and every write."""

    supports_higher_order_operators = True

    def __torch_dispatch__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        # In a backward pass the other mode is still on, and would take this for a call from Python.
        with torch._C.DisableTorchFunction():
            return self._run(func, args, kwargs or {})

    def _run(self, func: Any, args: tuple, kwargs: dict) -> Any:
        if current.get() is not None:
            return func(*args, **kwargs)
        tensors = list(_tensors((*args, *kwargs.values())))
        given = list(map(storage_of, tensors))
        on_card = any(map(is_marked, given)) if given else _state.allocates_on_card
        if isinstance(func, torch._ops.HigherOrderOperator):
            on_card = any(map(is_on_card, tensors_in(args, kwargs)))
            _mark_new(tensors_in(result := func(*args, **kwargs)), given, on_card)
            return result
        if func.namespace not in host.PYTORCH and all(
            type(t) in (torch.Tensor, torch.nn.Parameter) for t in tensors
        ):
            return self._look_inside(func, on_card or not given, args, kwargs)
        if on_card:
            _require_room(func, args, kwargs)
        try:
            result = precision.run(func, args, kwargs) if on_card else func(*args, **kwargs)
        except NotImplementedError as error:
            if not on_card:
                raise
            reason = str(error).partition(". ")[0]
            raise NotOnTheCpuError(f"PyTorch cannot do this on the CPU: {reason}.", calling_site()) from None
        if func.overloadpacket is not torch.ops.aten.set_:
            _mark_new(result, given, on_card)
        if any(map(unwritten.of, given)) and not (func.is_view or torch.Tag.inplace_view in func.tags):
            with unwatched():
                _follow_unwritten(func, args, kwargs, result)
        return result

    def _look_inside(self, operator: Any, on_card: bool, args: tuple, kwargs: dict) -> Any:
        """An operator registered with `torch.library` runs what was registered for CUDA."""
        keys = torch.DispatchKey
        key = keys.CUDA if on_card else keys.CPU
        if any(tensor.is_meta for tensor in _tensors((*args, *kwargs.values()))):
            key = keys.Meta
        with self, torch._C._EnableTorchFunction(), seeing_devices():
            return operator.redispatch(torch.DispatchKeySet(key), *args, **kwargs)


def _require_room(operator: Any, args: tuple, kwargs: dict) -> None:
    """A card has more memory than most machines, whose system would kill the whole run."""
    names = [argument.name for argument in operator._schema.arguments]
    if "device" not in names:
        return
    dtype = kwargs.get("dtype") or getattr(args[0], "dtype", torch.float32)
    shape = args[names.index("size")] if "size" in names else getattr(args[0], "shape", ())
    # A guarded launch keeps up to three copies of its tensors.
    room = pace.MEMORY // 4 - math.prod(shape) * dtype.itemsize
    if Allocation.total > room:
        gc.collect()
    if Allocation.total > room:
        needed = size_text(Allocation.total + pace.MEMORY // 4 - room)
        raise MachineLimitError(
            f"This needs {needed} on the card, which is too much of this machine's memory.", calling_site()
        )


def _follow_unwritten(operator: Any, args: tuple, kwargs: dict, result: Any) -> None:
    name, parameters = operator.overloadpacket.__name__, operator._schema.arguments
    values = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
    for parameter in parameters:
        for tensor in _tensors([values.get(parameter.name)]):
            if (memory := unwritten.of(storage_of(tensor))) is None:
                continue
            if parameter.is_write:
                unwritten.note_written(tensor)
            elif name in ("clone", "_to_copy", "to") and result is not tensor and memory.under(tensor).all():
                unwritten.poison(result, memory.site)
            elif memory.writer and not (name.endswith("_like") or name.startswith("new_")):
                _hint_at(memory, tensor, *memory.writer)


def _hint_at(memory: unwritten.Unwritten, tensor: torch.Tensor, kernel: str, pointer: str) -> None:
    """This is no fault in itself, since a test may go on to ignore those elements."""
    if missing := int(memory.under(tensor)[..., 0].sum()):
        hint = f"`{kernel}` left {missing:,} of {tensor.numel():,} elements of `{pointer}` unwritten"
        hints.setdefault(
            memory.site, f"{hint}, and PyTorch then read them. They come from {memory.allocation()}."
        )


def sees_operators() -> bool:
    """Where it does not, as inside a traced graph's launch, a tensor may lack its mark."""
    return any(type(mode) is _Operators for mode in _get_current_dispatch_mode_stack())


def sees_devices() -> bool:
    """PyTorch takes a mode away while it handles a call, and so from any Python that the call runs."""
    modes = _get_current_function_mode_stack()
    return torch._C._is_torch_function_mode_enabled() and any(type(mode) is _Functions for mode in modes)


@contextmanager
def seeing_devices() -> Iterator[None]:
    with ExitStack() as stack:
        if not sees_devices():
            stack.enter_context(_Functions())
        yield


@contextmanager
def in_this_thread() -> Iterator[None]:
    with _Operators(), _Functions():
        yield
