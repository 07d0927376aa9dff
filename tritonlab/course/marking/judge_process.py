"""The process that runs the test cells, for one submission after another. It never runs student code.

Importing this module does not load torch, so the process that writes the gradebook stays small.
"""

import contextlib
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from dataclasses import asdict
from pathlib import Path
from typing import IO, Self

import tritonlab
from tritonlab.course.marking import sandbox_policy
from tritonlab.course.marking.results import Result, Task
from tritonlab.layout import Course, CourseError

_ATTEMPTS = 2


class JudgeProcess:
    """Started on first use, and again if it dies or the course changes. `gpu` is the only one that it sees."""

    def __init__(self, gpu: str | None = None) -> None:
        self.gpu = gpu
        self._process: subprocess.Popen[str] | None = None
        self._serves: tuple[str, str, bool] | None = None
        self._closed = False
        self._log: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115

    def _start(self, task: Task) -> subprocess.Popen[str]:
        search_path = [os.environ.get("PYTHONPATH"), str(Path(tritonlab.__file__).parents[1])]
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            **({} if self.gpu is None else {"CUDA_VISIBLE_DEVICES": self.gpu}),
        }
        # -P, so that no file in the current folder can shadow a module that the judge imports.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, task.paper.root, *["--anyway"] * task.may_lack_sandbox],
            env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, text=True,
            start_new_session=True,
        )  # fmt: skip

    def judge(self, task: Task) -> Result:
        """Leaves the result in its file too. A fault of the judge's own is "not graded"."""
        for _ in range(_ATTEMPTS):
            if self._closed:
                break
            if self._serves != (serves := (task.paper.root, task.paper.version, task.may_lack_sandbox)):
                self._stop()
                self._process, self._serves = self._start(task), serves
            process = self._process
            assert process is not None and process.stdin is not None and process.stdout is not None
            with contextlib.suppress(OSError, ValueError):
                print(json.dumps(asdict(task)), file=process.stdin, flush=True)
                result = Result.from_json(json.loads(process.stdout.readline()))
                break
            self._stop()
        else:
            self._log.seek(0)
            said = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            return Result.not_graded(task, f"The judge's process died twice. {said}".strip())
        if self._closed:
            return Result.not_graded(task, "Grading was stopped.")
        # Whoever asked gets the result anyway, and says so if it cannot be kept.
        with contextlib.suppress(OSError):
            if not task.is_trial:
                result.save(task.result_file)
        return result

    def _stop(self) -> None:
        process, self._process, self._serves = self._process, None, None
        if process is not None:
            process.kill()
            process.wait()

    def close(self) -> None:
        self._closed = True
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _serve(course: Course, may_lack_sandbox: bool) -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            requests.put(line)
        os._exit(0)  # Whoever asked is gone, perhaps killed. The workers' server follows in the same way.

    threading.Thread(target=listen, daemon=True).start()
    sandbox_policy.for_grading(course, may_lack_sandbox=may_lack_sandbox)
    # The server starts first, so that it and the judge import torch at the same time.
    server = sandbox_policy.start_server(course)
    from tritonlab.course.grading import run_tests

    while True:
        result = run_tests(Task.from_json(json.loads(requests.get())), server)
        print(json.dumps(asdict(result)), file=replies, flush=True)


if __name__ == "__main__":
    try:
        _serve(Course.at(Path(sys.argv[1])), may_lack_sandbox=bool(sys.argv[2:]))
    except CourseError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
