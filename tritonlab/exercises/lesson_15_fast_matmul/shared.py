"""What this lesson's exercises share."""

from collections.abc import Iterator

import numpy as np
import torch

from tritonlab.exercises.model import FaultError
from tritonlab.runtime.recording import Access, Launch, Recording

#: Wrong orders that still give every tile an owner, so that a kernel can make them too.
SHORT_GROUP_TURNED = (
    "Every tile has an owner, but the short group does not start at its top. Take the remainder of the "
    "program's place within its group, and not of `pid`."
)
ROW_MAJOR = "That is row-major order. Within a group, go down a column before you move across."
ONE_GROUP = "That goes down whole columns, as if there were one group. Move across after `group_m` rows."
PAIR_SWAPPED = "The pair is the wrong way round. The row of tiles comes first."


def rounded(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return x.to(dtype).double()


def writes_of(recording: Recording, *, to_result: bool) -> Iterator[tuple[Launch, Access]]:
    for launch in recording.launches:
        for access in launch.accesses:
            is_result = recording.is_output(launch.views[access.pointer])
            if access.writes and is_result == to_result and access.active.any():
                yield launch, access


def limit_scratch(recording: Recording, allowed: int, title: str, advice: str) -> None:
    writes = list(writes_of(recording, to_result=False))
    written = sum(np.unique(access.touched()).size for _, access in writes)
    if written > allowed:
        launch, access = writes[0]
        explanation = (
            f"The values are right, but this stores to `{recording.name_of(launch, access.pointer)}`, which is not "
            f"the result. Scratch values written: {written:,}, where the contract allows {allowed or 'none'}. {advice}"
        )
        raise FaultError("extra-work", title, explanation, access.site)


Sizes = tuple[int, int, int]
