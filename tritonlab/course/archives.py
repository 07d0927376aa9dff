"""The zips that an instructor hands out or uploads."""

import io
import re
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path

from tritonlab.layout import CourseError


def zipped(files: Mapping[str, str | bytes], programs: Collection[str] = ()) -> bytes:
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in sorted(files.items()):
            archive.writestr(name, content)
            archive.infolist()[-1].external_attr = (0o100755 if name in programs else 0o100644) << 16
    return data.getvalue()


def _holds(path: Path, member: str) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(re.fullmatch(member, name) for name in archive.namelist())


def require_place(to: Path, kind: str, member: str) -> None:
    """Only an earlier zip of this `kind` may be replaced. It is known by a name that fits the pattern `member`."""
    if to.suffix.lower() != ".zip" or to.is_dir():
        raise CourseError(f"--to takes the name of a .zip file, not {str(to)!r}.")
    if to.exists() and not _holds(to, member):
        raise CourseError(f"{to} exists and is not {kind}, so it was left alone. Choose another name.")
