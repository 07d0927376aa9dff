"""The process that runs student code. It answers requests and decides nothing."""

import contextlib
import gc
import importlib
import os
import socket
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import torch

from tritonlab import role
from tritonlab.answers import replay
from tritonlab.answers.answer_file import Answer
from tritonlab.runtime import compiler
from tritonlab.runtime.cuda import host_build
from tritonlab.runtime.observe import observe
from tritonlab.runtime.outcome import Failure, Run
from tritonlab.sandbox import wire

_REFERENCES = "kernels_ref"
_prepared: set[str] = set()
#: What each worker's compile cache starts with, by path within it. No student has had a hand in it.
_cache_seed: dict[Path, bytes] = {}


class _NoReferences:
    """Refuses the course's answers, under their own names or from their folder."""

    def __init__(self, lent: Iterable[str]) -> None:
        self.lent = {path.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for path in lent}

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        folders = [Path(folder) for folder in path or sys.path if _REFERENCES in Path(folder).parts]
        file = f"{name.rpartition('.')[2]}.py"
        is_reference = _REFERENCES in name.split(".") or any((folder / file).exists() for folder in folders)
        if is_reference and name not in self.lent:
            raise ImportError("an answer may not use the course's references")


def prepare() -> None:
    """Work that every forked worker would otherwise repeat. It must not touch CUDA."""
    torch.set_num_threads(1)
    compiler.warm_up()
    torch.empty_like(torch.empty(0, device="meta"))  # Imports what a sample at full size needs.
    gc.freeze()  # Or a worker's first collection would copy every page of the server.


def prepare_for(needs: Iterable[str]) -> None:
    """The same, for what only some answers need. If it fails, the worker meets the fault and reports it."""
    for need in set(needs) - _prepared:
        _prepared.add(need)
        with contextlib.suppress(Exception):
            if need == "cuda":
                _cache_seed.update(host_build.emulator_cache_files())
            elif need == "notebook":
                importlib.import_module("tritonlab.notebook")
            gc.freeze()


def _move_in(scratch: Path, modules: dict[str, str]) -> None:
    """Everything that the worker writes from here on is in `scratch`, and goes when that does."""
    own, cache = scratch / "modules", scratch / "cache"
    files = {own / path: text.encode("latin-1") for path, text in modules.items()}
    for path, data in (files | {cache / path: data for path, data in _cache_seed.items()}).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    os.chdir(scratch)
    os.environ.update(dict.fromkeys(("HOME", "TMPDIR", "TRITON_HOME"), str(scratch)))
    os.environ["TRITON_CACHE_DIR"] = str(cache)
    tempfile.tempdir = None
    sys.path[:] = [folder for folder in sys.path if not os.path.isdir(Path(folder, _REFERENCES))]
    sys.path.append(str(own))
    sys.meta_path.insert(0, _NoReferences(modules))


def _answer_requests(connection: socket.socket, stream: BinaryIO, scratch: Path) -> None:
    fields, name, modules, target = wire.decode(stream.read)
    _move_in(scratch, modules)
    function = replay.load(Answer(**fields), name, scratch, target)
    connection.sendall(wire.encode(True if callable(function) else function))
    stopwatch = None
    while callable(function):
        if isinstance(request := wire.decode(stream.read), dict):
            from tritonlab.checking.laps import Stopwatch  # Most workers are never timed.

            stopwatch = stopwatch or Stopwatch(function)
            connection.sendall(wire.encode(stopwatch.answer(request)))
            continue
        run = observe(function, *request)
        if wire.is_too_large(reply := wire.encode(run)) and run.failure is not None:
            reply = wire.encode(Run(failure=run.failure))
        connection.sendall(reply)


def serve(connection: socket.socket, scratch: Path) -> None:
    """Loads one function, says whether that worked, then runs it for as long as it is asked to."""
    with connection.makefile("rb") as stream, role.Grading():
        try:
            _answer_requests(connection, stream, scratch)
        except Exception as error:  # What the student's code raises is caught before it gets here.
            reason = f"{type(error).__name__}: {error}"
            connection.sendall(wire.encode(Failure("machine", "The worker failed", reason)))
        stream.read()
