"""Pools of judges: on this machine's cores, or on a Dask cluster."""

import os
import queue
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tritonlab.course.marking import allowance
from tritonlab.course.marking.judge_process import JudgeProcess
from tritonlab.course.marking.results import Result, Task
from tritonlab.layout import CourseError

#: About what a judge and its worker take, of the host's memory and of a GPU's, with torch loaded in each.
_BYTES_A_JUDGE = 3 << 29
#: Set aside, so that one answer can go to its limits on memory and files while the others run.
_SPARE_BYTES = 4 << 30
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Pool:
    submit: Callable[[Task], "Future[Result]"]
    #: How many submissions can be judged at once, just now.
    capacity: Callable[[], int]


def visible_gpus() -> dict[str, int]:
    """Each GPU's id and bytes of memory, without loading CUDA."""
    query = ["nvidia-smi", "--query-gpu=index,uuid,memory.total", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, check=True, timeout=20).stdout
        cards = [
            (index, uuid, int(mib) << 20)
            for index, uuid, mib in (r.split(", ") for r in listing.splitlines())
        ]
    except (OSError, subprocess.SubprocessError, ValueError):
        return {}
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return {uuid: memory for _, uuid, memory in cards}
    smallest = min((memory for *_, memory in cards), default=0)
    return {name: smallest for name in map(str.strip, chosen.split(",")) if name not in ("", "-1")}


def seats(workers: int | None = None) -> list[str | None]:
    """The GPU of each judge to start: a judge a core, as far as memory goes, and at least one a GPU."""
    gpus = visible_gpus()
    if workers is None:
        memories = [allowance.memory() - _SPARE_BYTES, *([len(gpus) * min(gpus.values())] if gpus else [])]
        workers = max(1, len(gpus), min(allowance.cores(), min(memories) // _BYTES_A_JUDGE))
    names: list[str | None] = [*gpus] or [None]
    return [names[seat % len(names)] for seat in range(workers)]


@contextmanager
def local_pool(workers: int | None = None) -> Iterator[Pool]:
    gpus = seats(workers)
    # Last in, first out: one that has loaded torch is used again before another starts.
    idle: queue.LifoQueue[JudgeProcess] = queue.LifoQueue()

    def judge(task: Task) -> Result:
        process = idle.get()
        try:
            return process.judge(task)
        finally:
            idle.put(process)

    with ExitStack() as stack:
        threads = ThreadPoolExecutor(len(gpus))
        stack.callback(threads.shutdown, cancel_futures=True)
        for gpu in reversed(gpus):
            idle.put(stack.enter_context(JudgeProcess(gpu)))
        yield Pool(lambda task: threads.submit(judge, task), lambda: len(gpus))


_this_thread = threading.local()


def _judge_on_cluster(task: Task) -> Result:
    if not hasattr(_this_thread, "process"):
        _this_thread.process = JudgeProcess()
    return _this_thread.process.judge(task)


@contextmanager
def cluster_pool(address: str, wait: float) -> Iterator[Pool]:
    """Each thread of each Dask worker keeps a judge. The scheduler gives a lost worker's tasks to the others."""
    try:
        from distributed import Client
    except ImportError:
        raise CourseError("--scheduler needs Dask. Run `pip install distributed`.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CourseError(f"No Dask scheduler answers at {address}: {error}") from None
    last_seen = time.monotonic()

    def capacity() -> int:
        nonlocal last_seen
        if threads := sum(client.nthreads().values()):
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > wait:
            raise CourseError(
                f"The Dask scheduler at {address} has had no worker for {wait:g} seconds. Start one and run this "
                "again: what has been graded is kept. For jobs that are still in a queue, pass --wait SECONDS."
            )
        return max(1, threads)

    with client:
        executor = client.get_executor(pure=False)
        yield Pool(lambda task: executor.submit(_judge_on_cluster, task), capacity)
