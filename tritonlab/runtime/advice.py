"""What to do about the errors that newcomers meet, whose own words rarely say.

Each entry is a pattern for the error, a pattern for the line that raised it, and the advice.
The first match wins. This only words a finding; it never decides one.
"""

import re

_IN_A_KERNEL = (
    (r"arange's arguments must be|must have type `constexpr", "",
     "A block's length must be a whole number that is fixed at compile time: a parameter annotated `tl.constexpr`."),
    (r"must be a power of 2", "",
     "Every block has a power-of-two length. Round up with `triton.next_power_of_2` and mask the rest."),
    (r"fp8e4nv not supported in this architecture", "",
     'This fp8 type needs sm_89 or later. To compile for such a card, call `tritonlab.setup(card="H100")`.'),
    (r"Cannot access global variable", "", "Pass it to the kernel as an argument."),
    (r"", r"\btorch\.(float|bfloat|int|half)", "A kernel uses Triton's dtypes, such as `tl.float32`."),
    (r"", r"\b(torch|np|numpy|math)\.\w+\(", "A kernel cannot call other libraries. Look for the same name in `tl`."),
    (r"", r"\btriton\.cdiv\(", "In a kernel, use `tl.cdiv`."),
    (r"", r"\btriton\.next_power_of_2\(", "Work that out in the wrapper, and pass it as a `tl.constexpr`."),
    (r"MatMult|__r?matmul__", "", "A kernel has no `@`. Write `tl.dot(a, b)`."),
    (r"has no attribute 'mean'", "", "There is no mean. Divide a `tl.sum` by the number of real elements."),
    (r"has no attribute '(float|half|double|long|int)'", "", "Convert with `.to`, as in `x.to(tl.float32)`."),
    (r"Unsupported function referenced", "", "A function that a kernel calls needs `@triton.jit` too."),
    (r"Boolean value of Tensor", "", "`if` takes one answer for the whole block. Use a mask or `tl.where`."),
    (r"Expected dtype \['fp32'", "", "Convert first, with `.to(tl.float32)`."),
    (r"Loop-carried variable|re-assigned to", "", "A variable must keep one type and shape through a loop."),
    (r"Mask argument cannot be block type", "", "There is one pointer here: drop the mask, or add offsets."),
    (r"cannot be block type if pointer", "", "One pointer takes one value: reduce the block, or add offsets."),
    (r"__r?pow__|Pow|\*\*", "", "A kernel has no `**`. Write `x * x`."),
    (r"", r"^print\(", 'In a kernel, `print` takes a label first: `print("x", x)`.'),
    (r"", r"\btl\.(max|min)\((?!.*axis)[^()]*,\s*[A-Za-z_]",
     "`tl.max` and `tl.min` reduce one block. To compare two, use `tl.maximum` or `tl.minimum`."),
    (r"_semantic|unsupported tensor index|subscript", r"\w\[",
     "Neither pointers nor blocks can be indexed. Use `tl.load(pointer + offsets)` and `tl.store`."),
    (r"multiple comparison", "", "`&` binds more tightly than `<`: put each comparison in parentheses."),
    (r"invalid axis", "",
     "`axis` counts the block's own axes, from 0, and not the tensor's. A single row has only `axis=0`."),
    (r"Expected pointer argument to have shape", "",
     "The values or the mask have an axis that the pointers lack. Look for a stray `[:, None]`, here or in a load."),
    (r"IncompatibleType|invalid operands|Unsupported ptr type|no attribute '(is_ptr|scalar)'", "",
     "A pointer and a number have changed places. Check the order of the launch's arguments, and for a missing load."),
    (r"make_shape_compatible|Cannot broadcast", "",
     "The blocks' shapes differ. `[:, None]` and `[None, :]` say which axis each one runs along."),
)  # fmt: skip

_ON_THE_HOST = (
    (r"outside of the scope of a kernel", r"\btl\.cdiv\(", "On the host, use `triton.cdiv`."),
    (r"outside of the scope of a kernel|forget to add @triton.jit", r"\btl\.",
     "`tl` functions work only inside a kernel, which needs `@triton.jit` above its `def`."),
    (r"outside of the scope of a kernel", "",
     "A kernel is launched with its grid in square brackets: `kernel[grid](...)`."),
    (r"'function' object is not subscriptable", "",
     "Only a kernel takes a grid. It needs `@triton.jit` above its `def`, and a name that the wrapper does not have."),
    (r"must be torch\.dtype, not dtype", "", "PyTorch takes its own dtypes, such as `torch.float32`."),
)  # fmt: skip

#: Triton's words for these point away from the cause, so the advice stands alone.
_MISLEADING = r"forget to add @triton\.jit|outside of the scope of a kernel|Unsupported function referenced"


def advise(error: str, code: str, *, in_kernel: bool) -> tuple[str, str]:
    """The part of the error that is worth showing, and the advice. Either may be empty."""
    entries = _IN_A_KERNEL if in_kernel else _ON_THE_HOST
    advice = next(
        (text for said, line, text in entries if re.search(said, error) and re.search(line, code)), ""
    )
    if advice and re.search(_MISLEADING, error):
        return "", advice
    return error.partition(" Triton kernels can only access")[0], advice
