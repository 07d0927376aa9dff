"""A process that is asked things, and what its parent learns when it cannot answer."""

import os
import sys
import threading
import time
from dataclasses import dataclass

import pytest

from tritonlab.sandbox.child import ChildError, Process
from tritonlab.sandbox.environment import child_settings
from tritonlab.sandbox.protocol import Request

MAIN = """
from tritonlab.sandbox import protocol

def main(parent, *arguments):
    protocol.serve(parent, arguments)
"""


@dataclass(frozen=True)
class Call(Request[str]):
    function: object

    def serve(self, state) -> str:
        return self.function(*state)


@pytest.fixture
def child(tmp_path, monkeypatch):
    (tmp_path / "serving.py").write_text(MAIN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    process = Process("serving", ["a", "b"], {**os.environ, **child_settings()})
    yield process
    process.close()
    assert process.popen.poll() is not None


def test_a_request_is_served_in_the_child_however_large(child):
    assert child.ask(Call(lambda a, b: f"{os.getpid()}{a}{b}")) == f"{child.popen.pid}ab"
    large = "x" * 900_000
    assert child.ask(Call(lambda *_: large)) == large


def test_a_child_that_dies_is_quoted(child):
    for _ in range(2):
        with pytest.raises(ChildError, match=r"^last words$"):
            child.ask(Call(lambda *_: sys.exit("first words\nlast words")))


def test_a_child_that_stays_silent_is_ended(child):
    assert child.ask(Call(max)) == "b"
    child.patience = 0.1
    with pytest.raises(ChildError):
        child.ask(Call(lambda *_: time.sleep(60)))
    assert child.popen.poll() is not None


def test_another_thread_can_end_a_child_in_the_middle_of_a_request(child):
    threading.Timer(0.1, child.close).start()
    with pytest.raises(ChildError):
        child.ask(Call(lambda *_: time.sleep(60)))
