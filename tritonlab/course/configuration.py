"""Wires tritonlab into nbgrader, so that its commands, the formgrader and ours all do the same."""

import functools
import os
import sqlite3
import sys
import warnings
from pathlib import Path
from types import TracebackType
from typing import Any

from nbgrader.converters import BaseConverter
from sqlalchemy import Engine, event
from traitlets.config import Config

from tritonlab.course.nbgrader_mends import mend_time_parsing
from tritonlab.course.reports.formgrader_api import mend_formgrader
from tritonlab.course.settings import site_config
from tritonlab.files import write_whole
from tritonlab.layout import CourseError

_STOCK = "nbgrader.preprocessors."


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


def configure(c: Config, root: Path) -> None:
    # nbgrader runs `alembic` from PATH, which fails in an environment that is not activated.
    scripts, path = str(Path(sys.executable).parent), os.environ.get("PATH", "")
    if scripts not in path.split(os.pathsep):
        os.environ["PATH"] = os.pathsep.join([scripts, path])

    # nbgrader provokes this from SQLAlchemy whenever it adds a submission, which it then saves correctly.
    warnings.filterwarnings("ignore", "Object of type .* not in session", module="nbgrader")

    site = site_config()
    mend_time_parsing(site, c)
    mend_formgrader(root)
    _print_refusals_plainly()
    BaseConverter.write_single_notebook = _write_notebook

    def default(section: str, **values: Any) -> None:
        """This file is read last, and would otherwise undo a hub's or a user's own settings."""
        c[section].update({name: value for name, value in values.items() if name not in site[section]})

    # The course's layout is not a matter of settings.
    c.CourseDirectory.root = str(root)
    c.CourseDirectory.source_directory, c.CourseDirectory.release_directory = "source", "release"
    c.CourseDirectory.directory_structure = "{nbgrader_step}/{student_id}/{assignment_id}"
    default("CourseDirectory", course_id=site.Exchange.get("course_id", "tritonlab"))
    default("Exchange", root=str(root / "exchange"), cache=str(root / "exchange" / "cache"))
    default(
        "ExchangeFactory",
        list="tritonlab.course.exchange.ExchangeList",
        release_assignment="tritonlab.course.exchange.ExchangeReleaseAssignment",
        fetch_assignment="tritonlab.course.exchange.ExchangeFetchAssignment",
        collect="tritonlab.course.exchange.ExchangeCollect",
        release_feedback="tritonlab.course.exchange.ExchangeReleaseFeedback",
    )
    # Students submit the copies that `tritonlab lab` gave them.
    if (root / "work" / "nbgrader_config.py").is_file():
        default("Exchange", assignment_dir=str(root / "work"))
    default("ExportApp", plugin_class="tritonlab.course.reports.export.GradeTable")
    # A page that is already there may be from before a manual grade.
    default("GenerateFeedback", force=True)
    # Validate runs whole lessons, and a first check has kernels to compile.
    default("Execute", timeout=300)

    c.GenerateAssignment.preprocessors = [
        "tritonlab.course.publish.stray_files.DropFromRelease",
        _STOCK + "LockCells",
        "tritonlab.course.publish.editions.ClearSolutions",
        _STOCK + "ClearOutput",
        _STOCK + "CheckCellMetadata",
        "tritonlab.course.publish.editions.CheckMarkers",
        _STOCK + "ComputeChecksums",
        "tritonlab.course.publish.saved_cells.SaveCells",
        _STOCK + "ClearHiddenTests",
        _STOCK + "ClearMarkScheme",
        _STOCK + "ComputeChecksums",
        _STOCK + "CheckCellMetadata",
    ]
    c.Autograde.exporter_class = "tritonlab.course.marking.autograde.Rebuild"
    c.Autograde.autograde_preprocessors = [
        "tritonlab.course.marking.autograde.Judge",
        _STOCK + "CheckCellMetadata",
    ]
    c.GenerateFeedback.exporter_class = "tritonlab.course.reports.feedback.FeedbackPage"
    c.GenerateFeedback.preprocessors = ["tritonlab.course.publish.stray_files.DropFromFeedback"]
