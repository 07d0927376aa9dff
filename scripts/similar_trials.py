"""The figures in docs/copying.md.

`python -m scripts.similar_trials time [LESSON...]` times `tritonlab similar` on 300 notebooks. The lesson is run
once, and each notebook has those saved outputs and its own draw of the model-written test answers.
`python -m scripts.similar_trials ranks` plants disguised copies in classes of model-written answers.
"""

import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from nbclient import NotebookClient

from scripts.demo import solved_edition
from scripts.records_speed import cpu_seconds
from tests.answers import all_variants
from tests.conftest import copy_course
from tests.course.copying import classes
from tritonlab.course.copying.ranking import Ranking
from tritonlab.course.copying.reading import read_class
from tritonlab.layout import Course

STUDENTS, MOST_SECONDS = 300, 60
#: Not those on which the weights were chosen, which were 0 to 5.
SEEDS = range(10, 20)


def time_lesson(course: Course, lesson: str) -> None:
    edition = NotebookClient(solved_edition(course, lesson, [])).execute(cwd=course.release / lesson)
    solution, rng, works = classes.our_solution(lesson), random.Random(0), dict[str, dict[str, str]]()
    for number in range(STUDENTS):
        works[f"student-{number}"] = work = {}
        for name, cell in solution.items():
            variants = all_variants().get(name, [])
            fitting = [one for one in variants if all(old in cell for old, _ in one.edits)]
            work[name] = rng.choice(fitting).apply(cell) if fitting else cell
    classes.hand_in(course, works, lesson, edition)
    size = course.notebook(course.submitted / "student-0", lesson).stat().st_size
    start = time.perf_counter()
    cpu = cpu_seconds(course, "similar", lesson)
    wall, page = time.perf_counter() - start, course.root / "reports" / f"{lesson}-similar.html"
    print(
        f"{lesson}: {size / 1e6:.1f} MB a notebook, {cpu:.1f} s of CPU, {wall:.1f} s in all, "
        f"a page of {page.stat().st_size / 1e6:.1f} MB",
        flush=True,
    )
    assert cpu < MOST_SECONDS
    shutil.rmtree(course.submitted)


def print_ranks(course: Course, size: int) -> None:
    rows = []
    for seed in SEEDS:
        works, origins = classes.planted_class(size, seed)
        classes.hand_in(course, works)
        pairs = Ranking(read_class(course, classes.LESSON)).pairs(top=30)
        rows.append(classes.innocent_pairs_above(pairs, origins))
        shutil.rmtree(course.submitted)
    print(
        f"{size} students. Unrelated pairs above each copy, in each of {len(SEEDS)} classes (None: not listed)"
    )
    for copy in rows[0]:
        print(f"  {copy:<10}", *(row[copy] for row in rows), flush=True)


def main(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        course = Course.at(copy_course(Path(folder, "course")))
        match arguments:
            case ["time", *lessons]:
                for lesson in lessons or ["04", "09", "11"]:
                    time_lesson(course, course.find_lesson(lesson))
            case ["ranks"]:
                print_ranks(course, 24)
                print_ranks(course, STUDENTS)
            case _:
                raise SystemExit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
