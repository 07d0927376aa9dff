"""Stands in for `torch.cuda` with the simulated GPU, so that timing code is tested against known times."""

import contextlib
import types

import torch

from tritonlab.benchmarks import timing
from tritonlab.runtime import machine
from tritonlab.runtime.simulated_gpu import LAUNCH_MS, SimulatedGPU


def install(monkeypatch, gpu: SimulatedGPU):
    """Returns `launch(kernel, python_ms=0)`, which a graph can capture."""
    capturing = []

    class Event:
        def __init__(self, enable_timing):
            assert enable_timing

        def record(self):
            self.step = gpu.record()

        def query(self):
            return self.step.end <= gpu.clock()

        def elapsed_time(self, end):
            return gpu.elapsed(self.step, end.step)

    class Graph:
        def __init__(self):
            self.kernels = []

        def replay(self):
            for index, kernel in enumerate(self.kernels):
                gpu._host -= LAUNCH_MS * (index > 0)  # One launch pays for the whole graph.
                gpu.launch(kernel)

    @contextlib.contextmanager
    def capture(graph):
        capturing.append(graph)
        yield
        capturing.pop()

    def launch(kernel, python_ms=0.0):
        if capturing:
            capturing[-1].kernels.append(kernel)
        else:
            gpu._host += python_ms
            gpu.launch(kernel)

    for name, value in {
        "Event": Event,
        "CUDAGraph": Graph,
        "graph": capture,
        "synchronize": gpu.synchronize,
        "get_device_name": lambda: "Mock Card",
        "get_device_properties": lambda device: types.SimpleNamespace(L2_cache_size=2**20),
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(machine, "device", lambda: torch.device("cpu"))  # Also on a machine with a GPU.
    monkeypatch.setattr(timing, "_scratch", lambda device: types.SimpleNamespace(zero_=gpu.flush_cache))
    monkeypatch.setattr(timing, "time", types.SimpleNamespace(perf_counter=lambda: gpu.clock() / 1e3))
    return launch
