"""Keeps the compiler's listings from the user, and reads a line and a sentence out of them.

When a stage fails, Triton prints the whole MLIR module or PTX file, and its C++ writes more to descriptor 2.
"""

import faulthandler
import io
import os
import re
import sys
import tempfile
import textwrap
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass

#: Descriptor 2 belongs to the whole process.
_lock = threading.RLock()
_LISTING = re.compile(r'^(#loc\d* = |module \{|"builtin\.module"|\n*={64}$)', re.MULTILINE)
#: Triton's internals, each with what a reader would call it.
_PLAINER = (
    (r"\s+", " "),
    (r" at 0x[0-9a-f]+", ""),
    (r"Did you forget to add @triton\.jit.*", ""),
    (r"(, )?_(semantic|generator)(=None)?", ""),
    (r"`?constexpr(?:_type)?\[([^\[\]]*)\]`?", r"\1"),
    (r"<class '(?:\w+\.)*(\w+)'>", r"\1"),
    (r"<(?:\w+\.)+(\w+) object>", r"a \1"),
    (r"\btriton\.(language|runtime|_C\.libtriton)\.((core|semantic|standard|jit|ir)\.)?", ""),
    (r"'(\d+)'", r"\1"),
    (r"<[\[(]([\d, ]+)[\])], ([\w<>]+)>", r"a [\1] block of \2"),
    (r"(\w+\(\)): incompatible function arguments.*", "An argument is of the wrong kind"),
    (r"!tt\.ptr<(\w+)(, \d)?>", r"pointer to \1"),
    (r"'?tensor<((?:\d+x)*\d+)x([\w ]+)[^']*?>+'?(?=$|[ ,.)])", r"a \1 block of \2"),
    (r"'\w+\.([\w.]+)' op", r"the operation `\1`"),
    (r"(?<!\w)(?:fp?)(16|32|64)\b", r"float\1"),
    (r"(?<!\w)bf16\b", "bfloat16"),
    (r"(?<!\w)i(1|8|16|32|64)\b", r"int\1"),
    (r"(: )?(%\w+ = |\"\w+\.\w+\"\(|#ttg?\.|#blocked).*", ""),
)


@dataclass
class Listing:
    printed: str = ""
    written: str = ""

    def diagnostic(self) -> tuple[str, list[tuple[str, int]]]:
        """The first complaint of a pass or of ptxas, and the files and lines that it may be about, best first."""
        if found := re.search(
            r"^ptxas .*?(?:line (\d+); )?(?:error|fatal) *: (.*)", self.printed, re.MULTILINE
        ):
            ptx = self.printed[self.printed.find("//\n// Generated") :].splitlines()
            files = dict(re.findall(r'\.file\s+(\d+) "(.*?)"', self.printed))
            marks = re.findall(r"\.loc\s+(\d+) (\d+)", "\n".join(ptx[: int(found[1] or 0)]))
            places = [(files.get(file, ""), int(line)) for file, line in reversed(marks)]
            return f"the assembler, ptxas, refuses it: {found[2]}", places
        found = re.search(
            r"^(?:.*error: |(?=Unsupported )|LLVM ERROR: )(?!Failures have been)(.*)",
            self.written,
            re.MULTILINE,
        )
        marks = re.findall(
            r'^(?:loc\(.*?")?([^"\n]+?)"?:(\d+):\d+\)*: (?:error|note)', self.written, re.MULTILINE
        )
        return found[1] if found else "", [(file, int(line)) for file, line in marks]


@contextmanager
def withheld(shown: str = "") -> Iterator[Listing]:
    """If the compiler succeeds, all that it wrote is passed on. If not, only what `tl.static_print` did.

    `shown` is what an earlier pass through the same kernel has printed already.
    """
    listing, printed = Listing(), io.StringIO()
    with _lock, tempfile.TemporaryFile() as written:
        original = os.dup(2)
        os.dup2(written.fileno(), 2)
        # A failed assertion in the C++ ends the process. It should not do so in silence.
        if watches := not faulthandler.is_enabled():
            faulthandler.enable(original, all_threads=False)
        try:
            with redirect_stdout(printed):
                yield listing
        finally:
            if watches:
                faulthandler.disable()
            os.dup2(original, 2)
            os.close(original)
            written.seek(0)
            listing.printed, listing.written = printed.getvalue(), written.read().decode(errors="replace")
            sys.stdout.write(_LISTING.split(listing.printed)[0].removeprefix(shown))
    if listing.written:
        os.write(2, listing.written.encode())


def plainly(sentence: str) -> str:
    for internal, plain in _PLAINER:
        sentence = re.sub(internal, plain, sentence)
    return textwrap.shorten(sentence, 300, placeholder=" ...").rstrip(". :")
