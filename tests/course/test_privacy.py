"""Which folders are closed to other accounts. `test_accounts.py` tries that with real ones."""

import shutil

import pytest

from tests.course.classroom import set_options
from tests.course.small_class import cli


@pytest.mark.parametrize(
    ("shared", "staff", "is_instructor", "mode"),
    [
        (False, False, True, 0o775),
        (True, False, True, 0o700),
        (True, True, True, 0o770),
        (True, True, False, 0o700),
    ],
)
def test_a_course_is_closed_where_the_exchange_is_shared(small, tmp_path, shared, staff, is_instructor, mode):
    set_options(small, f"CourseDirectory.groupshared = {staff}", f"Exchange.cache = '{tmp_path}/cache'")
    set_options(small, *[f"Exchange.root = '{tmp_path}/exchange'"] * shared)
    if not is_instructor:
        shutil.rmtree(small.source)
    small.root.chmod(0o775)
    assert (f"Closed {small.root}" in cli(small, "update")) == shared
    assert small.root.stat().st_mode & 0o777 == mode
    assert not shared or (tmp_path / "cache").stat().st_mode & 0o7 == 0
    assert "Closed" not in cli(small, "update")
