"""The exchange between an instructor and two students, each with an account, as the manual sets it up.

Their homes are open and they share a group, as on many a teaching server.
"""

import re
import shutil
import zipfile

import nbformat
import pytest

from scripts.demo import solved_edition
from tests.answers import ROOT
from tests.course.container import LIBRARIES, Container, needs_root
from tests.course.small_class import HALF_RIGHT, LESSON, cli
from tritonlab.layout import Course

pytestmark = [pytest.mark.slow, needs_root]

STUDENTS = {"student-1": [], "student-2": HALF_RIGHT}
COURSE = "tritonlab-course"


@pytest.fixture(scope="module")
def server(small_original, tmp_path_factory):
    """After a lesson has been released, fetched, submitted, graded and returned."""
    box = Container(tmp_path_factory.mktemp("server"), {"/package/tritonlab": ROOT / "tritonlab"})
    course = Course.at(shutil.copytree(small_original.root, box / f"/home/instructor/{COURSE}"))
    # Bubblewrap cannot work inside the container, and the answers are the test's own.
    settings = (ROOT / "nbgrader_config.py").read_text() + 'c.Tritonlab.sandbox = "off"\n'
    settings += 'c.Exchange.root = "/srv/teaching/exchange"\n'
    (course.root / "nbgrader_config.py").write_text(settings)
    cli(small_original, "bundle", "01", "--to", hand_out := box / "/root/hand-out.zip")
    for student in STUDENTS:
        with zipfile.ZipFile(hand_out) as archive:
            archive.extractall(box / f"/home/{student}")
        (box / f"/home/{student}/{COURSE}/nbgrader_config.py").write_text(settings)
    box.must("""
        for name in instructor student-1 student-2; do
            useradd --gid users $name; chown -R $name:users /home/$name; chmod -R a+rX /home/$name
        done
        install -d -o instructor /srv/teaching
    """)

    def run(user, *commands):
        script = "; ".join(f"python3 -m {command}" for command in commands)
        return box.must(f"cd {COURSE}; {script}", user=user, PYTHONPATH=f"/package:{LIBRARIES}")

    run("instructor", f"nbgrader release_assignment {LESSON}")
    for student, edits in STUDENTS.items():
        run(student, "tritonlab update", f"nbgrader fetch_assignment {LESSON} --replace")
        notebook = solved_edition(
            course, LESSON, [("def block_ranges", f"# mark-of-{student}\ndef block_ranges"), *edits]
        )
        nbformat.write(notebook, Course.notebook(box / f"/home/{student}/{COURSE}/work", LESSON))
        run(student, f"nbgrader submit {LESSON}")
    run(
        "instructor",
        "tritonlab collect 01",
        "tritonlab grade 01 --workers 1",
        f"nbgrader release_feedback {LESSON}",
    )
    for student in STUDENTS:
        run(student, f"nbgrader fetch_feedback {LESSON}")
    return box


def readable(server, user, text):
    """Every file with this text that the user can find, or open by a name that could be guessed."""
    everywhere = "/home /srv /tmp /var/tmp /dev/shm"
    # A name with a random part is a secret for as long as its folder cannot be listed.
    names = server.must(f"grep -rlF '{text}' {everywhere}").splitlines()
    guessable = [name for name in names if not re.search(r"/srv/.*(\+[\w=-]{12}/|/[0-9a-f]{32}\.html)", name)]
    quoted = " ".join(f"'{name}'" for name in guessable)
    return server.run(f"grep -rlsF '{text}' {everywhere} {quoted}", user=user)[1].splitlines()


@pytest.mark.parametrize(("student", "score"), [("student-1", "2 / 2"), ("student-2", "1.5 / 2")])
def test_each_student_gets_their_own_feedback(server, student, score):
    (page,) = (server / f"/home/{student}/{COURSE}/work").glob("*/feedback/*/*.html")
    assert f"mark-of-{student}" in page.read_text() and score in page.read_text()


@pytest.mark.parametrize(("student", "other"), [("student-1", "student-2"), ("student-2", "student-1")])
def test_a_student_can_read_neither_the_others_work_nor_their_feedback(server, student, other):
    own = readable(server, student, f"mark-of-{student}")
    assert {name.rpartition(".")[2] for name in own} >= {"ipynb", "html"}
    assert readable(server, student, f"mark-of-{other}") == []
    # It would give the name of their feedback.
    (secret,) = server.folder.glob(f"srv/teaching/exchange/*/inbound/{other}+*/submission_secret.txt")
    assert readable(server, student, secret.read_text()) == []


def test_a_student_cannot_read_the_solutions_or_change_what_is_handed_out(server):
    assert readable(server, "student-1", 'grade("block_ranges")') == []
    exchange = "/srv/teaching/exchange/tritonlab"
    assert server.run(f"mv {exchange} {exchange}-2", user="student-1")[0] == 1
    assert (
        server.run(f"find {exchange} -writable 2>/dev/null", user="student-1")[1] == f"{exchange}/inbound\n"
    )
