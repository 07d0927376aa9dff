"""What every file of measurements shares: where it was made, and a layout that reads as a table."""

import json
import platform
from typing import Any

import torch
import triton

NO_GPU = "This needs an NVIDIA GPU of compute capability 8.0 or later, and found none.\n"


def environment() -> dict[str, Any]:
    return {
        "card": torch.cuda.get_device_name(),
        "cpu": torch.cpu.get_capabilities()["cpu_name"],
        "cpu_threads": torch.get_num_threads(),
        "versions": {
            "python": platform.python_version(),
            "torch": torch.__version__,
            "triton": triton.__version__,
            "cuda": torch.version.cuda,
        },
    }


def provenance(about: dict[str, Any]) -> str:
    """Where figures come from, to be shown wherever they are. `about` is from `environment`."""
    versions = about["versions"]
    return f"Measured on {about['card']}, with PyTorch {versions['torch']} and Triton {versions['triton']}."


def as_json(record: dict[str, Any], *tables: str) -> str:
    """Each row of the lists named in `tables` takes one line."""
    text = json.dumps(record | {name: f"ROWS OF {name}" for name in tables}, indent=2, ensure_ascii=False)
    for name in tables:
        rows = ",\n".join(f"    {json.dumps(row, ensure_ascii=False)}" for row in record[name])
        text = text.replace(f'"ROWS OF {name}"', f"[\n{rows}\n  ]")
    return text
