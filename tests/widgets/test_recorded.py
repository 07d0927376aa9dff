"""What the widgets draw from files is what the references give."""

import pytest

from scripts.record_widgets import RECORDINGS, text_of
from tritonlab.widgets.recorded import FOLDER


@pytest.mark.parametrize("record", RECORDINGS)
def test_a_recording_is_up_to_date(record):
    kept = (FOLDER / f"{record.__name__}.json").read_text(encoding="utf-8")
    assert kept.splitlines() == text_of(record()).splitlines(), "run python -m scripts.record_widgets"


def test_every_file_can_be_made_again():
    assert {path.stem for path in FOLDER.glob("*.json")} == {record.__name__ for record in RECORDINGS}
