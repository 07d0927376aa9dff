"""Verdicts as Gradescope's `results.json`. Students see the visible cases at once, and the scores when published."""

import json
from typing import Any

from tritonlab.course.marking.results import Paper, Verdict
from tritonlab.course.records.intake import Intake
from tritonlab.course.records.marks import cell_title, points_text

SETTINGS = "In the assignment's settings, choose 4 CPUs with 6 GB of memory, and a timeout of 40 minutes."
_NOT_GRADED = (
    "NOT GRADED: {names}. The autograder could not finish, so this has no score yet, whatever total is shown. "
    "Submit again. If this message comes back, tell your instructor, who can read the cause."
)
_NO_FAULT = "No fault so far. Larger and hidden cases count too."


def finding(verdict: Verdict, part: str = "text") -> str:
    return "\n\n".join(filter(None, (report[part] for report in verdict.reports)))


def _entries(title: str, points: float, verdict: Verdict | None) -> list[dict[str, Any]]:
    if verdict is None or verdict.share is None:
        return [{"name": f"{title}: not graded", "status": "failed", "visibility": "visible"}]
    fault = finding(verdict, "before_hidden")
    return [
        {
            "name": f"{title}: first checks",
            "status": "failed" if fault else "passed",
            "output": fault or _NO_FAULT,
            "visibility": "visible",
        },
        {
            "name": title,
            "score": verdict.score(points),
            "max_score": points,
            "output": finding(verdict),
            "visibility": "after_published",
        },
    ]


def _results(paper: Paper, intake: Intake, verdicts: dict[str, Verdict]) -> dict[str, Any]:
    if intake.problem:
        return {"score": 0, "output": f"NOT GRADED. {intake.problem} Submit {paper.lesson}.ipynb."}
    ungraded = [
        cell_title(name) for name in paper.tests if name not in verdicts or verdicts[name].share is None
    ]
    by_hand = paper.written_points
    lines = [
        _NOT_GRADED.format(names=", ".join(ungraded)) * bool(ungraded),
        *intake.notes,
        "Your scores, with the hidden cases, appear when the grades are published.",
        f"The written part, worth {points_text(by_hand)}, is marked by hand." * bool(by_hand),
    ]
    return {
        "output": "\n".join(filter(None, lines)),
        "tests": [
            entry
            for name in paper.tests
            for entry in _entries(cell_title(name), paper.points[name], verdicts.get(name))
        ],
    }


def as_json(paper: Paper, intake: Intake, verdicts: dict[str, Verdict]) -> bytes:
    # By default Gradescope would read `output` as HTML.
    as_text = dict.fromkeys(("output_format", "test_output_format", "test_name_format"), "text")
    results = _results(paper, intake, verdicts) | as_text | {"stdout_visibility": "hidden"}
    return json.dumps(results, indent=1, ensure_ascii=False).encode(errors="replace")
