"""Reading text however it was saved, and writing a file so that no reader ever finds half of it."""

import os
import secrets
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import charset_normalizer

_WIDE = ("utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be")
#: How odd an opening may look and still be text. Accented names score under 1, and misread UTF-16 about 4.
_MOST_NOISE = 2.0


def encoding_of(data: bytes, code_page: str = "cp1252") -> str:
    """Raises `UnicodeError` if it is not text. `code_page` is for a file that is not Unicode."""
    narrow = ["utf_8", code_page, "cp437"]  # The last has a character for every byte.
    matches = charset_normalizer.from_bytes(
        data, steps=1, threshold=_MOST_NOISE, cp_isolation=[*narrow, *_WIDE], preemptive_behaviour=False
    )
    possible = [name for match in matches for name in match.could_be_from_charset]
    # Not the library's best guess, which for a few rare names in sound UTF-8 is Windows-1252.
    for name in [*narrow, *possible]:
        if name in possible:
            return name
    raise UnicodeError("it is not text")


def decode(data: bytes, code_page: str = "cp1252") -> str:
    return data.decode(encoding_of(data, code_page)).removeprefix("\ufeff")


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
