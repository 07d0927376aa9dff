"""Record generated kernels on a GPU with stock Triton, and replay them anywhere in the runtime."""

import multiprocessing
from pathlib import Path

import torch
import typer

from tests.fuzz import running

app = typer.Typer(help=__doc__)


def _map(function, jobs, **options):
    torch.set_num_threads(1)
    with multiprocessing.get_context("fork").Pool(**options) as pool:
        return [result for result in pool.imap(function, jobs) if result]


@app.command()
def record(to: Path, first: int = 0, count: int = 2500):
    """Run kernels on this GPU, and keep what they stored."""
    batches = [range(start, start + 25) for start in range(first, first + count, 25)]
    results = [result for batch in _map(running.on_gpu, batches, maxtasksperchild=1) for result in batch]
    running.save(to, results)
    print(f"{len(results)} kernels ran on {torch.cuda.get_device_name()}.")


@app.command()
def replay(file: Path):
    """List where the runtime disagrees with a record."""
    differences = sorted(_map(running.in_runtime, results := running.load(file)))
    print(*differences, f"{len(differences)} of {len(results)} kernels disagree.", sep="\n")
    raise typer.Exit(bool(differences))


@app.command()
def sample(file: Path, count: int = 150):
    """Keep, for the tests, the kernels of a record that cover the most operations."""
    results, chosen, covered = running.load(file), [], set()

    def news(result):
        return {output["label"] for output in result[0]["outputs"]} - covered

    for _ in range(count):
        chosen.append(max(results, key=lambda result: (len(news(result)), -len(result[1]))))
        covered |= news(chosen[-1])
    running.save(running.SAMPLE, chosen)
    print(f"They cover {len(covered)} operations, and leave {len(set().union(*map(news, results)))}.")


if __name__ == "__main__":
    app()
