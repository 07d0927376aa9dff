"""What each right test answer spends of its budget when graded: `python -m scripts.answer_times [PROCESSES]`."""

import functools
import multiprocessing
import sys

from tests.answers import ROOT, all_variants, solution
from tritonlab.answers.answer_file import Answer
from tritonlab.checking import remote
from tritonlab.checking.judge import judge
from tritonlab.checking.worker_server import WorkerServer
from tritonlab.course.marking.hidden import load_hidden
from tritonlab.exercises import find_exercise
from tritonlab.layout import Course

server = functools.cache(WorkerServer)


def spent(job: tuple[str, int]) -> str:
    name, index = job
    exercise, variant = find_exercise(name), all_variants()[name][index]
    function = remote.RemoteFunction(
        server(), Answer([variant.apply(solution(name))], False, {}), exercise, 80
    )
    report = judge(exercise, function, hidden=load_hidden(Course(ROOT), exercise, seed=1), target=80)
    function.close()
    kind = "kernel" if exercise.is_kernel else "python"
    cpu, idle = function.budget.cpu, function.budget.idle
    return f"{cpu:6.1f} s CPU {idle:4.1f} s waiting  {report.status} {kind} {name}: {variant.name}"


if __name__ == "__main__":
    jobs = [
        (name, i)
        for name, listed in all_variants().items()
        for i, one in enumerate(listed)
        if one.kind is None
    ]
    with multiprocessing.get_context("spawn").Pool(int(sys.argv[1]) if sys.argv[1:] else 1) as pool:
        for line in pool.imap_unordered(spent, jobs[::-1]):
            print(line, flush=True)
