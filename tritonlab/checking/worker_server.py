"""The fork server whose workers run answers. Importing this module does not load torch."""

from collections.abc import Iterable
from pathlib import Path

from tritonlab.sandbox.fork_server import ForkServer


class WorkerServer(ForkServer):
    def __init__(
        self,
        *,
        sandboxed: bool = False,
        courses: Iterable[Path] = (),
        account: str = "",
        grades: bool = False,
    ) -> None:
        """Unless it `grades`, an answer may import `kernels_ref._validate*`, as a reference's file does."""
        super().__init__("tritonlab.checking.worker", sandboxed=sandboxed, courses=courses, account=account)
        self.grades = grades
