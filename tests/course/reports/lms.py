"""Downloads from Canvas and Moodle, and what each would do with an upload, restated from their source."""

import csv
import io
import re
import zipfile
from pathlib import Path

from tests.course.classroom import LESSON, download

STUDENTS = [f"student-{number}" for number in range(1, 6)]
NAMES = dict(
    zip(STUDENTS, ("Test Alpha", "Test Béta", "Test Gamma", "Test Delta", "Test Epsilon"), strict=True)
)
ROSTER = "id,name,email,lms_user_id\n" + "".join(
    f"{student},{name},{student}@example.org,10{student[-1]}\n" for student, name in NAMES.items()
)
SENT = "Friday, 9 January 2026, 11:00 AM"


def work_of(course, number):
    return (course.submitted / f"student-{number}" / LESSON / "a.ipynb").read_bytes()


def worksheet(name="sheet.csv", *, first=11, changes=None, **columns):
    """`changes` are by the student's number. `columns` are everybody's, and None takes one away."""
    rows = []
    for number, (student, full_name) in enumerate(NAMES.items(), 1):
        row = {
            "Identifier": f"Participant {first + number - 1}", "Full name": full_name,
            "Email address": f"{student}@example.org",
            "Status": "Submitted for grading" if number < 5 else "No submission", "Grade": "",
            "Maximum Grade": "5.00", "Grade can be changed": "Yes",
            "Last modified (submission)": SENT if number < 5 else "-", "Online text": "",
            "Last modified (grade)": "-", "Feedback comments": "",
        }  # fmt: skip
        row |= {title.replace("_", " "): cell for title, cell in columns.items()} | (changes or {}).get(
            number, {}
        )
        rows.append({title: cell for title, cell in row.items() if cell is not None})
    with open(name, "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def from_moodle(course, run, options="--worksheet sheet.csv", **sheet):
    worksheet(**sheet)
    folders = {n: f"{NAMES[f'student-{n}']}_1{n}_assignsubmission_file" for n in range(1, 5)}
    download({f"{folder}/a.ipynb": work_of(course, number) for number, folder in folders.items()})
    return run(f"collect 01 class.zip {options}")


def from_canvas(course, run):
    download({f"someone_10{n}_500{n}_a.ipynb": work_of(course, n) for n in range(1, 5)})
    return run("collect 01 class.zip")


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def canvas_delivers(path, uploads, groups=()):
    """Each user's files, by `infer_comment_context_from_filename`. `uploads` has each user's latest."""
    delivered = {}
    for name, content in members(path).items():
        words = [word for word in Path(name).name.split("_") if word != "LATE"]
        user, upload = words[1:3] if words[0] == "anon" else [word for word in words if word.isdecimal()][:2]
        assert upload in uploads[user] and not words[-1].startswith("link"), f"Canvas would ignore {name}"
        for reader in next((group for group in groups if user in group), [user]):
            delivered.setdefault(reader, []).append(content)
    return delivered


def moodle_delivers(path, numbers):
    """Each user's files, by `is_valid_filename_for_import`. `numbers` has the users of each participant or group."""
    delivered = {}
    for name, content in members(path).items():
        _, number, kind, plugin, file = name.split("_", 4)
        assert (
            name[0] not in ".~" and (kind, plugin) == ("assignsubmission", "file") and file.endswith(".html")
        )
        for reader in numbers[number]:
            delivered.setdefault(reader, []).append(content.decode())
    return delivered


def moodle_takes(path, most=5):
    """Each participant's new grade and comment, by `assignfeedback_offline_grade_importer`."""
    text = Path(path).read_text(encoding="utf-8-sig")
    assert '\\"' not in text, "PHP's fgetcsv takes that for a quote within the cell"
    header, *rows = csv.reader(io.StringIO(text))
    assert {"Identifier", "Grade", "Last modified (grade)"} <= set(header)
    taken = {}
    for row in (dict(zip(header, cells, strict=True)) for cells in rows):
        assert re.fullmatch(r"\d+\.\d+", row["Grade"]) and float(row["Grade"]) <= most, "Moodle would skip it"
        assert row["Feedback comments"], "Moodle would erase the comment that it has"
        taken[int(row["Identifier"][len("Participant ") :])] = float(row["Grade"]), row["Feedback comments"]
    return taken
