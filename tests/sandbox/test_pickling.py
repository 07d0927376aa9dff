"""Requests: a class that a worker cannot import goes with them, and nothing else of its module."""

import importlib
import pickle
import sys

import pytest
import torch

from tritonlab.runtime.session import Options
from tritonlab.sandbox import pickling

EXERCISE = """
from dataclasses import dataclass
from exercises import shared
from kernels_ref.own import reference

SECRET = "made-up secret"

def spec():
    return SECRET

@dataclass
class Box:
    width: int

    def __post_init__(self):
        self.notes = []

@dataclass
class Whole:
    def double(self):
        return shared.FACTOR

@dataclass
class Telling:
    def answer(self):
        return reference()
"""
REFERENCE = """
from dataclasses import dataclass

SECRET = "made-up secret"

def reference():
    return SECRET

@dataclass(frozen=True)
class Size:
    width: int
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    files = {"exercises/own": EXERCISE, "exercises/shared": "FACTOR = 2", "kernels_ref/own": REFERENCE}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.py").write_text(text)
        (tmp_path / name).with_name("__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("exercises", "exercises.own", "exercises.shared", "kernels_ref", "kernels_ref.own"):
        monkeypatch.setitem(sys.modules, name, None)  # So that what is imported here is forgotten.
        del sys.modules[name]
    return importlib.import_module("exercises.own")


def test_only_a_class_and_its_fields_are_sent(own):
    box = own.Box(3)
    box.notes.append(own.SECRET)
    data = pickling.dumps([box, sys.modules["kernels_ref.own"].Size(4)])
    assert b"secret" not in data
    assert [vars(one) for one in pickle.loads(data)] == [{"width": 3, "notes": []}, {"width": 4}]


@pytest.mark.parametrize(
    ("name", "words"),
    [("Whole", "whole module exercises.shared"), ("Telling", "reference, from kernels_ref")],
)
def test_a_method_cannot_take_a_module_or_a_reference_along(own, name, words):
    with pytest.raises(pickle.PicklingError, match=words):
        pickling.dumps(getattr(own, name)())


def test_an_installed_class_is_sent_by_name():
    assert b"cloudpickle" not in pickling.dumps([Options(), torch.float16, pytest.ExitCode.OK])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.uint16])
def test_a_tensor_arrives_with_its_layout(dtype):
    view = torch.arange(24.0).to(dtype).view(4, 6)[1:, ::2].T
    arrived = pickle.loads(pickling.dumps(view))
    assert torch.equal(arrived.float(), view.float())
    assert (arrived.dtype, arrived.stride(), arrived.storage_offset()) == (dtype, view.stride(), 6)
