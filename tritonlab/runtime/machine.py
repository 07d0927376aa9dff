"""What this machine has, and the GPUs that kernels can be compiled for."""

import functools
from typing import Any, NamedTuple

import torch

DEFAULT_TARGET = 80
CPU = torch.device("cpu")


class Card(NamedTuple):
    name: str
    multiprocessors: int
    #: The most that one program may use, in bytes.
    shared_memory: int
    threads_per_multiprocessor: int
    l2_mib: int
    memory_gib: int


#: The card that stands for each compute capability.
CARDS = {
    80: Card("NVIDIA A100", 108, 166_912, 2048, 40, 80),
    86: Card("NVIDIA GeForce RTX 3090", 82, 101_376, 1536, 6, 24),
    87: Card("NVIDIA Jetson AGX Orin", 16, 166_912, 1536, 4, 64),
    89: Card("NVIDIA GeForce RTX 4090", 128, 101_376, 1536, 72, 24),
    90: Card("NVIDIA H100", 132, 232_448, 2048, 50, 80),
    100: Card("NVIDIA B200", 148, 232_448, 2048, 126, 180),
    120: Card("NVIDIA GeForce RTX 5090", 170, 101_376, 1536, 96, 32),
}


@functools.cache
def has_any_card() -> bool:
    """Whether PyTorch has a GPU, even one that is too old for Triton or is not NVIDIA's."""
    return torch.cuda.is_available()


@functools.cache
def gpu_capability() -> int | None:
    """The compute capability of the local NVIDIA GPU (90 for an H100), or None if there is none."""
    if torch.version.cuda is None or not has_any_card():
        return None
    major, minor = torch.cuda.get_device_capability()
    return 10 * major + minor


def has_gpu() -> bool:
    """Whether there is a GPU that Triton supports."""
    return (gpu_capability() or 0) >= DEFAULT_TARGET


def device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if has_gpu() else CPU


def local_target() -> int:
    return max(gpu_capability() or 0, DEFAULT_TARGET)


def shared_memory_limit(target: int) -> int:
    if target in CARDS:
        return CARDS[target].shared_memory
    properties: Any = torch.cuda.get_device_properties()
    return int(properties.shared_memory_per_block_optin)


def describe() -> str:
    if has_gpu():
        return f"Kernels run on this machine's {torch.cuda.get_device_name()} (sm_{local_target()})."
    return f"No GPU in use: kernels are compiled for one (sm_{DEFAULT_TARGET}) and interpreted on the CPU."
