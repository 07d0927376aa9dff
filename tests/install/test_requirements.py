"""What pip adds beside each build of PyTorch. The packages are empty, and ask for what the real ones do."""

import json
import os
import subprocess
import sys
import tomllib
import venv
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.answers import ROOT
from tritonlab.systems import TRITON_RANGE

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NEEDS = {
    "torch 2.13.0": ["cuda-toolkit[nvrtc]==13.0.3", "cuda-bindings>=13.0.3,<14", "triton==3.7.1"],
    "torch 2.13.0+cu126": ["cuda-toolkit[nvrtc]==12.6.3", "cuda-bindings>=12.9.4,<13", "triton==3.7.1"],
    "torch 2.13.0+rocm7.2": ["triton-rocm==3.7.1"],
    "cuda-toolkit 12.6.3": ["nvidia-cuda-nvrtc-cu12==12.6.85.*; extra == 'nvrtc'"],
    "cuda-toolkit 13.0.3": ["nvidia-cuda-nvrtc==13.0.88.*; extra == 'nvrtc'"],
}
PINNED = ["cuda-bindings 13.0.3", "nvidia-cuda-nvrtc 13.0.88", "triton 3.7.1"]
NEWEST = ["cuda-bindings 13.5.1", "nvidia-cuda-nvrtc 13.5.0", "triton 3.9.0"]
CPU = ["torch 2.13.0+cpu"]
ROCM = ["torch 2.13.0+rocm7.2", "triton-rocm 3.7.1"]
CUDA_12 = [
    "torch 2.13.0+cu126", "triton 3.7.1",
    "cuda-bindings 12.9.4", "cuda-toolkit 12.6.3", "nvidia-cuda-nvrtc-cu12 12.6.85",
]  # fmt: skip
AS_MAKE_DOES = ["--constraint", ROOT / "constraints.txt"]


def our_needs():
    needs = [
        need for need in PROJECT["dependencies"] if need.startswith(("torch", "triton", "cuda", "nvidia"))
    ]
    for extra in ("cuda", "dask"):
        needs += [
            f"{need}{' and' if ';' in need else ';'} extra == '{extra}'"
            for need in PROJECT["optional-dependencies"][extra]
        ]
    return needs


def files_of(package):
    name, version = package.split()
    needs = our_needs() if name == "tritonlab" else NEEDS.get(package, [])
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Provides-Extra: {extra}" for extra in ("cuda", "dask", "nvrtc")]
    lines += [f"Requires-Dist: {need}" for need in needs]
    stem = f"{name.replace('-', '_')}-{version}"
    return stem, {
        "METADATA": "\n".join(lines),
        "WHEEL": "Wheel-Version: 1.0\nTag: py3-none-any",
        "RECORD": "",
    }


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    for package in [
        "tritonlab 0.1.0",
        "torch 2.13.0",
        "cuda-toolkit 13.0.3",
        "distributed 2026.11.0",
        *PINNED,
        *NEWEST,
    ]:
        stem, files = files_of(package)
        with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
            for name, text in files.items():
                wheel.writestr(f"{stem}.dist-info/{name}", text)
    return folder


@pytest.mark.parametrize(
    ("present", "arguments", "added"),
    [
        (CUDA_12, [*AS_MAKE_DOES, "tritonlab[cuda]"], ["nvidia-cuda-nvrtc 13.0.88"]),
        (ROCM, ["tritonlab"], []),
        (CPU, [*AS_MAKE_DOES, "tritonlab[cuda]"], PINNED),
        (CPU, ["tritonlab[dask]"], ["distributed 2026.11.0", "triton 3.9.0"]),
        ([], ["tritonlab[cuda]"], ["torch 2.13.0", "cuda-toolkit 13.0.3", NEWEST[0], *PINNED[1:]]),
    ],
    ids=["CUDA 12", "ROCm", "CPU under make", "CPU with Dask", "nothing"],
)
def test_pip_adds_only_what_is_missing(index, tmp_path, present, arguments, added):
    venv.create(tmp_path, symlinks=True)
    for stem, files in map(files_of, present):
        (folder := next(tmp_path.glob("lib/*/site-packages")) / f"{stem}.dist-info").mkdir()
        (folder / "METADATA").write_text(files["METADATA"])
    command = [sys.executable, "-m", "pip", "--python", tmp_path / "bin/python", "install", "--quiet"]
    command += ["--dry-run", "--report", "-", "--no-index", "--find-links", index, *arguments]
    pip = subprocess.run(command, env={"PIP_CONFIG_FILE": os.devnull}, capture_output=True, text=True)
    assert pip.returncode == 0, pip.stderr
    found = ["{name} {version}".format(**one["metadata"]) for one in json.loads(pip.stdout)["install"]]
    assert sorted(found) == sorted([*added, "tritonlab 0.1.0"])


def test_every_mention_of_triton_has_one_range():
    ranges = [need.specifier for need in map(Requirement, our_needs()) if need.name == "triton"]
    assert ranges == [SpecifierSet(TRITON_RANGE)] * 2
    assert f"- triton{TRITON_RANGE}\n" in (ROOT / "environment.yml").read_text()


def test_the_dev_container_asks_docker_for_no_gpu():
    """Even an optional one stops it from starting where NVIDIA's runtime is installed and no GPU answers."""
    assert "gpu" not in (ROOT / ".devcontainer/devcontainer.json").read_text()
