"""What a choice of tiles needs to know about the card."""

import functools
from typing import NamedTuple

import torch


class Card(NamedTuple):
    multiprocessors: int
    #: Whether it has an H100's copy engine for tiles, and its 227 KiB of shared memory a program.
    is_roomy: bool


@functools.cache
def card_of(device: torch.device) -> Card:
    properties = torch.cuda.get_device_properties(device)
    return Card(properties.multi_processor_count, is_roomy=properties.major in (9, 10))
