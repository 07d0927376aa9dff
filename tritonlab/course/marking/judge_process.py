"""The process that runs the test cells, for one submission after another. It never runs student code.

Importing this module does not load torch, so the process that writes the gradebook stays small.
"""

import contextlib
import os
import select
import socket
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from tritonlab.checking.worker_server import WorkerServer
from tritonlab.course.marking import sandbox_policy
from tritonlab.course.marking.results import Result, Task
from tritonlab.layout import Course, CourseError
from tritonlab.sandbox import protocol
from tritonlab.sandbox.child import ChildError, Process
from tritonlab.sandbox.environment import child_settings

_ATTEMPTS = 2


@dataclass(frozen=True)
class _RunTests(protocol.Request[Result]):
    task: Task

    def serve(self, state: WorkerServer) -> Result:
        from tritonlab.course.marking.sitting import run_tests

        return run_tests(self.task, state)


class JudgeProcess(contextlib.AbstractContextManager):
    """Started on first use, and again if it dies or the course changes."""

    def __init__(self, gpu: str | None = None, *, account: str = "") -> None:
        """`gpu` is the only one that it sees. With `account`, workers run as that user, in place of a sandbox."""
        self._account = account
        self._settings = {} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu}
        self._process: Process | None = None
        self._serves: tuple[str, str, bool] | None = None
        self._closed = False

    def _process_for(self, task: Task) -> Process:
        serves = (task.paper.root, task.paper.version, task.may_lack_sandbox)
        if (process := self._process) is None or self._serves != serves:
            self._stop()
            arguments = [task.paper.root, self._account, *["--anyway"] * task.may_lack_sandbox]
            process = Process(__name__, arguments, {**os.environ, **child_settings(), **self._settings})
            self._process, self._serves = process, serves
        return process

    def judge(self, task: Task) -> Result:
        """Leaves the result in its file too. A fault of the judge's own is "not graded"."""
        for _ in range(_ATTEMPTS):
            if self._closed:
                break
            try:
                result = self._process_for(task).ask(_RunTests(task))
                break
            except ChildError as error:
                last_words = str(error)
                self._stop()
        else:
            return Result.not_graded(task, f"The judge's process died twice. {last_words}".strip())
        if self._closed:
            return Result.not_graded(task, "Grading was stopped.")
        # Whoever asked gets the result anyway, and says so if it cannot be kept.
        with contextlib.suppress(OSError):
            if not task.is_trial:
                result.save(task.result_file)
        return result

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.close()

    def __exit__(self, *exception: object) -> None:
        self._closed = True
        self._stop()


def _end_with(parent: socket.socket) -> None:
    """Even in the middle of a task, if whoever asked is killed. The workers' server then follows."""
    poll = select.poll()
    poll.register(parent, select.POLLHUP)
    poll.poll()
    os._exit(0)


def main(parent: socket.socket, root: str, account: str, *anyway: str) -> None:
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    try:
        course = Course.at(Path(root))
        # The server starts first, so that it and the judge import torch at the same time.
        if account:
            server = WorkerServer(courses=[course.root], account=account, grades=True)
        else:
            sandbox_policy.for_grading(course, may_lack_sandbox=bool(anyway))
            server = sandbox_policy.start_server(course)
        protocol.serve(parent, server)
    except CourseError as error:
        sys.exit(str(error))
