"""nbgrader's exchange, with no set-up. It collects as `tritonlab collect` does, and sends only current feedback."""

import os
import shutil
import stat
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from nbgrader.exchange import default
from nbgrader.utils import notebook_hash
from traitlets import Bool

from tritonlab.course.collecting.collector import collecting
from tritonlab.course.collecting.inbound import stage_exchange
from tritonlab.course.converters import course_directory, write_feedback
from tritonlab.course.digests import SECRET_FILE
from tritonlab.course.privacy import close_to_others
from tritonlab.course.publish import bundle
from tritonlab.course.records.books import books_of
from tritonlab.course.records.standing import standings
from tritonlab.course.student import fetching
from tritonlab.course.student.workspace import holds_only_notice
from tritonlab.files import write_whole
from tritonlab.layout import HAND_OUT, Course, CourseError


class _InCourse:
    """Keeps the course private. Its errors become nbgrader's, which show as a line and not as a traceback."""

    def start(self: Any) -> Any:
        try:
            self._close_to_others()
            return super().start()  # type: ignore[misc]
        except (CourseError, OSError) as error:
            self.fail(str(error))

    def _close_to_others(self: Any, *also: Path) -> None:
        for note in close_to_others(self.course, self.config, *also):
            self.log.warning(note)

    @property
    def course(self: Any) -> Course:
        return Course(Path(self.coursedir.root))


class ExchangeList(_InCourse, default.ExchangeList):
    """The formgrader and the assignment list both start here, and give up if there is no exchange."""

    def ensure_root(self) -> None:
        root = Path(self.root)
        # One elsewhere is shared, and must belong to the instructor, whose first release creates it.
        if root.parent == Path(self.coursedir.root) and os.access(root.parent, os.W_OK):
            root.mkdir(exist_ok=True)
        super().ensure_root()

    def format_outbound_assignment(self, info: dict[str, Any]) -> str:
        state = {"fetched": " (already downloaded)", "released": " (ready to be fetched)"}.get(
            info["status"], ""
        )
        return f"{info['course_id']} {info['assignment_id']}{state}"

    def parse_assignments(self) -> list[dict[str, Any]]:
        assignments = super().parse_assignments()
        for assignment in [one for one in assignments if one["status"] == "fetched"]:
            mine, released = Path(assignment["path"]), Path(self.root, assignment["course_id"], "outbound")
            if holds_only_notice(mine):
                assignment["status"] = "released"
            elif fetching.has_news(self.course, released / mine.name, mine):
                # Listed twice, so that the copy which they have can still be submitted.
                assignments.append(assignment | {"status": "released", "path": str(released / mine.name)})
        return assignments


class ExchangeReleaseAssignment(_InCourse, default.ExchangeReleaseAssignment):
    """The lesson goes out with its hand-out, which holds what its checks need."""

    force = Bool(True, help="Replace the edition that is in the exchange.").tag(config=True)

    def ensure_root(self) -> None:
        super().ensure_root()
        # Everyone may write here. As in /tmp, the sticky bit stops a student from replacing the course's folder.
        status = os.stat(self.root)
        if status.st_uid == os.geteuid():
            os.chmod(self.root, status.st_mode | stat.S_ISVTX)

    def copy_files(self) -> None:
        edition, target = Path(self.src_path), Path(self.dest_path)
        if target.is_dir() and not self.force:
            self.fail(f"{edition.name} is in the exchange already. Add --force to replace it.")
        # nbgrader's lists pass over a name with a dot.
        draft, old = (target.with_name(f".{target.name}.{suffix}") for suffix in ("new", "old"))
        for folder in (draft, old):
            shutil.rmtree(folder, ignore_errors=True)
        self.do_copy(edition, draft)
        write_whole(draft / HAND_OUT, bundle.hand_out(self.course, [edition]))
        shared = self.coursedir.groupshared
        self.set_perms(draft, fileperms=0o664 if shared else 0o644, dirperms=0o2775 if shared else 0o755)
        if target.is_dir():
            target.rename(old)
        draft.rename(target)
        shutil.rmtree(old, ignore_errors=True)
        self.log.info("Released as: %s %s", self.coursedir.course_id, edition.name)


class ExchangeFetchAssignment(_InCourse, default.ExchangeFetchAssignment):
    """The lesson takes the place of the page which says that it was not handed out, or of an older edition."""

    def init_dest(self) -> None:
        course_folder = self.coursedir.course_id * self.path_includes_course
        mine = Path(self.assignment_dir, course_folder, self.coursedir.assignment_id).absolute()
        if holds_only_notice(mine):
            shutil.rmtree(mine)
        self.replace_missing_files |= mine.is_dir() and fetching.has_news(
            self.course, Path(self.src_path), mine
        )
        super().init_dest()

    def copy_files(self) -> None:
        for line in fetching.fetch(self.course, Path(self.src_path), Path(self.dest_path)):
            self.log.info(line)
        self._close_to_others(Path(self.dest_path))


class ExchangeCollect(_InCourse, default.ExchangeCollect):
    def init_src(self) -> None:
        pass

    def copy_files(self) -> None:
        directory = self.coursedir
        with (
            books_of(directory) as books,
            collecting(books, directory.assignment_id, before_duedate=self.before_duedate) as collector,
        ):
            stage_exchange(collector, self.root, students=directory.student_id or "*", update=self.update)
            collection = collector.install()
        for line in collection.lines():
            self.log.info(line)


class ExchangeReleaseFeedback(_InCourse, default.ExchangeReleaseFeedback):
    """Writes each page anew first, so that it has the manual grades and penalties as they are now."""

    def _send(self, page: Path, submitted: Path) -> None:
        # A student looks for a page under the name of each notebook that they handed in.
        for name in {page.stem, *(path.stem for path in submitted.glob("*.ipynb"))}:
            address = notebook_hash(secret=(submitted / SECRET_FILE).read_text(), notebook_id=name)
            write_whole(sent := Path(self.dest_path, f"{address}.html"), page.read_bytes())
            sent.chmod(page.stat().st_mode)

    def copy_files(self) -> None:
        lesson, wanted = self.coursedir.assignment_id, self.coursedir.student_id or "*"
        directory = course_directory(self.course, assignment_id=lesson)
        with books_of(self.coursedir) as books:
            rows = [
                row
                for name, row in standings(books, lesson).items()
                if (name == wanted or fnmatchcase(name, wanted))
                and name not in self.coursedir.student_id_exclude.split(",")
                and books.graded_notebook(lesson, name).is_file()
            ]
            if not rows:
                self.fail(f"There is no feedback for {lesson} yet. Grade it first.")
            for row in rows:
                student = row.student_id
                page, submitted = books.feedback_page(lesson, student), books.folder(lesson, student)
                if row.lapse:
                    self.log.warning(
                        "%s gets no feedback until graded again, because %s.", student, row.lapse
                    )
                elif problems := write_feedback(directory, student, row):
                    self.fail(f"The feedback for {student} could not be written. {' '.join(problems)}")
                elif not (submitted / SECRET_FILE).is_file():
                    self.log.warning("%s did not submit through the exchange. Send them %s.", student, page)
                else:
                    self._send(page, submitted)
                    self.log.info("Released feedback on %s to %s.", lesson, student)
