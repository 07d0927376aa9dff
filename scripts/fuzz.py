"""Record generated kernels on a GPU with stock Triton, and replay them anywhere in the runtime."""

import json
import multiprocessing
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import typer

from tests.fuzz import running

#: Kernels for one process, since a fault on the GPU ends it, and the seconds to wait for the next result.
_BATCH, _PATIENCE = 46, 90
#: What Triton's versions do differently: a small integer's negative `other`, its running product, and a comparison
#: with a constant that may not fit.
_BY_VERSION = r'int(8|16)_ptr[^"]*other=-|cumprod u?int(8|16)|v\d+ [<>=!]+ (-1|\d{3,})"'

app = typer.Typer(help=__doc__)


def _map(function: Callable[[Any], Any], jobs: Sequence[Any], **options: Any) -> Iterator[Any]:
    torch.set_num_threads(1)
    with multiprocessing.get_context("fork").Pool(**options) as pool:
        results = pool.imap_unordered(function, jobs)
        try:
            yield from filter(None, (results.next(_PATIENCE) for _ in jobs))
        except multiprocessing.TimeoutError:
            raise SystemExit("A process has died or hangs.") from None


@app.command()
def record(to: Path, first: int = 0, count: int = 2500) -> None:
    """Run kernels on this GPU, and keep what they stored."""
    seeds, results = range(first, first + count), []
    batches = [seeds[start : start + _BATCH] for start in range(0, count, _BATCH)]
    try:
        for batch in _map(running.on_gpu, batches, maxtasksperchild=1):
            results += batch
    finally:
        running.save(to, results)
    print(f"{len(results)} kernels ran on {torch.cuda.get_device_name()}.")


@app.command()
def replay(file: Path) -> None:
    """List where the runtime disagrees with a record."""
    differences = sorted(_map(running.in_runtime, results := running.load(file)))
    print(*differences, f"{len(differences)} of {len(results)} kernels disagree.", sep="\n")
    raise typer.Exit(bool(differences))


@app.command()
def sample(file: Path, count: int = 100) -> None:
    """Keep, for the tests, the kernels of a record that cover the most operations."""
    results = [one for one in running.load(file) if not re.search(_BY_VERSION, json.dumps(one[0]["outputs"]))]
    chosen, covered = [], set[str]()

    def news(result: tuple[dict[str, Any], bytes]) -> set[str]:
        return {output["label"] for output in result[0]["outputs"]} - covered

    for _ in range(count):
        chosen.append(max(results, key=lambda result: len(news(result)) - len(result[1]) / 30_000))
        covered |= news(chosen[-1])
    running.save(running.SAMPLE, chosen)
    print(f"They cover {len(covered)} operations, and leave {len(set().union(*map(news, results)))}.")


if __name__ == "__main__":
    app()
