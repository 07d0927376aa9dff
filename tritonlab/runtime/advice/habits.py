"""How a kernel says what PyTorch, NumPy, Python and CUDA C say otherwise.

A key lists the names that mean one thing. The tests compile all that stands in backticks.
"""

LIBDEVICE = "from triton.language.extra import libdevice"


def _by_name(table: dict[str, str]) -> dict[str, str]:
    return {name: text for names, text in table.items() for name in names.split()}


#: By the name of a method, a function or a constant, whichever library it comes from.
OPERATIONS = _by_name({
    "mean average avg": "Divide a `tl.sum` by the number of real elements: `tl.sum(x, axis=0) / n`.",
    "var variance std": "Work it out from sums. With `d = tl.where(mask, x - tl.sum(x, axis=0) / n, 0.0)`, the "
        "variance "
        "is `tl.sum(d * d, axis=0) / n`, and `tl.sqrt` of that is the standard deviation. PyTorch divides by `n "
        "- 1` unless it is "
        "told otherwise.",
    "norm vector_norm": "The Euclidean norm is `tl.sqrt(tl.sum(x * x, axis=0))`.",
    "prod product": "Multiply along an axis with `tl.cumprod(x, axis=0)`, or give `tl.reduce` a helper that "
        "multiplies.",
    "amax reduce_max": "Write `tl.max(x, axis=0)`.",
    "amin reduce_min": "Write `tl.min(x, axis=0)`.",
    "reduce_sum": "Write `tl.sum(x, axis=0)`.",
    "any": "Reduce the booleans as integers: `tl.max(mask.to(tl.int32)) > 0`.",
    "all": "Reduce the booleans as integers: `tl.min(mask.to(tl.int32)) > 0`.",
    "count_nonzero count": "Write `tl.sum((x != 0).to(tl.int32))`.",
    "logsumexp": "With `top = tl.max(x, axis=0)`, it is `top + tl.log(tl.sum(tl.exp(x - top), axis=0))`.",
    "log_softmax": "With `z = x - tl.max(x, axis=0)`, it is `z - tl.log(tl.sum(tl.exp(z), axis=0))`.",
    "values indices": "A reduction gives the values alone: `tl.max(x, axis=0)`. For their places, use "
        "`tl.argmax(x, axis=0)`.",
    "relu": "Write `tl.maximum(x, 0.0)`.",
    "leaky_relu": "Write `tl.where(x > 0, x, 0.01 * x)`.",
    "silu swish": "Write `x * tl.sigmoid(x)`.",
    "gelu": "Write `0.5 * x * (1 + tl.erf(x * 0.7071067811865476))`.",
    "softplus": "Write `tl.maximum(x, 0.0) + tl.log(1 + tl.exp(-tl.abs(x)))`.",
    "tanh": f"Write `2 * tl.sigmoid(2 * x) - 1`, or `libdevice.tanh(x)` after `{LIBDEVICE}`.",
    "pow power": f"Write `x * x` for a square, `tl.sqrt(x)` for a root, or `libdevice.pow(x, y)` after `{LIBDEVICE}`.",
    "square": "Write `x * x`.",
    "reciprocal": "Write `1.0 / x`.",
    "neg negative": "Write `-x`.",
    "sign sgn": "Write `tl.where(x > 0, 1.0, tl.where(x < 0, -1.0, 0.0))`.",
    "round rint around": f"To round halves to even, as PyTorch does, write `libdevice.rint(x)` after `{LIBDEVICE}`.",
    "ln": "The natural logarithm is `tl.log(x)`.",
    "fabs absolute": "Write `tl.abs(x)`.",
    "fmax": "Write `tl.maximum(x, y)`.",
    "fmin": "Write `tl.minimum(x, y)`.",
    "arcsin arccos arctan arctan2": f"These are `libdevice.asin(x)`, `libdevice.acos(x)`, `libdevice.atan(x)` and "
        f"`libdevice.atan2(y, x)`, after `{LIBDEVICE}`.",
    "clamp clip clamp_min clamp_max hardtanh": "Write `tl.clamp(x, low, high)` for floats. For one bound, or for "
        "integers, write `tl.maximum(x, low)` or `tl.minimum(x, high)`.",
    "lerp": "Write `x + value * (y - x)`.",
    "isnan is_nan": "Only NaN differs from itself, so write `x != x`.",
    "isinf is_inf": 'Write `tl.abs(x) == float("inf")`.',
    "isfinite is_finite": 'Write `tl.abs(x) < float("inf")`.',
    "nan_to_num": "To put 0 in place of NaN, write `tl.where(x != x, 0.0, x)`.",
    "inf Inf INF infinity INFINITY NINF neg_inf": 'Write `float("inf")` or `float("-inf")`.',
    "nan NaN NAN": 'Write `float("nan")`.',
    "pi PI M_PI": "Write `math.pi`, after `import math`.",
    "finfo iinfo FLT_MAX": 'For a value beyond all others, write `float("inf")` or `float("-inf")`. Or work the '
        'limit out '
        "in the wrapper, and pass it in.",
    "add sub subtract mul multiply div divide true_divide floor_divide mod remainder":
        "Use the operator: `x + y`, `x - y`, `x * y`, `x / y`, `i // n` or `i % n`.",
    "divmod": "Write `i // n` and `i % n`.",
    "ceil_div ceildiv div_up": "Write `tl.cdiv(n, BLOCK)`.",
    "eq ne lt le gt ge equal greater less": "Use the operator, as in `x == y` or `x < y`.",
    "logical_and logical_or logical_not logical_xor bitwise_and bitwise_or bitwise_xor bitwise_not":
        "Use the operator, as in `(x > 0) & mask`, `(x > 0) | mask`, `(x > 0) ^ mask` or `~mask`.",
    "masked_fill": "To put a value where a mask is true, write `x = tl.where(mask, value, x)`.",
    "where": "Write `tl.where(mask, x, y)`, which takes `x` where the mask is true.",
    "masked_select nonzero unique": "A block's shape is fixed, so lanes cannot be dropped. Blank them with "
        "`tl.where(mask, x, 0.0)`, or skip them with `tl.store(pointers, x, mask=mask)`.",
    "tril triu": "Compare the indices. The lower triangle is `tl.where(rows[:, None] >= columns[None, :], a, 0.0)`.",
    "eye identity": "Compare the indices: `tl.where(rows[:, None] == columns[None, :], 1.0, 0.0)`.",
    "matmul mm bmm einsum tensordot linear": "The product of two tiles is `tl.dot(a, b)`.",
    "outer": "Broadcast a column against a row: `x[:, None] * y[None, :]`.",
    "t transpose swapaxes mT": "Write `tl.trans(a)`.",
    "unsqueeze newaxis": "Add an axis with `x[:, None]` or `x[None, :]`.",
    "squeeze flatten": "Write `tl.ravel(a)` for one axis, or `tl.reshape(a, (BLOCK * BLOCK,))` with the shape "
        "that you want.",
    "expand expand_as repeat tile": "Operators broadcast by themselves. To do it by hand, write "
        "`tl.broadcast_to(x[:, None], (BLOCK, BLOCK))`.",
    "view_as reshape_as": "Write `tl.reshape(x, y.shape)`.",
    "concatenate concat stack hstack vstack": "Store each part at its own offsets. `tl.join(x, y)` stacks two "
        "blocks along "
        "a new last axis.",
    "chunk unbind narrow": "Load each part with its own offsets, as in `tl.load(x_ptr + BLOCK + i)`.",
    "roll": "Load with shifted offsets, as in `tl.load(x_ptr + (i + 1) % n)`.",
    "take index_select take_along_dim": "Load from computed offsets, as in `tl.load(x_ptr + i)`, or pick from a "
        "block with "
        "`tl.gather(x, i, axis=0)`.",
    "scatter": "Store at computed offsets: `tl.store(x_ptr + i, y, mask=mask)`.",
    "scatter_add index_add atomicAdd": "Write `tl.atomic_add(pointers, y, mask=mask)`.",
    "atomic_sub atomicSub": "Add the negative: `tl.atomic_add(pointers, -x, mask=mask)`.",
    "sorted": "Write `tl.sort(x)`.",
    "reversed": "Reverse a block with `tl.flip(x, 0)`. To count down, loop over `range(n - 1, -1, -1)`.",
    "float double half bfloat16 long int short bool astype type_as to_dtype convert":
        "Convert with `x.to(tl.float32)`, `x.to(tl.float16)`, `x.to(tl.int64)` or `x.to(y.dtype)`.",
    "size len nelement length": "A block's shape is a constant, as in `x.shape[0]`, and counts the masked lanes "
        "too. For the "
        "tensor's own length, pass an argument.",
    "dim ndim ndimension": "Write `len(x.shape)`.",
    "stride strides": "Strides belong to the tensor in memory. Read them in the wrapper, and pass each as an argument.",
    "contiguous clone copy detach cpu cuda data": "A block is a value in registers, with no storage or device, "
        "so leave it "
        "out. `y = x` is as good as a copy.",
    "device": "A block is always on the GPU, so leave the device out.",
    "item tolist numpy": "Nothing goes back to Python while a kernel runs. A scalar such as `tl.sum(x)` can be "
        "used as it "
        'is, and `tl.device_print("x", x)` shows a value.',
    "ones new_ones": "Write `tl.full((BLOCK,), 1.0, tl.float32)`.",
    "ones_like full_like fill": "Write `tl.full(x.shape, value, x.dtype)`.",
    "empty empty_like new_zeros new_empty zero": "Start from `tl.zeros((BLOCK,), tl.float32)` or "
        "`tl.zeros_like(x)`. Memory "
        "for a result is allocated in the wrapper.",
    "array asarray as_tensor": "Build a block from `tl.arange(0, BLOCK)` or `tl.full((BLOCK,), value, "
        "tl.float32)`, or load it.",
    "linspace": "Scale the indices: `low + tl.arange(0, BLOCK) * ((high - low) / (BLOCK - 1))`.",
    "rand_like random uniform": "Write `tl.rand(seed, i)`, with a seed from the wrapper and each lane's own offset.",
    "randn_like normal": "Write `tl.randn(seed, i)`, with a seed from the wrapper and each lane's own offset.",
    "dropout bernoulli": "Draw with `tl.rand(seed, i)`, and choose with `tl.where`.",
    "blockIdx block_idx block_id get_program_id program_idx": "This program's number is `tl.program_id(0)`.",
    "gridDim grid_dim grid_size num_blocks": "The number of programs is `tl.num_programs(0)`.",
    "threadIdx thread_idx thread_id blockDim block_dim": "A program works on a whole block, and does not see its "
        "threads. "
        "Its offsets are `tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)`.",
    "__syncthreads syncthreads sync_threads barrier sync synchronize": "The compiler adds the waits that blocks need. "
        "Between a store and a load of the same memory, write `tl.debug_barrier()`.",
    "shared shared_memory": "The compiler manages shared memory. Keep values in a block, such as "
        "`tl.zeros((BLOCK,), tl.float32)`.",
    "print printf debug_print": 'Write `tl.device_print("x", x)` for values, or `tl.static_print(x.shape)` for '
        'constants.',
    "type": "A value's type is `x.dtype`, and `x.to(tl.float32)` converts it.",
    "enumerate zip map filter": "Work on whole blocks, where `tl.arange(0, BLOCK)` numbers the lanes, or loop "
        "over `range(n)`.",
    "append extend": "A list cannot grow in a kernel. Keep a running value, as in `x += y`, or store each result "
        "as it is made.",
    "next_power_of_2": "Work that out in the wrapper, with `triton.next_power_of_2`, and pass it as a `tl.constexpr`.",
    "true false": "Write `True` or `False`.",
})  # fmt: skip

#: Other libraries' names for Triton's dtypes.
DTYPES = _by_name({
    "float f32 fp32 single": "float32", "half f16 fp16": "float16", "bf16 bfloat": "bfloat16",
    "double f64 fp64": "float64", "int i32": "int32", "long i64": "int64", "short": "int16",
    "bool bool_ boolean": "int1", "float8_e4m3fn": "float8e4nv", "float8_e5m2": "float8e5",
})  # fmt: skip

#: Each holds the names that libraries have for one parameter.
KEYWORDS = (
    ("axis", "dim", "dims", "axes"),
    ("keep_dims", "keepdim", "keepdims", "keep_dim"),
    ("other", "default", "fill", "fill_value", "value", "padding_value", "pad"),
    ("shape", "size"),
    ("mask", "where"),
    ("end", "stop"),
    ("min", "a_min", "low"),
    ("max", "a_max", "high"),
    ("out_dtype", "dtype"),
    ("input_precision", "precision"),
)

#: Keywords that have no other name in a kernel.
NO_KEYWORD = _by_name({
    "device requires_grad non_blocking": "A block has no device or gradient, so leave it out.",
    "dtype": "Convert the result, as in `x.to(tl.float32)`.",
    "out": "Assign the result, and write it to memory with `tl.store`.",
    "mask where": 'Give the spare lanes a harmless value first, as in `tl.where(mask, x, 0.0)` for a sum, or '
        '`tl.where(mask, x, float("-inf"))` for a maximum.',
    "other": "A masked lane is left as it is, so it needs no value.",
    "trans_a trans_b transpose_a transpose_b": "Transpose the tile itself: `tl.dot(a, tl.trans(b))`.",
    "base": "Divide by the base's logarithm, as in `tl.log(x) / math.log(10)`.",
    "step": "Scale the result, as in `2 * tl.arange(0, BLOCK)`.",
    "offset offsets": "Add the offsets to the pointer: `tl.load(x_ptr + i)`.",
})  # fmt: skip

#: A right call, for functions whose namesakes take other arguments.
CALLS = _by_name({
    "arange": "It takes a start and an end, and no step: `tl.arange(0, BLOCK)`, or `2 * tl.arange(0, BLOCK)` for "
        "steps of 2.",
    "zeros": "It takes a tuple and a dtype: `tl.zeros((BLOCK,), dtype=tl.float32)`.",
    "full": "It takes a tuple, a value and a dtype: `tl.full((BLOCK,), value, dtype=tl.float32)`.",
    "program_id num_programs": "It takes the grid's axis: `tl.program_id(0)`, `tl.num_programs(0)`.",
    "where": "It takes a condition and both choices: `tl.where(mask, x, y)`.",
    "clamp": "It needs both bounds. For one, write `tl.maximum(x, low)` or `tl.minimum(x, high)`.",
    "maximum minimum": "It compares two values, as in `tl.maximum(x, y)`. To reduce one block, write `tl.max(x, "
        "axis=0)` "
        "or `tl.min(x, axis=0)`.",
    "rand randn randint": "It takes a seed and a block of offsets, which gives the shape: `tl.rand(seed, i)`.",
    "store": "Write `tl.store(pointers, x, mask=mask)`.",
    "device_print": 'In a kernel, `print` takes a label first: `print("x", x)`.',
})  # fmt: skip

_NO_EXCEPTIONS = (
    "Check the arguments in the wrapper. In the kernel, `tl.static_assert(BLOCK >= 16)` checks constants, and "
    '`tl.device_assert(n > 0, "n is 0")` values.'
)
_NO_COLLECTIONS = "Use separate variables, or a tuple such as `(x, y)`."
_NO_FUNCTIONS = "Define a helper outside the kernel, with @triton.jit above it."
#: By the name of the syntax node: what the user calls it, and what to write.
SYNTAX = {
    "Break": ("`break`", "Put the condition in a while loop's test, or shorten the range, as in "
        "`range(tl.minimum(n, BLOCK))`."),
    "Continue": ("`continue`", "Put the rest of the loop's body under an if, or mask its loads and stores."),
    "Raise": ("`raise`", _NO_EXCEPTIONS),
    "Try": ("`try`", f"Nothing raises on a GPU: guard an access with a mask. {_NO_EXCEPTIONS}"),
    "Lambda": ("`lambda`", _NO_FUNCTIONS),
    "FunctionDef": ("inner functions", _NO_FUNCTIONS),
    "Dict": ("dictionaries", _NO_COLLECTIONS),
    "DictComp": ("dictionaries", _NO_COLLECTIONS),
    "Set": ("sets", _NO_COLLECTIONS),
    "GeneratorExp": ("generators", "Work on the whole block at once, as in `tl.sum(x * y)`, or write a for loop."),
    "Import": ("`import`", "Import at the top of the file."),
    "ImportFrom": ("`import`", "Import at the top of the file."),
    "Global": ("`global`", "Pass values in as arguments, and write results to memory with `tl.store`."),
    "Delete": ("`del`", "Leave it out: the compiler frees a value after its last use."),
    "NamedExpr": ("`:=`", "Assign on a line of its own."),
    "With": ("`with`", "Leave it out: nothing in a kernel tracks gradients or changes dtypes by itself."),
    "Match": ("`match`", "Write if and elif, or choose by lane with `tl.where(mask, x, y)`."),
}  # fmt: skip

#: What Python cannot parse, by the characters where it stops.
C_SYNTAX = {
    "<<<": "Launch a kernel as `kernel[grid](...)`.",
    "&&": "Join conditions, each in parentheses, with a single sign: `(x > 0) & (y > 0)`.",
    "||": "Join conditions, each in parentheses, with a single sign: `(x > 0) | (y > 0)`.",
    "?": "Choose with `tl.where(mask, x, y)`.",
    "++": "Write `i += 1`.",
    "!": "Negate a mask with `~mask`.",
}
