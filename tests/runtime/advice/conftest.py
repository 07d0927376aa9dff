import pytest

from tritonlab.runtime import routing
from tritonlab.runtime.advice.pieces import Pieces


@pytest.fixture(autouse=True)
def fired(monkeypatch):
    """The name of every piece that had something to say, and not only the first. One that trips fails the test."""
    routing.install()
    names, tripped, advice = set(), [], Pieces.advice

    def watched(pieces, scene, quotation=""):
        try:
            names.update(piece.advise.__name__ for piece, _ in pieces.firing(scene))
        except Exception as error:
            tripped.append(error)
        return advice(pieces, scene, quotation)

    monkeypatch.setattr(Pieces, "advice", watched)
    yield names
    if tripped:
        raise tripped[0]
