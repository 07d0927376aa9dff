"""Mends what nbgrader has no setting or plugin for. `reports/formgrader_api.py` does so for the formgrader."""

import contextlib
import functools
import os
import re
import sqlite3
import sys
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from types import TracebackType
from typing import Any

from nbgrader import utils
from nbgrader.converters import BaseConverter
from sqlalchemy import Engine, event
from traitlets.config import Config

from tritonlab.course.digests import TIMESTAMP_FILE
from tritonlab.course.records.policy import TimePolicy
from tritonlab.course.records.timestamps import UnclearTimeError, read_time
from tritonlab.files import write_whole
from tritonlab.layout import CourseError


@event.listens_for(Engine, "connect")
def _wait_for_locks(connection: Any, record: Any) -> None:
    """By default SQLite gives up after five seconds, and nbgrader then drops the rest of the class."""
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA busy_timeout = 120000")


def _write_notebook(converter: BaseConverter, output: str, resources: Any) -> None:
    """In place of nbgrader's own, which a full disk or a kill leaves with half a notebook or feedback page."""
    names = resources["nbgrader"]
    folder = converter.writer.build_directory = converter._format_dest(names["assignment"], names["student"])
    write_whole(Path(folder, resources["unique_key"] + resources["output_extension"]), output)


@contextlib.contextmanager
def _setenv(**values: str) -> Iterator[None]:
    """In place of nbgrader's own. After one failure, that tells every later kernel that it is being graded."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


@functools.cache
def _print_refusals_plainly() -> None:
    """nbgrader's commands would show one of ours, such as that of an unclear due date, as a traceback."""
    stock = sys.excepthook

    def excepthook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, CourseError):
            print(f"tritonlab: {error}", file=sys.stderr)
        else:
            stock(kind, error, trace)

    sys.excepthook = excepthook


def _read_times_as_we_do(site: Config, course: Config) -> None:
    """nbgrader's `parse_utc` takes -0500 for 500 seconds, PST for UTC and 10-30-00 for 10:00."""

    def parse_utc(time: datetime | str | None) -> datetime | None:
        if not isinstance(time, str):
            return time.astimezone(UTC).replace(tzinfo=None) if time and time.tzinfo else time
        # nbgrader's conventions: no zone is UTC, and a bare date is its first minute.
        text = f"{time} 00:00" if re.fullmatch(r"\d{4}-\d\d-\d\d", time) else time
        # Only now, since the course's file goes on after calling `configure`.
        config = Config({name: {**site[name], **course[name]} for name in ("Tritonlab", "Exchange")})
        return read_time(text, UTC, TimePolicy.of(config).local_zones)

    def parse_file(text: str) -> datetime | None:
        try:
            return parse_utc(text)
        except UnclearTimeError as error:
            raise UnclearTimeError(f"Correct the submission's {TIMESTAMP_FILE}. {error}") from None

    def parse_for_display(text: str) -> datetime | None:
        """One unclear file must not take down the formgrader's list of submissions."""
        try:
            return parse_utc(text)
        except UnclearTimeError:
            return None

    special = {"nbgrader.coursedir": parse_file, "nbgrader.apps.api": parse_for_display}
    for name, module in list(sys.modules.items()):
        if name.startswith("nbgrader.") and "parse_utc" in vars(module):
            vars(module)["parse_utc"] = special.get(name, parse_utc)


def mend_nbgrader(site: Config, course: Config) -> None:
    # nbgrader runs `alembic` from PATH, which fails in an environment that is not activated.
    scripts, path = str(Path(sys.executable).parent), os.environ.get("PATH", "")
    if scripts not in path.split(os.pathsep):
        os.environ["PATH"] = os.pathsep.join([scripts, path])

    # nbgrader provokes this from SQLAlchemy whenever it adds a submission, which it then saves correctly.
    warnings.filterwarnings("ignore", "Object of type .* not in session", module="nbgrader")

    _read_times_as_we_do(site, course)
    _print_refusals_plainly()
    BaseConverter.write_single_notebook = _write_notebook
    utils.setenv = _setenv
