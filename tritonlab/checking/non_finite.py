"""Adds to a finding the line where a wrong element's NaN or infinity first arose."""

from dataclasses import replace

import numpy as np

from tritonlab.checking.report import Finding, Mismatch
from tritonlab.runtime.audit import Rerun
from tritonlab.runtime.recording import Remark, first_index
from tritonlab.runtime.session import Options

_LONGEST = 1500


def non_finite_example(mismatch: Mismatch) -> tuple[int, ...] | None:
    """The element that the finding names if that is NaN or infinite, or else the first wrong one that is."""
    marked = mismatch.wrong & ~np.isfinite(mismatch.got)
    if not marked.any():
        return None
    return mismatch.example if marked[mismatch.example] else first_index(marked)


def tell_origin(finding: Finding, origin: Remark | None) -> None:
    if origin is not None:
        finding.explanation += f" {origin.explanation[:_LONGEST]}"
        finding.site = origin.site


def name_origin(finding: Finding, mismatch: Mismatch | None, rerun: Rerun, options: Options) -> None:
    """Makes the call once more. In a grade that must be at once, before the answer has seen another case."""
    if finding.kind == "wrong-value" and mismatch and (index := non_finite_example(mismatch)) is not None:
        tell_origin(
            finding, rerun(replace(options, keeps_replays=True, explains=(finding.output, index))).origin
        )
