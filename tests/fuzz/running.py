"""Launches a generated kernel, compares two runs of it, and keeps a GPU's results in a file."""

import functools
import importlib.util
import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import torch
import triton

from tests.fuzz.generator import FP8, INTS, SCALARS, bits, generate
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options

SAMPLE = Path(__file__).with_name("h200.zip")
_LENGTH = 8192
_TORCH_NAMES = {"int1": "bool", "float8e4nv": "float8_e4m3fn", "float8e5": "float8_e5m2"}
#: Ties, the ends of each format, and their neighbours.
_EDGES = (
    0, 0.5, 1, 1.5, 2.5, 0.4927, 1.97, 1.0625, 1.125, 1 + 2**-8, 1 + 2**-11, 1 + 2**-23, 127.5, 128, 200, 255.5, 256,
    448, 464, 480, 32768, 57344, 61440, 65504, 65520, 70000, 2**24 + 2, 2**31, 2**32, 2**63, 2**64, 1e30, 3.4e38,
    2**-10, 2**-17, 2**-25, 6e-8, 1.2e-38, 1e-40, 1.4e-45, 88.5, 104, np.inf, np.nan,
)  # fmt: skip


def torch_dtype(name):
    return getattr(torch, _TORCH_NAMES.get(name, name))


@functools.cache
def input_of(dtype):
    """A third each of edge values, ordinary ones and far-flung ones."""
    rng = np.random.RandomState(len(dtype) + bits(dtype))  # Its stream never changes.
    if dtype == "int1" or dtype in FP8:
        return torch.from_numpy(rng.randint(0, 2 ** bits(dtype), _LENGTH, np.uint8)).view(torch_dtype(dtype))
    if dtype in INTS:
        edges = [
            2**power + step for power in (0, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63) for step in (-1, 0, 1)
        ]
        edges = np.array([sign * edge % 2**64 for edge in edges for sign in (1, -1)], np.uint64)
        kinds = (
            rng.choice(edges, _LENGTH),
            rng.randint(-9, 40, _LENGTH),
            rng.randint(0, 2**64, _LENGTH, np.uint64),
        )
        return torch.from_numpy(np.choose(rng.randint(0, 3, _LENGTH), [kind.astype(dtype) for kind in kinds]))
    flung = np.ldexp(rng.uniform(1, 2, _LENGTH), rng.randint(-20, 20, _LENGTH))
    sizes = np.choose(
        rng.randint(0, 3, _LENGTH),
        [rng.choice(np.array(_EDGES, float), _LENGTH), rng.uniform(0, 4, _LENGTH), flung],
    )
    return torch.from_numpy(sizes * rng.choice([-1, 1], _LENGTH)).to(torch_dtype(dtype))


def launch(case, device):
    """The kernel's outputs, as tensors on `device`."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "generated.py")).write_text(case["source"])
        spec = importlib.util.spec_from_file_location("generated", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    inputs = [input_of(dtype).to(device) for dtype in case["inputs"]]
    outputs = [
        torch.zeros(case["size"], dtype=torch_dtype(o["dtype"]), device=device) for o in case["outputs"]
    ]
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=device))
    module.kernel[(case["programs"],)](*inputs, *outputs, *SCALARS.values(), num_warps=case["warps"])
    return outputs


def as_bytes(outputs):
    return b"".join(output.cpu().view(torch.uint8).numpy().tobytes() for output in outputs)


def disagreement(case, outputs, recorded):
    """The first output that differs from the GPU's, in words, or None."""
    for index, (about, got) in enumerate(zip(case["outputs"], outputs, strict=True)):
        wanted = torch.frombuffer(bytearray(recorded[: got.nbytes]), dtype=got.dtype)
        recorded = recorded[got.nbytes :]
        if got.is_floating_point():
            got, wanted = got.double(), wanted.double()
            wrong = ~torch.isclose(got, wanted, about["relative"], about["absolute"], equal_nan=True)
        else:
            wrong = got != wanted
        if wrong.any():
            lanes = wrong.nonzero().flatten().tolist()
            return (
                f"{about['label']}: seed {case['seed']}, v{index} = {about['code']}: {len(lanes)} lanes differ. "
                f"Lane {lanes[0]} is {got[lanes[0]].item()}, and {wanted[lanes[0]].item()} on the GPU."
            )
    return None


def on_gpu(seeds):
    results = []
    for case in map(generate, seeds):
        try:
            results.append((case, as_bytes(launch(case, "cuda"))))
        except Exception as error:
            reason = str(error.__cause__ or error).strip()
            if "CUDA" in reason:  # This process can launch nothing more.
                print(f"The GPU stops at seed {case['seed']}: {reason.splitlines()[0]}", flush=True)
                break
            print(f"Triton refuses seed {case['seed']}: {reason.splitlines()[-1][:120]}", flush=True)
    return results


def in_runtime(result):
    case, recorded = result
    run = observe(lambda x: launch(case, x.device), [torch.zeros(1)], Options(target=90, records=False))
    if run.failure:
        return f"fails: seed {case['seed']}, {run.failure}"
    return disagreement(case, run.result, recorded)


def save(path, results):
    """`results` pairs each case with its outputs' bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        cases = json.dumps([{**case, "bytes": len(data)} for case, data in results])
        archive.writestr("cases.json", cases, zipfile.ZIP_LZMA)
        archive.writestr("outputs", b"".join(data for _, data in results), zipfile.ZIP_LZMA)


def load(path):
    with zipfile.ZipFile(path) as archive, archive.open("outputs") as outputs:
        return [(case, outputs.read(case["bytes"])) for case in json.loads(archive.read("cases.json"))]
