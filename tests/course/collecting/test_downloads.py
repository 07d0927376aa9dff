import stat
import struct
import zipfile
from datetime import datetime
from pathlib import Path

import pytest
from nbgrader.auth import Authenticator
from nbgrader.exchange.default import ExchangeReleaseAssignment, ExchangeSubmit

from tests.course.classroom import (
    CANVAS_ROSTER,
    LESSON,
    MOODLE_ROSTER,
    download,
    enrol,
    exported,
    files_of,
    give_scores,
    set_options,
    zipped,
)
from tritonlab.course.converters import course_directory
from tritonlab.course.records.timestamps import read_timestamp


@pytest.fixture
def canvas(run):
    enrol(run, CANVAS_ROSTER)


def claiming_sizes(data, size):
    """The same zip, with an index that gives every file this size."""
    head, *entries = data.split(b"PK\x01\x02")
    return b"PK\x01\x02".join([head, *(e[:20] + struct.pack("<I", size) + e[24:] for e in entries)])


def test_canvas_files_go_by_id_under_their_own_names(course, run, canvas):
    download(
        {
            "alphatest_101_5001_lesson (1).ipynb": "one",
            "alphatest_101_5002_my_2_3_helper.py": "helper",
            "twintest_LATE_104_5003_lesson-1.ipynb": "four",
            "twintest_103_text.html": "an apology",
            "strangertest_555_5004_lesson.ipynb": "five",
            "notes.txt": "",
            "__MACOSX/._alphatest_101_5001_lesson (1).ipynb": "",
        }
    )
    before = Path("class.zip").read_bytes()
    said = run("collect 01 class.zip", 1)
    assert files_of(course, "student-1") == {"lesson (1).ipynb": "one", "my_2_3_helper.py": "helper"}
    assert files_of(course, "student-4") == {"lesson-1.ipynb": "four"}
    assert Path("class.zip").read_bytes() == before
    for line in (
        "student-3: collected; handed in no notebook",
        "Not collected: strangertest_555_5004_lesson.ipynb: nobody on the roster",
        "Not collected: notes.txt: its name",
        "Nothing from: student-2.",
        "Files not collected: 2.",
        f"student-4: Canvas marks {LESSON} LATE",
    ):
        assert line in said
    assert "LATE" in run("export")
    run("received 01 student-4 2026-01-11 18:00 UTC")
    assert "LATE" not in run("collect 01 class.zip --match 555=student-2", 1)
    assert files_of(course, "student-2") == {"lesson.ipynb": "five"}
    assert read_timestamp(course.submitted / "student-4" / LESSON) == datetime(2026, 1, 11, 18)


def test_neither_a_wrapping_folder_nor_a_students_file_name_changes_the_sender(course, run, canvas):
    posing = "student-4_attempt_2020-01-01-10-30-00_a.ipynb"
    download(
        {f"CS_103_2026_all/alphatest_101_1_{posing}": "one", "CS_103_2026_all/betatest_102_2_a.ipynb": "two"}
    )
    assert "Nothing from: student-3, student-4." in run("collect 01 class.zip")
    assert files_of(course, "student-1") == {posing: "one"}


def test_folders_and_files_named_by_id_are_collected(course, run, canvas):
    download({f"all/student-1/{LESSON}/student-3.ipynb": "one", "all/student-2.ipynb": "two"})
    run("collect 01 class.zip")
    assert files_of(course, "student-1") == {"student-3.ipynb": "one"}
    assert files_of(course, "student-2") == {"student-2.ipynb": "two"}


@pytest.mark.parametrize("joint", ["_/", "/", "_"])
def test_moodle_files_go_by_name_unless_two_students_share_it(course, run, joint):
    enrol(run, MOODLE_ROSTER)
    senders = {"Test Béta_12": "two", "Test Twin_13": "three", "Test Twin_14": "four"}
    download({f"Course/{who}_assignsubmission_file{joint}a.ipynb": text for who, text in senders.items()})
    assert run("collect 01 class.zip", 1).count("003 and 004 share the name") == 2
    assert [files_of(course, student) for student in ("002", "003", "004")] == [{"a.ipynb": "two"}, {}, {}]


def test_a_namesake_who_is_not_on_the_roster_takes_nobodys_place(course, run):
    enrol(run, MOODLE_ROSTER)
    download({f"Test Alpha_{number}_assignsubmission_file/a.ipynb": "" for number in (11, 19)})
    assert "more than one sender could be 001" in run("collect 01 class.zip", 1)
    assert "Both 11 and 19" in run("collect 01 class.zip --match 11=001 --match 19=001", 2)
    assert list(course.submitted.iterdir()) == []


def test_moodles_worksheet_gives_identities_and_times(course, run):
    enrol(run, MOODLE_ROSTER)
    download({"Test Twin_13_assignsubmission_file/a.ipynb": "four"})
    Path("sheet.csv").write_text(
        'Identifier,"Full name","Email address",Status,"Last modified (submission)"\n'
        '"Participant 13","Test Twin",four@example.org,Submitted,"Thursday, 15 January 2026, 11:59 PM"\n'
        '"Participant 14","Test Twin",three@example.org,"No submission",-\n'
    )
    assert "no time zone" in run("collect 01 class.zip --worksheet sheet.csv", 2)
    set_options(course, "Tritonlab.timezone = 'Europe/Paris'")
    run("collect 01 class.zip --worksheet sheet.csv")
    assert files_of(course, "004") == {"a.ipynb": "four", "timestamp.txt": "2026-01-15 22:59:00.000000 UTC"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp437", "cp1252"])
def test_names_in_an_unstated_encoding_still_match(course, run, encoding):
    enrol(run, MOODLE_ROSTER)
    name = "Béta".encode(encoding)
    data = zipped({f"Test {'X' * len(name)}_12_assignsubmission_file/a.ipynb": "two"})
    Path("class.zip").write_bytes(data.replace(b"X" * len(name), name))
    run("collect 01 class.zip")
    assert files_of(course, "002") == {"a.ipynb": "two"}


def test_a_resubmission_loses_nothing_and_an_old_download_does_not_undo_it(course, run, canvas):
    download({"alphatest_101_5001_a.ipynb": "first"}, "old.zip")
    download({"alphatest_101_5009_a-1.ipynb": "second"}, "new.zip")
    run("collect 01 old.zip")
    give_scores(course, "student-1", 1, written=2)
    (course.submitted / "student-1" / LESSON / "a.ipynb").write_text("repaired")
    assert "1 unchanged" in run("collect 01 old.zip")
    assert exported(run)["student-1"]["score"] == "19.0"
    assert "keeps manual grades" in run("collect 01 new.zip")
    assert exported(run)["student-1"]["status"] == "not graded"
    assert "1 older" in run("collect 01 old.zip")
    assert files_of(course, "student-1") == {"a-1.ipynb": "second"}
    assert files_of(course, "student-1", f".history/{LESSON}/1") == {"a.ipynb": "repaired"}
    run("collect 01 old.zip --force")
    assert files_of(course, "student-1") == {"a.ipynb": "first"}
    assert files_of(course, "student-1", f".history/{LESSON}/3") == {"a-1.ipynb": "second"}


def test_the_latest_of_several_attempts_is_current(course, run):
    enrol(run, "id\nstudent_1[x]\n")
    set_options(course, "Tritonlab.timezone = 'UTC'")
    download({f"Lab_1_student_1[x]_attempt_2026-01-0{day}-10-30-00_a.ipynb": day for day in "132"})
    for _ in range(2):
        run("collect 01 class.zip")
    assert files_of(course, "student_1[x]") == {
        "a.ipynb": "3",
        "timestamp.txt": "2026-01-03 10:30:00.000000 UTC",
    }
    assert len(list(course.submitted.rglob("a.ipynb"))) == 3


def test_a_students_zip_is_unpacked_safely(course, run, canvas, tmp_path):
    link = zipfile.ZipInfo("work/link.py")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    inner = [
        ("work/a.ipynb", "first"),
        ("work/a.ipynb", "second"),
        ("work\\lib\\helper.py", "helper"),
        ("work/.ipynb_checkpoints/a-checkpoint.ipynb", ""),
        ("work/timestamp.txt", "2020-01-01 00:00:00"),
        ("work/deeper.zip", zipped({"b.ipynb": ""})),
        ("../../../../escaped.py", ""),
        (f"{tmp_path}/escaped.py", ""),
        (f"work/{'x' * 300}.py", ""),
        (link, "a.ipynb"),
    ]
    download({"alphatest_101_5001_work.zip": zipped(inner), "student-2/../../escaped.py": ""})
    said = run("collect 01 class.zip", 1)
    files = files_of(course, "student-1")
    assert files.keys() == {"a.ipynb", "a (2).ipynb", "lib/helper.py", "deeper.zip", "work.zip"}
    assert (files["a.ipynb"], files["a (2).ipynb"]) == ("first", "second")
    assert list(tmp_path.rglob("escaped.py")) == []
    assert said.count("leads outside") == 3
    assert all(cause in said for cause in ("is a link", "cannot set the time", "too long", "not unpacked"))


def test_one_students_bad_file_costs_nobody_else(course, run, canvas):
    with zipfile.ZipFile("class.zip", "w") as archive:
        archive.writestr("alphatest_101_1_a.ipynb", "sound")
        archive.writestr("betatest_102_2_a.ipynb", "intact")
        archive.writestr("twintest_103_3_a.zip", claiming_sizes(zipped({"a.ipynb": ""}), 2**31))
        archive.writestr("twintest_104_4_a.ipynb", "")
        archive.filelist[-1].file_size = 100_000_001
    Path("class.zip").write_bytes(Path("class.zip").read_bytes().replace(b"intact", b"broken"))
    said = run("collect 01 class.zip", 1)
    assert all(cause in said for cause in ("damaged", "expands to 2,147 MB", "larger than 100 MB"))
    assert (files_of(course, "student-1"), files_of(course, "student-2")) == ({"a.ipynb": "sound"}, {})
    assert {row["status"] for row in exported(run).values()} == {"not graded"}


def test_an_archive_past_a_limit_is_refused_whole(course, run, canvas):
    sound = zipped({f"alphatest_101_{n}_a.ipynb": "" for n in range(3)})
    for data, cause in [
        (claiming_sizes(sound, 2**31), "the limit is 4,000 MB"),
        (zipped({str(n): "" for n in range(20_001)}), "more than 20,000 files"),
        (sound[:-30], "cut short"),
        (zipped({}), "empty"),
    ]:
        Path("class.zip").write_bytes(data)
        assert cause in run("collect 01 class.zip", 2)
    with open("class.zip", "wb") as file:
        file.truncate(2_000_000_001)
    assert "the limit is 2,000 MB" in run("collect 01 class.zip", 2)
    assert not course.submitted.exists()


def test_the_exchange_gives_each_students_latest_work_and_its_time(course, run, tmp_path):
    assert "no exchange" in run("collect 01", 2)
    directory = course_directory(course, assignment_id=LESSON)
    (course.root / "exchange").mkdir()
    (course.root / "exchange").chmod(0o777)
    ExchangeReleaseAssignment(coursedir=directory, config=directory.config).start()
    (tmp_path / LESSON).mkdir()
    directory.student_id = "student[x]"
    for text in ("first", "second"):
        (tmp_path / LESSON / f"{LESSON}.ipynb").write_text(text)
        (submit := ExchangeSubmit(directory, Authenticator(), config=directory.config)).start()
    inbound = course.root / "exchange" / "tritonlab" / "inbound"
    (eastern := inbound / f"student-2+{LESSON}+2026-01-01 10:30:00.000000 +0530").mkdir()
    (eastern / "answers.ipynb").symlink_to(course.notebook(course.source, LESSON))
    (inbound / f"..+{LESSON}+2026-01-01 10:30:00.000000 UTC").mkdir()
    said = run("collect 01", 1)
    files = files_of(course, "student[x]")
    assert (files[f"{LESSON}.ipynb"], files["timestamp.txt"]) == ("second", submit.timestamp)
    assert "submission_secret.txt" in files
    assert files_of(course, "student-2") == {"timestamp.txt": "2026-01-01 05:00:00.000000 UTC"}
    assert all(part in said for part in ("latest of 2", "is a link", "the student id", "another account"))
    assert "2 unchanged" in run("collect 01", 1)
    assert len(list(inbound.iterdir())) == 4
