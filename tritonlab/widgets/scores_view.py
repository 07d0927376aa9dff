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
from tritonlab.widgets.kit.canvas import Canvas

#: Positions to a cell: the smallest tile that `tl.dot` takes.
_GRAIN = 16
_SIDE, _MARGIN = 34, 46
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
    canvas, cells = Canvas(f"the scores that {launch.kernel} visits"), -(-n // _GRAIN)
    canvas.text(_MARGIN, 9, "keys →", style="soft small")
    canvas.text(0, _MARGIN - 14, "query", style="soft small")
    for cell in range(cells):
        place = _MARGIN + cell * _SIDE
        canvas.text(place + 2, _MARGIN - 14, str(cell * _GRAIN), style="soft small")
        canvas.text(_MARGIN - 14, place + 8, str(cell * _GRAIN), anchor="end", style="soft small")
    for down, across in product(range(cells), repeat=2):
        program = visited.get((down, across))
        canvas.cell(
            _MARGIN + across * _SIDE, _MARGIN + down * _SIDE, _SIDE, _SIDE, "" if program is None else str(program),
            colour=program, faint=program is None,
            tip="skipped" if program is None else f"program {launch.program_name(program)}",
        )  # fmt: skip
    return markup.figure(
        f"`{launch.kernel}` visits {len(visited) / cells**2:.0%} of the scores", canvas.svg()
    )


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
