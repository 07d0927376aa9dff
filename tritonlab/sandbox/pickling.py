"""How a request travels: as a pickle, since a child trusts its parent. Nothing is pickled the other way.

A sandboxed child can import only what is installed. So a class from anywhere else, such as a course's own
exercises, is sent whole: its methods and the names that they use, and nothing more of its module.
"""

import dataclasses
import functools
import io
import pickle
import site
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

_IMPORTABLE = {"tritonlab", "torch", "numpy", "cloudpickle", *sys.stdlib_module_names}
_REFERENCES = "kernels_ref"


def _is_installed(module: ModuleType) -> bool:
    if module.__name__.partition(".")[0] in _IMPORTABLE:
        return True
    file = Path(getattr(module, "__file__", None) or "")
    return any(map(file.is_relative_to, [*site.getsitepackages(), site.getusersitepackages()]))


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType) and not _is_installed(value):
            raise pickle.PicklingError(
                f"a worker may not have the whole module {value.__name__}: import names from it instead"
            )
        if isinstance(value, FunctionType) and _REFERENCES in Path(value.__code__.co_filename).parts:
            raise pickle.PicklingError(f"a worker may not have {value.__qualname__}, from {_REFERENCES}")
        if isinstance(value, type | FunctionType):
            if (module := sys.modules.get(value.__module__)) and not _is_installed(module):
                cloudpickle.register_pickle_by_value(module)
        elif dataclasses.is_dataclass(cls := type(value)):
            # Made anew from its fields, so that nothing which the parent has noted on it goes along.
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
            return functools.partial(cls, **fields), ()
        elif hasattr(cls, "untyped_storage"):
            from tritonlab.sandbox import tensors

            return tensors.put_together, tensors.take_apart(value)
        return super().reducer_override(value)


def dumps(value: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()
