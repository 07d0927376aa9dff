"""What `doctor` says of GPUs, drivers and Tritons that this machine does not have."""

import importlib.util

import pytest
import torch

from tests.cli.test_cli import invoke
from tritonlab import doctor, systems
from tritonlab.course import digests
from tritonlab.runtime import machine
from tritonlab.runtime.cuda import nvrtc


@pytest.fixture
def imitate(monkeypatch, tmp_path):
    def machine_with(*, cuda=None, hip=None, driver="", capability="8.6", vendor="0x8086"):
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.version, "hip", hip)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Radeon RX 7900 XTX")
        monkeypatch.setattr(machine, "has_any_card", lambda: bool(hip))
        monkeypatch.setattr(machine, "gpu_capability", lambda: None)
        monkeypatch.setattr(doctor, "_GRAPHICS_CARDS", tmp_path)
        monkeypatch.setenv("PATH", str(tmp_path))
        (tmp_path / "card0/device").mkdir(parents=True)
        (tmp_path / "card0/device/vendor").write_text(f"{vendor}\n")
        if driver:
            (program := tmp_path / "nvidia-smi").write_text(
                f'#!/bin/sh\ncase $1 in *driver_version) echo "{driver}";; *compute_cap) echo "{capability}";; esac'
            )
            program.chmod(0o755)

    return machine_with


@pytest.mark.parametrize(
    ("found", "ending"),
    [
        (dict(cuda="13.0", driver="570.86.15"), "570, is too old: this PyTorch is built for CUDA 13.0, which needs "
         "580 or later. To use the GPU, update the driver, or install a PyTorch for CUDA 12 (docs/install.md)."),
        (dict(cuda="12.8", driver="470.256.02", capability="N/A"), "525 or later. To use the GPU, update the driver."),
        (dict(cuda="12.8", driver="570.86.15"), "CUDA_VISIBLE_DEVICES."),
        (dict(cuda="13.0", driver="Failed to initialize NVML"), "CUDA_VISIBLE_DEVICES."),
        (dict(cuda="13.0", driver="550.54", capability="7.5"), "sm_75, and Triton supports sm_80 and up."),
        (dict(driver="580.1", vendor="0x1002"), "install a CUDA build to use it."),
        (dict(hip="7.2"), "AMD's (Radeon RX 7900 XTX), and the course uses only NVIDIA's."),
        (dict(cuda="13.0", vendor="0x1002"), "AMD's, and the course uses only NVIDIA's."),
        (dict(cuda="13.0"), "graded this way."),
    ],
)  # fmt: skip
def test_it_says_why_a_gpu_is_not_used(imitate, found, ending):
    imitate(**found)
    said = doctor._gpu()
    assert (said.level, said.text[-len(ending) :]) == ("note", ending)


def test_an_nvrtc_that_is_newer_than_the_driver_is_a_problem(imitate, monkeypatch):
    imitate(cuda="12.8", driver="570.86.15")
    monkeypatch.setattr(machine, "has_gpu", lambda: True)
    monkeypatch.setattr(nvrtc, "version", lambda: (13, 0))
    said = doctor._cuda()
    assert said.level == "problem" and "570, is too old to run what NVRTC 13 compiles" in said.text


def test_rocms_triton_counts_unless_another_has_overwritten_it(monkeypatch):
    versions = {"triton-rocm": "3.6.0"}
    monkeypatch.setattr(systems, "version_of", lambda name: versions.get(name, ""))
    assert doctor._package("triton", systems.TRITON_RANGE) == doctor.Diagnosis("ok", "triton", "3.6.0")
    before = digests.checker_version.__wrapped__()
    versions["triton-rocm"] = "3.7.0"
    assert digests.checker_version.__wrapped__() != before
    versions["triton"] = "3.9.0"
    assert "`pip uninstall triton triton-rocm`" in doctor._package("triton", systems.TRITON_RANGE).text


def test_with_no_triton_a_command_says_how_to_get_one(monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "triton" else find_spec(name)
    )
    assert 'pip install "triton>=3.6' in invoke("check", "softmax", "--solution").stderr
    assert 'pip install "triton>=3.6' in invoke("doctor").stdout
