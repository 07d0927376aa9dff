"""Writes tables that a spreadsheet opens as they were meant, and never runs."""

import csv
import io
from collections.abc import Sequence
from datetime import datetime
from typing import Any

Rows = Sequence[Sequence[Any]]


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@＝＋－＠")):
        return f"'{value}"
    # Excel shows a time with a fraction of a second as its minutes alone.
    return value.replace(microsecond=0) if isinstance(value, datetime) else value


def as_csv(rows: Rows) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in rows)
    # Excel takes a file for UTF-8 only if it has a byte-order mark. Scripts prefer none.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def as_workbook(rows: Rows) -> bytes:
    import xlsxwriter

    file = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(file, options) as workbook:
        sheet = workbook.add_worksheet("grades")
        for row, values in enumerate(rows):
            for column, value in enumerate(values):
                (sheet.write_string if isinstance(value, str) else sheet.write)(row, column, value)
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(rows[0]) - 1, 22)
    return file.getvalue()
