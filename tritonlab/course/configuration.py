"""Wires tritonlab into nbgrader, so that its commands, the formgrader and ours all do the same."""

import sys
from pathlib import Path
from typing import Any

from traitlets.config import Config

from tritonlab.course.settings import site_config

_STOCK = "nbgrader.preprocessors."


def configure(c: Config, root: Path) -> None:
    site = site_config()
    # A judge and `tritonlab check` want only a setting or two, and nbgrader takes a second to import.
    if "nbgrader" in sys.modules:
        from tritonlab.course.nbgrader_mends import mend_nbgrader
        from tritonlab.course.reports.formgrader_api import mend_formgrader

        mend_nbgrader(site, c)
        mend_formgrader(root)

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
    c.Autograde.autograde_preprocessors = ["tritonlab.course.marking.autograde.Judge"]
    c.GenerateFeedback.exporter_class = "tritonlab.course.reports.feedback.FeedbackPage"
    c.GenerateFeedback.preprocessors = ["tritonlab.course.publish.stray_files.DropFromFeedback"]
