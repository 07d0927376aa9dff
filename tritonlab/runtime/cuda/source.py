"""A kernel's C++ text, and where each of its lines stands in the student's cell."""

import functools
import linecache
import re
from dataclasses import dataclass
from pathlib import Path

from tritonlab.runtime.errors import PLACEHOLDER, CompileError, LaunchError, NotStartedError
from tritonlab.runtime.recording import Site, Source

NATIVE = Path(__file__).with_name("native")
#: What the compilers call the student's text.
FILE = "kernel.cu"

#: What these declare is there already, as far as it is there at all.
_HEADERS = ["cmath", "cfloat", "climits", "cstdint", "cstdio", "cstddef", "cassert"]
_HEADERS += [f"{name[1:]}.h" for name in _HEADERS]
_HEADERS += ["cuda.h", "cuda_runtime.h", "math_constants.h", "device_launch_parameters.h"]
_PROVIDED = re.compile(rf'^[ \t]*#[ \t]*include[ \t]*[<"]({"|".join(_HEADERS)})[>"]', re.MULTILINE)
_NEIGHBOURS = 12
#: The line itself matches, or two of its nearest neighbours do.
_LEAST_FIT = 0.8


@dataclass(frozen=True)
class CudaSource:
    name: str
    text: str
    #: The Python line that handed the text over, and the lines of its file as they were then.
    origin: Site | None
    origin_lines: tuple[str, ...]

    @classmethod
    def at(cls, name: str, text: str, origin: Site | None) -> "CudaSource":
        return cls(name, text, origin, tuple(linecache.getlines(origin.file)) if origin else ())

    def translation_unit(self, constants: dict[str, str]) -> str:
        declarations = "".join(f"constexpr auto {name} = {value};\n" for name, value in constants.items())
        return f'{_common()}{declarations}#line 1 "{FILE}"\n{_PROVIDED.sub("", self.text)}\n#line 1 "entry"\n'

    @property
    def signature(self) -> str:
        return f"tritonlab_signature<decltype({self.name})>"

    def parameter_names(self, count: int) -> list[str]:
        """Only to label pictures and findings, so a declaration too odd to read gets numbers instead."""
        bare = re.sub(r"//.*|/\*[\s\S]*?\*/", "", self.text)
        listed = re.search(rf"\b{re.escape(self.name.partition('<')[0])}\s*\(([^)]*)\)", bare)
        names = re.findall(r"(\w+)[\s\[\]]*,", f"{listed[1]},") if listed else []
        return names if len(names) == len(set(names)) == count else [f"argument{i + 1}" for i in range(count)]

    @functools.cached_property
    def _lines(self) -> list[str]:
        return [line.strip() for line in self.text.split("\n")]

    def site(self, line: int) -> Site:
        """Found by matching the lines around it, since the text may be joined from pieces or formatted."""
        line = max(1, min(line, len(self._lines)))
        index, theirs = line - 1, self.origin_lines
        near = range(max(0, index - _NEIGHBOURS), min(len(self._lines), index + _NEIGHBOURS + 1))
        telling = [i for i in near if len(self._lines[i]) > 3]

        def fit(shift: int) -> tuple[float, int]:
            matched = (
                i for i in telling if 0 <= i + shift < len(theirs) and self._lines[i] in theirs[i + shift]
            )
            distance = abs(shift - self.origin.line) if self.origin else 0
            return sum(1 / (1 + abs(i - index)) for i in matched), -distance

        shift = max(range(-index, len(theirs) - index), key=fit, default=0)
        if self.origin is None or fit(shift)[0] < _LEAST_FIT:
            return Site(FILE, line, self._lines[index])
        return Site(self.origin.file, line + shift, self._lines[index])

    def listing(self) -> Source:
        first = next((number for number, line in enumerate(self._lines, 1) if line), 1)
        start = self.site(first)
        return Source(start.file, start.line, "\n".join(self.text.split("\n")[first - 1 :]))

    def refusal(self, line: int | None, said: str, constants: dict[str, str]) -> LaunchError:
        """A compiler's first error. `line` is None if it is outside the student's text."""
        site = self.site(line) if line else self.origin
        if PLACEHOLDER in said:
            return NotStartedError("Replace this line with the kernel's body.", site)
        advice = ""
        if line is None and re.search(rf"\b{re.escape(self.name)}\b|name expression", said):
            advice = f"The text must define one `__global__ void {self.name}(...)`."
        elif site and site.code.startswith("#") and "include" in site.code:
            advice = "No headers are on offer; CUDA's own functions and the usual constants need none."
        elif "preprocessing directive" in said:
            advice = "A comment in C++ starts with `//`."
        elif site and re.search(r"[\w)\]] *\*\* *[\d(]", site.code):
            advice = "C++ has no `**`: write `a * a`, or `powf(a, b)`."
        elif re.search(r"[\"'](math|tl|torch|np)[\"']", said):
            advice = "Python's modules are not here. C++ has `expf`, `sqrtf`, `fmaxf` and `INFINITY`."
        elif re.search("identifier .* is undefined|was not declared", said):
            advice = (
                "Declare a variable with its type, above its use and within the same braces or outer ones. "
                "A constant such as `kThreads` comes from a keyword of the launch."
            )
        elif site and (name := next((n for n in constants if re.search(rf"\b{n} *=[^=]", site.code)), None)):
            advice = f"The launch already defines `{name}`."
        elif "host function" in said:
            said, advice = said.partition(". ")[0], "Put `__device__` before it."
        elif re.search("expected .*;", said):
            advice = "The `;` may be missing from the line before."
        return CompileError(f"The compiler says: {said.rstrip('. ')}. {advice}".strip(), site)


@functools.cache
def _common() -> str:
    return (NATIVE / "common.h").read_text(encoding="utf-8")
