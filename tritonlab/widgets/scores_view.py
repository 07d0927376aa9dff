"""The parts of the score matrix that an attention kernel visited, read from what its programs loaded."""

from collections import defaultdict
from collections.abc import Callable
from itertools import product
from typing import Any

import torch

from tritonlab import role
from tritonlab.runtime.observe import observe
from tritonlab.runtime.recording import Launch, Recording
from tritonlab.runtime.session import Options
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.grid import Grid

#: Positions to a cell: the smallest tile that `tl.dot` takes.
_GRAIN = 16
_LIMITS = Options(work_limit=200_000, host_seconds=20, lane_limit=8_000_000)


def visitors(recording: Recording, launch: Launch, d: int) -> dict[tuple[int, int], int]:
    """For each cell of the score matrix, a program that loaded both its queries and its keys."""
    queries, keys = [index for index, buffer in enumerate(recording.buffers) if buffer.origin == "input"][:2]
    loaded: dict[tuple[int, int], set[int]] = defaultdict(set)
    for access in launch.accesses:
        view = launch.views[access.pointer]
        loaded[access.program, view.buffer].update(((view.start + access.touched()) // (d * _GRAIN)).tolist())
    return {
        cell: program
        for program in range(launch.programs)
        for cell in product(loaded[program, queries], loaded[program, keys])
    }


def _figure(launch: Launch, visited: dict[tuple[int, int], int], n: int) -> str:
    grid, starts = Grid(f"the scores that {launch.kernel} visits", (34, 34), (46, 38)), range(0, n, _GRAIN)
    grid.label(46, 9, "keys →", "start")
    grid.name_columns(starts, "query")
    grid.name_rows(starts, "soft small")
    for cell in product(range(len(starts)), range(len(starts))):
        if (program := visited.get(cell)) is None:
            grid.put(*cell, faint=True, tip="skipped")
        else:
            grid.put(*cell, str(program), colour=program, tip=f"program {launch.program_name(program)}")
    return grid.figure(f"`{launch.kernel}` visits {len(visited) / len(starts) ** 2:.0%} of the scores")


def scores_html(function: Callable[..., Any], q: torch.Tensor, *rest: Any) -> str:
    run = observe(function, (q, *rest), _LIMITS)
    recording, (n, d) = run.recording, q.shape[2:]
    figures = [
        _figure(launch, visited, n)
        for launch in recording.launches
        if run.failure is None and (visited := visitors(recording, launch, d))
    ]
    if not figures:
        return markup.paragraph("Nothing to draw yet: get the check above to pass first.", soft=True)
    key = f"A cell is {_GRAIN} queries by {_GRAIN} keys, and names the program that loaded both, if any did."
    return markup.row(figures) + markup.paragraph(key, soft=True)


def show_scores(function: Callable[..., Any], *args: Any) -> None:
    """Runs an attention wrapper on one head of one sequence, and draws the scores that each launch visits."""
    if role.has_reader():
        markup.present(scores_html(function, *args), "(a picture)")
