import pytest


@pytest.fixture
def course(one_lesson):
    return one_lesson
