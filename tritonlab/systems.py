"""What kind of system this is, and what to tell someone whose system has no Triton."""

import importlib.metadata
import importlib.util
import platform
import sys

TRITON_RANGE = ">=3.6,<3.10"
_ROUTES = {
    "darwin": "Open the course in its dev container, or on Colab.",
    "win32": "Install the course inside WSL, or open it in its dev container or on Colab.",
}


def version_of(package: str) -> str:
    """Empty if it is not installed."""
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return ""


def tritons() -> dict[str, str]:
    """The version of each installed package that holds `triton`. PyTorch's builds differ in what they call it."""
    names = ("triton", "triton-rocm", "triton-xpu", "pytorch-triton")
    return {name: version for name in names if (version := version_of(name))}


def is_colab() -> bool:
    return bool(version_of("google-colab"))


def why_unsupported() -> str:
    """Empty on Linux, with Triton."""
    if sys.platform != "linux":
        system = {"darwin": "macOS", "win32": "Windows"}.get(sys.platform) or platform.system()
        return (
            f"Triton runs only on Linux, and this is {system}. {_ROUTES.get(sys.platform, _ROUTES['darwin'])} "
            "docs/install.md in the course has the steps. None of them needs a GPU."
        )
    if importlib.util.find_spec("triton"):
        return ""
    if is_colab():
        return "Triton is not installed. Run the cell that ends in `colab.start(LESSON)` first."
    return f'Triton is not installed, and PyTorch\'s CPU build brings none. Run `pip install "triton{TRITON_RANGE}"`.'
