"""NVIDIA's libdevice in NumPy. What a GPU only approximates is computed in float64, then rounded."""

import ctypes
import functools
import platform
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tritonlab.runtime.errors import MachineLimitError
from tritonlab.runtime.formats import flushed, saturated

Function = Callable[..., Any]

_LIBM = ctypes.CDLL("libm.so.6")
#: The arguments of C's `fesetround`.
_MODES = dict(
    zip(
        ("rn", "rd", "ru", "rz"),
        (0, 2 << 22, 1 << 22, 3 << 22) if platform.machine() == "aarch64" else (0, 1 << 10, 2 << 10, 3 << 10),
        strict=True,
    )
)
_TO_WHOLE = {"rn": np.rint, "rd": np.floor, "ru": np.ceil, "rz": np.trunc}
#: These work on the bits, so they keep subnormal numbers.
_KEEP_SUBNORMALS = re.compile("_as_|copysign|signbit|nextafter|_log(2|10)?f")


def from_libm(name: str, *operands: np.ndarray) -> np.ndarray:
    """A function of C's that NumPy lacks, in the operands' own precision."""
    dtype = operands[0].dtype
    number = np.ctypeslib.as_ctypes_type(dtype)
    function = ctypes.CFUNCTYPE(number, *[number] * len(operands))((name + "f" * (dtype == "f4"), _LIBM))
    return np.frompyfunc(function, len(operands), 1)(*operands).astype(dtype)


def _round(x: np.ndarray) -> np.ndarray:
    return np.trunc(x) + np.copysign(abs(x - np.trunc(x)) >= 0.5, x)


def _sinpi(x: np.ndarray) -> np.ndarray:
    whole = np.rint(x)
    return np.sin(np.pi * (x - whole)) * (1 - 2 * (whole % 2))


def _cospi(x: np.ndarray) -> np.ndarray:
    return _sinpi(0.5 - abs(np.fmod(x, 2)))


def _norm(*sides: np.ndarray) -> np.ndarray:
    return functools.reduce(np.hypot, sides)


def _logb(x: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log(abs(x)))


def _ilogb(x: np.ndarray) -> np.ndarray:
    return saturated(_logb(x), np.int32)


def _erfcx(x: np.ndarray) -> np.ndarray:
    """Below 0, SciPy rounds the square before it takes the exponential."""
    from scipy import special  # Slow to import.

    mirrored = special.erfcx(abs(x))
    return np.where(x < 0, 2 * np.exp(x.astype(np.longdouble) ** 2) - mirrored, mirrored)


def _scale(x: np.ndarray, power: np.ndarray) -> np.ndarray:
    return np.ldexp(x, power.astype(np.int32))


#: These take and give float64.
_REAL: dict[str, Any] = {
    "acos": np.arccos, "acosh": np.arccosh, "asin": np.arcsin, "asinh": np.arcsinh, "atan": np.arctan,
    "atan2": np.arctan2, "atanh": np.arctanh, "cospi": _cospi, "sinpi": _sinpi, "exp10": lambda x: 10.0**x,
    "erfcx": _erfcx,
    "fdim": lambda x, y: np.where(x <= y, 0, x - y), "fdivide": np.divide, "finite": np.isfinite,
    "isfinite": np.isfinite, "ilogb": _ilogb, "logb": _logb, "ldexp": _scale, "scalbn": _scale,
    "llrint": lambda x: saturated(np.rint(x), np.int64), "llround": lambda x: saturated(_round(x), np.int64),
    "nearbyint": np.rint, "norm3d": _norm, "norm4d": _norm, "pow": np.power, "powi": np.power,
    "rcbrt": lambda x: 1 / np.cbrt(x), "rcp64h": np.reciprocal, "round": _round,
    "remainder": functools.partial(from_libm, "remainder"), "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    **dict.fromkeys(("rsqrt", "frsqrt_rn"), lambda x: 1 / np.sqrt(x)),
    **dict.fromkeys(("rhypot", "rnorm3d", "rnorm4d"), lambda *sides: 1 / _norm(*sides)),
} | {
    name: getattr(np, name)
    for name in (
        "cbrt", "ceil", "copysign", "cos", "cosh", "exp", "exp2", "expm1", "fabs", "floor", "fmax", "fmin",
        "fmod", "hypot", "isinf", "isnan", "log", "log10", "log1p", "log2", "rint", "signbit", "sin", "sinh",
        "sqrt", "tan", "tanh", "trunc",
    )
}  # fmt: skip
_IN_SCIPY = {
    "lgamma": "gammaln", "normcdf": "ndtr", "normcdfinv": "ndtri", "tgamma": "gamma", "jn": "jv",
    "cyl_bessel_i0": "i0", "cyl_bessel_i1": "i1",
} | {name: name for name in ("erf", "erfc", "erfcinv", "erfinv", "j0", "j1", "y0", "y1", "yn")}  # fmt: skip
#: These are rounded as the end of their name says.
_ROUNDED: dict[str, Function] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "rcp": np.reciprocal,
    "sqrt": np.sqrt, "fma": functools.partial(from_libm, "fma"),
}  # fmt: skip


def _low_24(x: int, signed: bool) -> int:
    return (x + (signed << 23)) % 2**24 - (signed << 23)


def _permute_bytes(x: int, y: int, selector: int) -> int:
    source = (x % 2**32 | y % 2**32 << 32).to_bytes(8, "little")
    return int.from_bytes(bytes(source[selector >> 4 * place & 7] for place in range(4)), "little")


#: These take a width in bits, then Python's integers. The result is cut to its type.
_INTEGER: dict[str, Any] = {
    "abs": lambda bits, x: abs(x),
    "brev": lambda bits, x: int(f"{x % 2**bits:0{bits}b}"[::-1], 2),
    "byte_perm": lambda bits, *operands: _permute_bytes(*operands),
    "clz": lambda bits, x: bits - (x % 2**bits).bit_length(),
    "ffs": lambda bits, x: (x & -x).bit_length(),
    "hadd": lambda bits, x, y: (x + y) >> 1,
    "hiloint2double": lambda bits, high, low: high << 32 | low % 2**32,
    "mul24": lambda bits, x, y: _low_24(x, True) * _low_24(y, True),
    "umul24": lambda bits, x, y: _low_24(x, False) * _low_24(y, False),
    "mulhi": lambda bits, x, y: x * y >> bits,
    "popc": lambda bits, x: (x % 2**bits).bit_count(),
    "rhadd": lambda bits, x, y: (x + y + 1) >> 1,
    "sad": lambda bits, x, y, total: abs(x - y) + total,
}


def _convert(kind: str, dtype: np.dtype, mode: str, x: np.ndarray) -> np.ndarray:
    if dtype.kind == "f":
        return x.astype(dtype)
    return saturated(_TO_WHOLE[mode](x), f"{'u' if kind[0] == 'u' else 'i'}{dtype.itemsize}")


def call(symbol: str, operands: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """`dtype` is the result's."""
    if _KEEP_SUBNORMALS.search(symbol):
        return _compute(symbol, operands, dtype)
    return flushed(_compute(symbol, list(map(flushed, operands)), dtype).astype(dtype))


def _compute(symbol: str, operands: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    name = re.sub(r"^__nv_(fast_)?", "", symbol)
    if match := re.fullmatch(rf"(?:[fd]?({'|'.join(_ROUNDED)})f?|\w+2(\w+))_(r[ndzu])|(fma)f?", name):
        function = _ROUNDED.get(match[1] or match[4]) or functools.partial(
            _convert, match[2], dtype, match[3]
        )
        _LIBM.fesetround(_MODES[match[3] or "rn"])
        try:
            return function(*operands)
        finally:
            _LIBM.fesetround(_MODES["rn"])
    if "_as_" in name:
        return operands[0].view(dtype)
    if name in ("double2hiint", "double2loint"):
        return operands[0].view(np.int64) >> 32 * ("hi" in name)
    if name.startswith("nextafter"):
        return np.nextafter(*operands)
    if integer := _INTEGER.get(name) or _INTEGER.get(re.sub(r"^u|ll|64", "", name)):
        bits = 8 * operands[0].itemsize
        lanes = np.frompyfunc(lambda *lane: integer(bits, *lane) % 256**dtype.itemsize, len(operands), 1)
        return lanes(*operands).astype(f"u{dtype.itemsize}").view(dtype)
    for stem in (name, name[:-1]):  # A last letter may name the precision, as in tanhf.
        if stem in _REAL or stem in _IN_SCIPY:
            return np.asarray(_real(stem)(*(operand.astype(np.float64) for operand in operands)))
    raise MachineLimitError(f"The interpreter has no stand-in for `{symbol}`.")


def _real(name: str) -> Function:
    if name in _REAL:
        return _REAL[name]
    from scipy import special  # Slow to import.

    function = getattr(special, _IN_SCIPY[name])
    # SciPy gives NaN at infinity.
    return (lambda x: function(np.clip(x, -1e4, 1e4))) if name.startswith("cyl_bessel") else function
