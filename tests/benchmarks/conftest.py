import html
import re

import pytest

from tritonlab.widgets.kit import markup


@pytest.fixture
def shown(monkeypatch):
    """The words of each page shown."""
    pages = []

    def present(page, text):
        pages.append(" ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split()))

    monkeypatch.setattr(markup, "present", present)
    return pages
