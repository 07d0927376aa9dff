"""Reading text however it was saved, and writing a file so that no reader ever finds half of it."""

import json
import os
import secrets
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path


def encoding_of(data: bytes, code_page: str = "cp1252") -> str:
    """`code_page` is for a file that is not Unicode. One or two names are too few to tell code pages apart."""
    from bs4 import UnicodeDammit  # Only now, so that a script can be checked on a machine with no Jupyter.

    # The first that fits is taken, and Latin-1 fits anything.
    return (
        UnicodeDammit(data, [json.detect_encoding(data), code_page, "latin-1"]).original_encoding or "utf-8"
    )


def decode(data: bytes, code_page: str = "cp1252") -> str:
    return data.decode(encoding_of(data, code_page), errors="replace")


class WriteError(OSError):
    def __str__(self) -> str:
        return str(self.strerror)


def write_whole(path: Path, content: str | bytes, *, private: bool = False) -> None:
    """A reader, or a run after a crash, finds the old file or the new one, never a part."""
    data, target = content.encode() if isinstance(content, str) else content, path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        if path.is_char_device() or path.is_fifo():  # Such as /dev/stdout, which must not be replaced.
            path.write_bytes(data)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            if target.is_file() and not private:
                shutil.copymode(target, draft)
            file.write(data)
        os.replace(draft, target)
    except OSError as error:
        raise WriteError(error.errno, f"Cannot write {path}: {error.strerror}. It is as it was.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
