"""Writes a small kernel from a seed. Every value that it computes is stored, so a difference has one line.

An approximate result, or one that the compiler may treat as undefined, is stored and never used again.
"""

import functools
import inspect
import math
import random
import re
from dataclasses import dataclass

from triton.language.extra.cuda import libdevice

SIGNED, UNSIGNED = ("int8", "int16", "int32", "int64"), ("uint8", "uint16", "uint32", "uint64")
INTS, FLOATS, FP8 = (
    SIGNED + UNSIGNED,
    ("float16", "bfloat16", "float32", "float64"),
    ("float8e4nv", "float8e5"),
)
NUMBERS = INTS + FLOATS
SHAPES = ((8,), (64,), (256,), (512,), (4, 8), (2, 64), (16, 16), (32, 16), (32, 32), (64, 32), (2, 4, 8))
#: The run-time arguments. Triton treats 1 and multiples of 16 specially.
SCALARS = {"n": 21, "one": 1, "minus": -3, "sixteen": 16, "huge": 2**33 + 5, "scale": 0.1, "flag": True}
CONSTANTS = (
    "0",
    "1",
    "-1",
    "3",
    "127",
    "255",
    "65536",
    "2147483647",
    "4294967296",
    "0.5",
    "-0.1",
    "1e30",
    "True",
)
ROUNDING = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 5e-7, "float64": 2e-15}
HEADER = """import triton
import triton.language as tl
from triton.language.extra import libdevice

@triton.jit
def larger(a, b):
    return tl.where(a > b, a, b)

@triton.jit
def affine(a1, b1, a2, b2):
    return a1 * a2, b1 * a2 + b2

@triton.jit
def collatz(x):
    if x % 2 == 0:
        return x // 2
    return 3 * x + 1

"""


def bits(dtype):
    return int(re.search(r"\d+", dtype)[0])


@dataclass(frozen=True)
class Value:
    name: str
    dtype: str

    def __str__(self):
        return self.name


@functools.cache
def libdevice_signatures():
    """Each function's name, argument dtypes and result dtype, which Triton keeps only in its source."""
    found = []
    for name, function in sorted(vars(libdevice).items()):
        source = inspect.getsource(function) if hasattr(function, "__wrapped__") else ""
        for entry in re.findall(r'\(((?:\s*core\.dtype\("\w+"\),?\s*)+\):\s*\("__nv_\w+",[^)]*\))', source):
            *arguments, result = re.findall(r'dtype\("(\w+)"\)', entry.replace('"fp', '"float'))
            found.append((name, arguments, result))
    return found


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.shape = self.pick(SHAPES)
        self.size, self.rank = math.prod(self.shape), len(self.shape)
        self.values, self.outputs, self.inputs = [], [], set()
        self.lines = ["pid = tl.program_id(0)"]
        for axis, length in enumerate(self.shape):
            index = ", ".join(":" if other == axis else "None" for other in range(self.rank))
            self.lines.append(f"i{axis} = tl.arange(0, {length})" + f"[{index}]" * (self.rank > 1))
        self.lines.append(f"i = {self.flat(reversed(range(self.rank)))}")

    def flat(self, fastest_first):
        terms, stride = [], 1
        for axis in fastest_first:
            terms.append(f"i{axis} * {stride}")
            stride *= self.shape[axis]
        return " + ".join(terms)

    def pointer(self, dtype):
        self.inputs.add(dtype)
        return f"{dtype}_ptr"

    def output(self, dtype, label, code, relative=0.0, absolute=0.0):
        self.outputs.append(
            {"dtype": dtype, "label": label, "code": code, "relative": relative, "absolute": absolute}
        )
        return f"out{len(self.outputs) - 1} + pid * {self.size}"

    def emit(self, label, code, dtype, *, last=False, relative=0.0, absolute=0.0, before=()):
        value = Value(f"v{len(self.outputs)}", dtype)
        self.lines += [line.replace("$", value.name) for line in (*before, f"$ = {code}")]
        pointer = self.output(dtype, label, "; ".join([*before, code]), relative, absolute)
        self.lines.append(f"tl.store({pointer} + i, {value})")
        if not (last or relative or absolute):
            self.values.append(value)
        return value

    def operand(self, dtypes):
        dtype = self.pick(dtypes) if isinstance(dtypes, tuple) else dtypes
        known = [value for value in self.values if value.dtype == dtype]
        return self.pick(known) if known and self.random.random() < 0.6 else self.load(dtype)

    def tame(self, dtype, most=1):
        """Small whole numbers, whose sums are exact in any order."""
        return f"(({self.operand('uint8')} % {2 * most + 1}).to(tl.int32) - {most}).to(tl.{dtype})"

    def axis(self):
        return self.random.randrange(self.rank)

    def load(self, dtype, offsets=None):
        start = f"{self.pointer(dtype)} + pid * 48 + {self.pick((0, 16, 512, self.random.randrange(1000)))}"
        if offsets:
            return self.emit(f"load {dtype}", f"tl.load({self.pointer(dtype)} + {offsets})", dtype)
        patterns = ("i", "i", "i * 3", f"{self.size - 1} - i", self.flat(range(self.rank)), "i // 4")
        offsets = self.pick(patterns)
        mask = self.pick(("", "", "", "i < n", "i0 % 3 != 1", "(i >= 2) & (i < sixteen)", "flag"))
        other = self.pick(("0.0", "1.5", "float('-inf')") if "float" in dtype else ("0", "1", "-7"))
        masking = f", mask={mask}, other={other}" if mask else ""
        return self.emit(f"load {dtype}", f"tl.load({start} + ({offsets}){masking})", dtype)

    def integers(self):
        a = self.operand((*INTS, "int1"))
        b = self.operand(a.dtype)
        form = self.pick(
            ("{} + {}", "{} - {}", "{} * {}", "{} & {}", "{} | {}", "{} ^ {}", "~{}", "-{}", "tl.abs({})",
             "tl.maximum({}, {})", "tl.minimum({}, {})")
        )  # fmt: skip
        self.emit(f"{form} {a.dtype}", form.format(a, b), a.dtype)

    def division(self):
        a = self.operand(INTS)
        b, sign = self.operand(a.dtype), self.pick(("//", "%"))
        divisor = self.pick((f"(({b} & -2) | 2)" if a.dtype in SIGNED else f"({b} | 1)", "7", "4"))
        self.emit(f"{sign} {a.dtype}", f"{a} {sign} {divisor}", a.dtype)

    def shift(self):
        a, sign = self.operand(INTS), self.pick(("<<", ">>"))
        self.emit(f"{sign} {a.dtype}", f"{a} {sign} ({self.operand(a.dtype)} & {bits(a.dtype) - 1})", a.dtype)

    def undefined_in_llvm(self):
        """Shifts by too much, and division by 0, on values that the compiler cannot see."""
        dtype, sign = self.pick(("int32", "int64", "uint32", "uint64")), self.pick(("<<", ">>", "//", "%"))
        dtype = (
            dtype if sign in "<<>>" else dtype.replace("64", "32")
        )  # In 64 bits it depends on the neighbours.
        a, b = self.load(dtype), f"tl.load({self.pointer(dtype)} + i)"
        self.emit(f"unguarded {sign} {dtype}", f"{a} {sign} {b}", dtype, last=True)

    def high_product(self):
        a = self.operand(("int32", "uint32", "int64", "uint64"))
        self.emit(f"umulhi {a.dtype}", f"tl.umulhi({a}, {self.operand(a.dtype)})", a.dtype)

    def floats(self):
        a = self.operand(FLOATS)
        b, c = self.operand(a.dtype), self.operand(a.dtype)
        nans = ", propagate_nan=tl.PropagateNan.ALL)"
        form = self.pick(
            ("{} + {}", "{} - {}", "{} * {}", "-{}", "tl.abs({})", "tl.fma({}, {}, {})", "{} * {} + {}",
             "{2} - {0} * {1}", "tl.maximum({}, {})", "tl.minimum({}, {})", "tl.maximum({}, {}" + nans,
             "tl.minimum({}, {}" + nans, "tl.clamp({}, -1.0, 2.5)", "tl.clamp({}, -2.0, 2.0)",
             "tl.clamp({}, -1.0, 2.5" + nans, "tl.where({0} < {1}, {2}, {0})")
        )  # fmt: skip
        if "*" in form:
            # A product is fused into a sum only if it has no other use, and need not change threads on the way.
            a, b, c = (self.load(a.dtype, f"{16 * self.random.randrange(99)} + i") for _ in range(3))
        code = f"({form.format(a, b, c)}).to(tl.{a.dtype})"
        self.emit(f"{form} {a.dtype}", code, a.dtype, last="*" in form)

    def comparison(self):
        a, sign = self.operand((*NUMBERS, "int1")), self.pick(("<", "<=", ">", ">=", "==", "!="))
        b = self.pick((self.operand(a.dtype), self.operand(NUMBERS), self.pick(CONSTANTS), "minus"))
        self.emit(f"{sign} {a.dtype}", f"{a} {sign} {b}", "int1")

    def logic(self):
        form = self.pick(("{} and {}", "{} or {}", "not {}", "{} & ~{}"))
        self.emit(form, form.format(self.operand("int1"), self.operand("int1")), "int1")

    def promotion(self):
        a = self.operand((*NUMBERS, "int1"))
        b = self.pick((self.operand(NUMBERS), self.pick(CONSTANTS), self.pick(list(SCALARS))))
        form = self.pick(
            ("{} + {}", "{} * {}", "{} - {}", "tl.maximum({}, {})", "tl.where(i % 2 == 0, {}, {})")
        )
        code = form.format(*self.random.sample([a, b], 2))
        self.emit(f"mixed {form}", f"({code}).to(tl.float64)", "float64", last=True)

    def cast(self):
        a, to = self.operand((*NUMBERS, "int1")), self.pick((*NUMBERS, "int1"))
        if a.dtype in FLOATS and to in INTS:
            loaded = self.load(a.dtype)
            # Out of range, a conversion to uint8 spills into the lanes beside it.
            loaded = f"tl.where({loaded} < 256, {loaded}, 0)" if to == "uint8" else loaded
            # Out of range, these have one result only if they are stored at once.
            if bits(to) == 8 or (a.dtype, bits(to)) == ("float16", 64):
                self.emit(f"{a.dtype} stored as {to}", f"{loaded}.to(tl.{to})", to, last=True)
                loaded = f"tl.clamp({loaded}.to(tl.float32), {'-128, 127' if to in SIGNED else '0, 255'})"
            whole = self.emit(f"{a.dtype} to {to}", f"{loaded}.to(tl.{to})", to)
            # The compiler may see through a conversion and the one after it.
            back = self.pick(NUMBERS)
            self.emit(f"{to} from a float to {back}", f"{whole}.to(tl.{back})", back)
        else:
            self.emit(f"{a.dtype} to {to}", f"{a}.to(tl.{to})", to)

    def narrow_cast(self):
        wide, narrow = self.pick(FLOATS[:3]), self.pick(FP8)
        self.emit(f"{wide} to {narrow}", f"{self.operand(wide)}.to(tl.{narrow})", narrow)
        self.emit(f"{narrow} to {wide}", f"{self.operand(narrow)}.to(tl.{wide})", wide)
        to = self.pick(("float16", "bfloat16", "float8e5"))
        code = f"{self.operand('float32')}.to(tl.{to}, fp_downcast_rounding='rtz')"
        self.emit(f"towards zero to {to}", code, to)

    def bitcast(self):
        a = self.load(self.pick(NUMBERS))
        to = self.pick([dtype for dtype in NUMBERS + FP8 if bits(dtype) == bits(a.dtype)])
        self.emit(f"bits of {a.dtype}", f"{a}.to(tl.{to}, bitcast=True)", to)

    def rounded_exactly(self):
        form = self.pick(("tl.floor({})", "tl.ceil({})", "tl.sqrt_rn({})", "tl.div_rn({}, {})"))
        dtype = "float32" if "_rn" in form else self.pick(FLOATS[2:])
        self.emit(f"{form} {dtype}", form.format(self.operand(dtype), self.operand(dtype)), dtype)

    def approximate(self):
        dtype = self.pick(FLOATS[2:])
        name = self.pick(("exp", "exp2", "log", "log2", "sin", "cos", "sqrt", "rsqrt", "erf", "sigmoid"))
        code = f"tl.{name}({self.operand(dtype)})"
        self.emit(f"{name} {dtype}", code, dtype, relative=2 * ROUNDING[dtype], absolute=2e-38)

    def quotient(self):
        a = self.operand(NUMBERS)
        code = f"({a} / {self.operand(a.dtype)}).to(tl.float64)"
        self.emit(f"/ {a.dtype}", code, "float64", relative=ROUNDING["float32"], absolute=3e-45)

    def remainder(self):
        a = self.operand(FLOATS[2:])
        self.emit(f"% {a.dtype}", f"{a} % {self.operand(a.dtype)}", a.dtype, last=True)

    def library(self):
        name, arguments, result = self.pick(libdevice_signatures())
        operands = [str(self.load(dtype)) for dtype in arguments]
        if name in ("jn", "yn"):
            operands[0] += " & 3"
        if name in ("cbrt", "rcbrt", "pow", "ldexp", "scalbn", "logb"):  # Nonsense for a subnormal number.
            operands = [f"tl.where(tl.abs({one}) < 1.2e-38, 0, {one})" for one in operands]
        if name == "pow" and "int32" in arguments:  # Each squaring adds to the error.
            operands[1] += " % 4"
        is_exact = "float" not in result or re.search(r"_r[nzud]$|_as_|^fma$|hiloint", name)
        # CUDA promises the fast functions, and Bessel's, only an absolute error on a limited range.
        is_rough = re.match(r"fast_|[jy][01n]$|lgamma|rcp64h", name)
        if is_rough:
            operands = [
                f"tl.minimum(tl.maximum(tl.abs({one}), 0.01), 1.5)" if "float" in dtype else one
                for one, dtype in zip(operands, arguments, strict=True)
            ]
        relative = 0.0 if is_exact else 1e-5 if is_rough else 4 * ROUNDING[result]
        absolute = 0.0 if is_exact else 1e-5 if is_rough else 2e-38
        code = f"libdevice.{name}({', '.join(operands)})"
        self.emit(f"{name} {arguments[-1]}", code, result, last=True, relative=relative, absolute=absolute)

    def reduction(self):
        name = self.pick(("sum", "max", "min", "argmax", "argmin", "xor_sum", "reduce"))
        dtype = self.pick(INTS if name in ("xor_sum", "reduce") else NUMBERS + ("int1",) * (name[0] != "a"))
        a = self.tame(dtype) if name == "sum" and dtype in FLOATS else self.operand(dtype)
        if name == "sum" and dtype == "bfloat16":
            a = f"tl.where(i < 256, {a}, 0)"
        if name.startswith("arg") and dtype in FLOATS:  # With NaN, the result depends on the layout.
            a = f"tl.where({a} != {a}, 0, {a})"
        axis = self.axis() if name.startswith("arg") else self.pick((self.axis(), None))
        code = f"tl.{name}({a}, {axis}, {'larger, ' * (name == 'reduce')}keep_dims=True)"
        self.emit(f"{name} {dtype}", code, "float64" if dtype in FLOATS else "int64", last=True)

    def scan(self):
        name, dtype, reverse = self.pick(("cumsum", "cumprod")), self.pick(NUMBERS), self.pick((True, False))
        a = self.tame(dtype) if dtype in FLOATS else self.operand(dtype)
        code = f"tl.{name}({a}, {self.axis()}, reverse={reverse})"
        self.emit(f"{name} {dtype}", code, "float64" if dtype in FLOATS else "int64", last=True)
        pair = f"({self.operand('int32')}, {self.operand('int32')})"
        self.emit("affine scan", f"tl.associative_scan({pair}, {self.axis()}, affine)[1]", "int32")

    def rearrangement(self):
        a = self.operand(NUMBERS)
        b, axis = self.operand(a.dtype), self.axis()
        order = tuple(self.random.sample(range(self.rank), self.rank))
        indices = f"({self.operand('uint8')} % {min(self.shape[axis], 128)}).to(tl.int32)"
        label, code = self.pick((
            ("flip", f"tl.flip({a}, {axis})"),
            ("permute", f"tl.reshape(tl.permute({a}, {order}), {self.shape})"),
            ("join", f"tl.split(tl.join({a}, {b}))[1]"),
            ("interleave", f"tl.split(tl.trans(tl.reshape(tl.interleave({a}, {b}), (2, {self.size}))))[0]"
                           f".reshape({self.shape})"),
            ("gather", f"tl.gather({a}, {indices}, {axis})"),
        ))  # fmt: skip
        self.emit(label, code, a.dtype)

    def sorting(self):
        if self.size <= 64:
            a = self.operand(("int32", "uint8", "int64", "float32", "float16"))
            code = f"tl.sort(tl.where({a} != {a}, 0, {a}), descending={self.pick((True, False))})"
            self.emit(f"sort {a.dtype}", code, a.dtype, last=True)

    def histogram(self):
        modulus = self.pick((5, self.size, 2 * self.size))
        values = f"({self.operand('int32')} % {modulus}).reshape({self.size})"
        mask = self.pick(("", f", mask={values} >= 0", f", mask=tl.arange(0, {self.size}) < n"))
        mask *= self.rank == 1  # Triton 3.6 reorders what was reshaped for a histogram, and not its mask.
        self.emit("histogram", f"tl.histogram({values}, {self.size}{mask}).reshape({self.shape})", "int32")

    def dot(self):
        if self.rank != 2 or min(self.shape) < 16:
            return
        columns = self.shape[1]
        dtype = self.pick(FLOATS + ("int8", *FP8) * (columns == 32))
        a = f"{self.tame('float32', 3)}.to(tl.{dtype})"
        b = f"(tl.arange(0, {columns})[:, None] * 5 + tl.arange(0, {columns})[None, :] * 3) % 7 - 3"
        extra = self.pick(("", ", out_dtype=tl.float16")) if dtype == "float16" else ""
        if dtype == "float32":  # Too many digits for tf32, and few enough to add exactly.
            a, extra = (
                f"({a} * 1.000244140625)",
                f", input_precision='{self.pick(('tf32', 'ieee', 'tf32x3'))}'",
            )
        code = f"tl.dot({a}, ({b}).to(tl.float32).to(tl.{dtype}){extra})"
        self.emit(f"dot {dtype}{extra}", code, "float64", last=True)

    def scaled_dot(self):
        if self.shape != (32, 32):
            return
        square, name = "tl.arange(0, 32)[:, None]", self.pick(("e2m1", "e4m3", "e5m2"))
        scale = f"({square} % 5 + 125).to(tl.uint8)"
        a = f"tl.load({self.pointer('uint8')} + {square} * 16 + tl.arange(0, 16)[None, :])"
        if name != "e2m1":
            a = f"{self.tame('float32', 3)}.to(tl.{FP8[name == 'e5m2']})"
        code = f"tl.dot_scaled({a}, {scale}, '{name}', {self.tame('bfloat16', 3)}, None, 'bf16')"
        self.emit(f"dot_scaled {name}", code, "float32", last=True)

    def random_numbers(self):
        seed, offsets = self.pick(("n", "huge", "minus", "7")), self.operand(("int32", "uint32", "int64"))
        self.emit(f"randint {offsets.dtype}", f"tl.randint4x({seed}, {offsets})[{self.axis()}]", "uint32")
        self.emit("rand", f"tl.rand({seed}, {offsets})", "float32", last=True)
        self.emit("randn", f"tl.randn({seed}, {offsets})", "float32", absolute=1e-5)

    def loop(self):
        start, end, step = self.pick((
            ("0", "n", "4"), ("n", "0", "-5"), ("n", "0", "minus"), ("minus", "n", "sixteen"), ("n", "3", "1"),
            ("pid", "5", "one + 1"), ("huge", "huge + 9", "4"), ("4", "minus", "-2"), ("0", "pid", "1"),
            ("n", "-1", "-one"), ("n", "0", "-2 - pid"), ("n.to(tl.uint32)", "0", "-6"), ("n", "-1", "back"),
        ))  # fmt: skip
        kind = self.pick(("range({})", "tl.range({}, num_stages=3)", "tl.range({}, loop_unroll_factor=2)"))
        header = kind.format(f"{start}, {end}, {step}")
        body = f"    $ = $ * 3 + k$ + tl.load({self.pointer('int64')} + i + (k$ & 15))"
        before = ("back = -4", f"$ = {self.operand('int64')}", f"for k$ in {header}:", body)
        self.emit(f"range({start}, {end}, {step})", "$", "int64", before=before)

    def branch(self):
        a, test = self.operand("int32"), self.pick(("pid == 0", "flag", "minus", "n > 30 or pid", "scale"))
        label, before = self.pick((
            ("if", (f"if {test}:", f"    $ = {a} + 1", f"elif tl.max({a}) > 9:", f"    $ = {a} * 2", "else:",
                    f"    $ = -{a}")),
            ("while", (f"$ = {a} & 63", "while tl.max($) > 3:", "    $ = $ // 2")),
            ("ternary", (f"$ = {a} if {test} else {a} - 1",)),
            ("static_range", (f"$ = {a}", "for k$ in tl.static_range(5, 0, -2):", "    $ = ($ << 1) + k$")),
            ("map_elementwise", (f"$ = tl.map_elementwise(collatz, {a} & 1023)",)),
        ))  # fmt: skip
        self.emit(label, "$", "int32", before=before)

    def scalar(self):
        code = self.pick((
            "n // minus", "n % minus", "-7 // 2", "-7 % 3", "minus // 2", "minus % 2", "tl.cdiv(minus, 2)",
            "min(n, pid, 3)", "max(minus, -9)", "n * 2147483647", "huge * n", "n / 2", "scale * 3", "flag + flag",
            "tl.num_programs(0)", "tl.extra.cuda.num_warps()", "tl.extra.cuda.num_threads()", "minus >> 1",
            "tl.target_info.is_cuda()", "tl.target_info.cuda_capability_geq(9)", "2 ** 10", "1e-50", "16777217",
            "tl.target_info.cuda_capability_geq(10)", "tl.swizzle2d(pid, 3, 5, 7, 2)[1]", "float('nan') != 0",
        ))  # fmt: skip
        self.emit(code, "$ + tl.zeros_like(i).to(tl.float64)", "float64", last=True, before=(f"$ = {code}",))

    def masked_store(self):
        a, to = self.operand(NUMBERS), self.pick((*FLOATS, "int1"))
        mask, offsets = self.operand("int1"), self.pick(("i", f"({self.size - 1} - i)"))
        code = f"+ {offsets}, {a}, mask={mask})"
        self.lines.append(f"tl.store({self.output(to, f'store as {to}', code)} {code}")

    def atomic(self):
        name = self.pick(("add", "max", "min", "and", "or", "xor", "xchg", "cas"))
        floats = {"add": FLOATS, "max": FLOATS[2:], "min": FLOATS[2:], "xchg": FLOATS[2:]}.get(name, ())
        dtype = self.pick(("int32", "int64", "uint32", "uint64", *floats))
        a = self.tame(dtype) if dtype in FLOATS and name == "add" else self.operand(dtype)
        if dtype in FLOATS and name != "add":
            a = f"tl.where({a} != {a}, -2, {a})"
        offsets = "i" if name in ("xchg", "cas") else self.pick(("i", "i % 5", "i // 4"))
        rest = f"{a} & 1, {a}" if name == "cas" else f"{a}, mask={self.operand('int1')}"
        code = f"+ {offsets}, {rest})"
        self.lines.append(f"tl.atomic_{name}({self.output(dtype, f'atomic_{name} {dtype}', code)} {code}")

    def window(self):
        if self.rank != 2 or self.shape[1] < 16:
            return
        dtype = self.pick(("float32", "float16", "int32"))
        rows, columns = self.shape
        tensor = f"{self.pointer(dtype)}, [{rows + 1}, 24], [32, 1]"
        code = f"tl.make_tensor_descriptor({tensor}, [{rows}, {columns}]).load([pid + 2, 16])"
        a = self.emit("descriptor load", code, dtype)
        name = self.pick(("store", "atomic_add", "atomic_max") if dtype == "int32" else ("store",))
        code = f"[{rows - 1}, {columns}], [{columns}, 1], [{rows}, {columns}]).{name}([0, 0], {a})"
        self.lines.append(
            f"tl.make_tensor_descriptor({self.output(dtype, f'descriptor {name}', code)}, {code}"
        )


WEIGHTS = {
    Writer.integers: 5, Writer.division: 2, Writer.shift: 2, Writer.undefined_in_llvm: 1, Writer.high_product: 1,
    Writer.floats: 6, Writer.comparison: 3, Writer.logic: 1, Writer.promotion: 4, Writer.cast: 8,
    Writer.narrow_cast: 1, Writer.bitcast: 1, Writer.rounded_exactly: 1, Writer.approximate: 2, Writer.quotient: 1,
    Writer.remainder: 1, Writer.library: 10, Writer.reduction: 4, Writer.scan: 1, Writer.rearrangement: 2,
    Writer.sorting: 1, Writer.histogram: 1, Writer.dot: 3, Writer.scaled_dot: 2, Writer.random_numbers: 1,
    Writer.loop: 2, Writer.branch: 2, Writer.scalar: 2, Writer.masked_store: 1, Writer.atomic: 2, Writer.window: 1,
}  # fmt: skip


def generate(seed):
    """A kernel's source and how to launch it, as plain data."""
    writer = Writer(seed)
    for operation in writer.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=5):
        operation(writer)
    inputs, programs = sorted(writer.inputs), writer.pick((1, 2))
    parameters = [
        *(f"{name}_ptr" for name in inputs),
        *(f"out{k}" for k in range(len(writer.outputs))),
        *SCALARS,
    ]
    body = "".join(f"    {line}\n" for line in writer.lines)
    return {
        "seed": seed,
        "source": f"{HEADER}@triton.jit\ndef kernel({', '.join(parameters)}):\n{body}",
        "inputs": inputs,
        "outputs": writer.outputs,
        "size": programs * writer.size,
        "programs": programs,
        "warps": writer.pick((1, 2, 4, 8)),
    }
