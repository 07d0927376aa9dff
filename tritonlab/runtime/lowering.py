"""Takes a kernel only as far through Triton's compiler as a verdict needs.

The front end and the passes that choose layouts see the kernel as a whole, and nearly every refusal is theirs.
The back end (LLVM, then ptxas) takes three times as long, and translates one operation at a time. So it is put
off for a kernel that surely fits the card, and whose every operation it has translated before.
"""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import triton
from triton._C.libtriton import get_cache_invalidating_env_vars, ir
from triton.compiler import ASTSource
from triton.runtime.errors import OutOfResources

from tritonlab.runtime import machine
from tritonlab.runtime.advice import listings
from tritonlab.runtime.advice.kernel import refusal
from tritonlab.runtime.breakpoints import hidden_from_compiler
from tritonlab.runtime.errors import MachineLimitError, ResourceError, calling_site
from tritonlab.runtime.resources import registers_in, spills_in

_MAX_THREADS, _TENSOR_MEMORY = 1024, 512
#: The back end may take minutes over more operations than this, and that is part of a verdict.
_MOST_OPERATIONS = 5_000
#: In bytes: the widest lane, and the most that aligning one allocation can waste.
_LANE, _PADDING = 8, 1024
#: These only name values, or pass them on.
_STRUCTURE = re.compile(r"(scf|cf)\.\w+|tt\.(func|reduce\.return)|arith\.constant")
#: Whether the back end can translate one of these depends only on its element types.
_BY_TYPE = re.compile(
    r"(arith|math)\.\w+|ttg\.convert_layout|tt\.(load|store|atomic_rmw|addptr|splat|broadcast|expand_dims|"
    r"make_range|get_program_id|get_num_programs|mulhiui|bitcast|fp_to_fp|extern_elementwise|reduce|return)"
)
#: For these it depends on shapes and layouts too. An operation in neither list is always translated.
_BY_LAYOUT = re.compile(r"tt\.(dot|trans|reshape|join|split)|ttg\.(local|memdesc|async)_\w+")

#: A kernel's text and specialisation, whichever file or cell it came from.
_Key = tuple[Any, ...]
#: By the compiler's settings: the operations that the back end has translated, and the kernels that are sound.
_translated: dict[str, set[str]] = defaultdict(set)
_sound: set[_Key] = set()
_largest_blocks: dict[_Key, int] = {}


def _lanes(text: str) -> list[int]:
    return [math.prod(map(int, shape.split("x"))) for shape in re.findall(r"tensor<((?:\d+x)*\d+)x", text)]


def operations_in(ttgir: str) -> set[str] | None:
    """Each element type, and each operation with all that its translation depends on, if that is known."""
    layouts = dict(re.findall(r"^(#(?!loc)\w+) = (.*)$", ttgir, re.MULTILINE))
    lines = re.findall(r'^ +(?:%[^=]+= )?"?(\w+\.[\w.]+)(.*)$', ttgir, re.MULTILINE)
    if len(lines) > _MOST_OPERATIONS:
        return None
    operations = set(re.findall(r"(?<=[ <x])(?:b?f|i)\d+\w*(?=[>, ])", re.sub(r"loc\(.*", "", ttgir)))
    for name, rest in {(name, re.sub(r"%[\w#.-]+| loc\(.*", "", rest)) for name, rest in lines}:
        if _STRUCTURE.fullmatch(name):
            operations.add(name)
        elif _BY_TYPE.fullmatch(name):
            words = re.findall(r"[a-z_]\w*", re.sub(r"tensor<(\d+x)+|#[\w.]+(<\{.*?\}>)?", "", rest))
            operations.add(" ".join([name, *dict.fromkeys(words)]))
        elif _BY_LAYOUT.fullmatch(name):
            operations.add(name + re.sub(r"#\w+", lambda alias: layouts.get(alias[0], alias[0]), rest))
        else:
            return None
    return operations


def most_shared_memory(ttgir: str) -> int:
    """In bytes: every allocation at once, and room for the largest block or reduction to pass through."""
    allocations = re.findall(r"ttg\.local_alloc .*memdesc<((?:\d+x)*\d+)x(?:b?f|i)?(\d*)", ttgir)
    allocated = sum(
        math.prod(map(int, shape.split("x"))) * (math.ceil(int(bits or 0) / 8) or _LANE) + _PADDING
        for shape, bits in allocations
    )
    reduced = [sum(_lanes(line)) for line in re.findall(r"^ *\}\) : .*", ttgir, re.MULTILINE)]
    return allocated + _PADDING + _LANE * max([_MAX_THREADS, *_lanes(ttgir), *reduced])


class CompiledKernel:
    """One specialisation of a kernel. It stands for Triton's class of the same name, which is made on first use."""

    def __init__(self, source: ASTSource, backend: Any, options: Any) -> None:
        self._source, self._backend, self._printed = source, backend, ""
        self.options, self.target = options, backend.target.arch
        #: All that decides how an operation is typed and translated.
        self.settings = str(
            options.__dict__ | get_cache_invalidating_env_vars() | {"num_warps": 0, "num_stages": 0}
        )

    def __getattr__(self, name: str) -> Any:
        # Not `self.whole`, which would come back here if the compiler raised an `AttributeError`.
        whole = self.__getattribute__("whole")
        if name in ("n_regs", "n_spills"):  # A real launch has loaded the kernel, which sets these.
            return (registers_in if name == "n_regs" else spills_in)(whole.asm["cubin"])
        return getattr(whole, name)

    def __getitem__(self, grid: Any) -> Any:
        return self.whole[grid]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Puts whatever the compiler raises in the user's terms, and keeps its listings from them."""
        with hidden_from_compiler(self._source.fn):
            try:
                with listings.withheld(self._printed) as listing:
                    yield
                self._printed = self._printed or listing.printed
            except (OSError, MemoryError) as error:
                raise MachineLimitError(f"Triton's compiler could not run: {error}") from None
            except Exception as error:
                raise refusal(error, listing, lambda: self._front_end(ir.context())).standing_for(
                    error
                ) from None

    @functools.cached_property
    def whole(self) -> Any:
        with self.explaining():
            whole = triton.compile(self._source, target=self._backend.target, options=self.options.__dict__)
        _check_resources(whole.metadata, self.target)
        return whole

    @property
    def known_metadata(self) -> Any:
        """None while the back end is put off. Then the options give the warps, and there is no scratch memory."""
        return self.whole.metadata if "whole" in vars(self) else None

    def _key(self, source: ASTSource) -> _Key:
        return source.hash(), self.options, self.settings

    def _front_end(self, context: Any) -> Any:
        backend = self._backend
        ir.load_dialects(context)
        backend.load_dialects(context)
        functions, modules = backend.get_codegen_implementation(self.options), backend.get_module_map()
        return self._source.make_ir(backend.target, self.options, functions, modules, context)

    def largest_block(self) -> int:
        """In lanes. This checks the kernel's types, and goes no further."""
        with self.explaining():
            if (key := self._key(self._source)) not in _largest_blocks:
                _largest_blocks[key] = max(_lanes(str(self._front_end(ir.context()))), default=1)
        return _largest_blocks[key]

    def _laid_out(self) -> tuple[str, bool]:
        """The TTGIR, and whether its loops may be pipelined, which takes shared memory if loads are aligned."""
        stages: dict[str, Any] = {}
        self._backend.add_stages(stages, self.options, self._source.language)
        module = stages["ttir"](self._front_end(context := ir.context()), {})
        may_be_pipelined = bool(re.search(r"tt\.(dot|num_stages)", str(module)))
        text = str(stages["ttgir"](module, {}))
        del module, context  # In this order: the module lives in the context.
        return text, may_be_pipelined

    def check(self) -> None:
        """Raises what compiling the whole kernel would."""
        source, options = self._source, self.options
        with self.explaining():
            unaligned = ASTSource(source.fn, source.signature, source.constants)
            own, however_aligned = self._key(source), (*self._key(unaligned), "however aligned")
            if own in _sound or however_aligned in _sound:
                return
            ttgir, may_be_pipelined = self._laid_out()
        operations = operations_in(ttgir)
        is_roomy = most_shared_memory(ttgir) <= machine.shared_memory_limit(self.target)
        is_ordinary = is_roomy and not options.maxnreg and 32 * options.num_warps <= _MAX_THREADS
        if operations is None or not is_ordinary or not operations <= _translated[self.settings]:
            self.whole  # noqa: B018
        if operations is not None and is_ordinary:
            _translated[self.settings] |= operations
            is_by_type = not any(_BY_LAYOUT.match(operation) for operation in operations)
            _sound.add(however_aligned if is_by_type and not may_be_pipelined else own)


def _check_resources(metadata: Any, target: int) -> None:
    limits = (
        ("shared memory", "bytes of shared memory", metadata.shared, machine.shared_memory_limit(target)),
        ("tensor memory", "columns of tensor memory", getattr(metadata, "tmem_size", 0) or 0, _TENSOR_MEMORY),
        ("threads", "threads", 32 * metadata.num_warps, _MAX_THREADS),
    )
    for name, unit, needed, limit in limits:
        if needed > limit:
            advice = "Use fewer warps." if name == "threads" else "Use smaller blocks or fewer stages."
            raise ResourceError(
                f"One program needs {needed:,} {unit}, and sm_{target} has {limit:,}. {advice}",
                calling_site(),
            ).standing_for(OutOfResources(needed, limit, name))
