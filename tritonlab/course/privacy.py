"""Keeps other accounts out of a course, on a machine where several of them share an exchange."""

import os
import stat
from pathlib import Path
from typing import TYPE_CHECKING

from tritonlab.layout import Course

if TYPE_CHECKING:
    from traitlets.config import Config


def close_to_others(course: Course, config: "Config", *also: Path) -> list[str]:
    """Returns what to tell the owner. A home folder is often open, and nbgrader writes files for all to read."""
    if Path(config.Exchange.get("root", course.root)).resolve().is_relative_to(course.root):
        return []
    is_for_staff = config.CourseDirectory.get("groupshared", False) and course.source.is_dir()
    others = stat.S_IRWXO if is_for_staff else stat.S_IRWXO | stat.S_IRWXG
    # It holds each submission, and the secret that names its feedback.
    (cache := Path(config.Exchange.get("cache") or course.root)).mkdir(parents=True, exist_ok=True)
    notes = []
    for folder in [course.root, *(path for path in (cache, *also) if not path.is_relative_to(course.root))]:
        if (status := folder.stat()).st_uid == os.geteuid() and status.st_mode & others:
            folder.chmod(status.st_mode & ~others)
            notes.append(f"Closed {folder} to other accounts, since the exchange is shared.")
    return notes
