"""Model-written mistakes in a wrapper, by the piece of advice that each should get.

A row is words that the message must hold, and then the edits that spoil `PLAIN`. `TUNED` and `GUESSED` are harmless.
"""

PLAIN = """
import numpy as np

@triton.jit
def kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i, mask=i < n)
    tl.store(out_ptr + i, x, mask=i < n)

def run(x):
    out, n = torch.empty_like(x), x.numel()
    grid = (triton.cdiv(n, 8),)
    kernel[grid](x, out, n, BLOCK=8)
    return out
"""
AUTOTUNE = '@triton.autotune([triton.Config({"BLOCK": 8}), triton.Config({"BLOCK": 16})], key=["n"])\n'
HEURISTICS = '@triton.heuristics({"BLOCK": lambda args: triton.next_power_of_2(args["n"])})\n'
TUNED = (("@triton.jit", AUTOTUNE + "@triton.jit"), (", BLOCK=8", ""),
         ("(triton.cdiv(n, 8),)", 'lambda meta: (triton.cdiv(n, meta["BLOCK"]),)'))  # fmt: skip
GUESSED = (*TUNED, (AUTOTUNE, HEURISTICS))
ARGUMENTS = "(x, out, n"

MISTAKES = {
    "too_many_arguments": [("gives 5 arguments, and `kernel(x_ptr, out_ptr, n, BLOCK)` takes 4", ("BLOCK=8", "8, 4"))],
    "argument_given_twice": [
        ("as argument 4, which is 17, and by keyword", (ARGUMENTS, "(x, x, out, n")),
        ("by `triton.autotune`. Leave it out", *TUNED, (ARGUMENTS + ")", "(x, out, n, 8)")),
        ("by `triton.heuristics`", *GUESSED, (ARGUMENTS + ")", "(x, out, n, 8)")),
    ],
    "keyword_of_no_parameter": [
        ("Did you mean `BLOCK`?", ("BLOCK=8", "block=8")),
        ("It still needs `BLOCK`", ("BLOCK=8", "BLOCK_SIZE=8")),
        ("Did you mean `num_warps`?", ("BLOCK=8", "BLOCK=8, num_warp=4")),
        ("or leave it out", ("BLOCK=8", "BLOCK=8, threads=128")),
        ("`triton.autotune` gives `TILE`", *TUNED, ('"BLOCK": ', '"TILE": ')),
    ],
    "missing_argument": [
        ("Pass `BLOCK` too", (", BLOCK=8", "")),
        ("`out_ptr` gets 17", (ARGUMENTS, "(x, n")),
    ],
    "method_not_called": [("Call it: `numel()`", (ARGUMENTS, "(x, out, x.numel"))],
    "argument_of_the_wrong_kind": [
        ("`x_ptr` is given a NumPy array", (ARGUMENTS, "(np.ones(17), out, n")),
        ("`int(...)`", (ARGUMENTS, "(x, out, np.prod(x.shape)")),
        ("`x_ptr` is given a list", (ARGUMENTS, "([1.0, 2.0], out, n")),
        ("such as `tl.float32`", (ARGUMENTS, "(x, out, x.dtype")),
        ("Leave it out", (ARGUMENTS, "(x, out, x.device")),
        ("declare the parameter `tl.constexpr`", (ARGUMENTS, "(x, out, 'all'")),
        ("spread it with `**`", (ARGUMENTS, "(x, out, {'n': n}")),
        ("`layer.weight`", (ARGUMENTS, "(torch.nn.Identity(), out, n")),
        ("Put `@triton.jit` above it", (ARGUMENTS, "(x, out, run")),
        ("64 bits", (ARGUMENTS, "(x, out, 2**70")),
        ("`torch.view_as_real(x)`", (ARGUMENTS, "(x.to(torch.cfloat), out, n")),
    ],
    "value_of_an_option": [
        ("Choose 1, 2, 4, 8, 16 or 32", ("BLOCK=8", "BLOCK=8, num_warps=3")),
        ("Choose 1, 2, 4, 8, 16 or 32", ("BLOCK=8", "BLOCK=8, num_warps=n // 256")),
        ("divide with `//`", ("BLOCK=8", "BLOCK=8, num_warps=8 / 2")),
        ("`num_ctas` must be a power of 2", ("BLOCK=8", "BLOCK=8, num_ctas=3")),
        ("`num_stages` must be an integer", ("BLOCK=8", "BLOCK=8, num_stages=2.0")),
    ],
    "pointer_as_a_number": [
        ("`out_ptr` is used as a pointer, but is given a number", (ARGUMENTS, "(x, n, out")),
        ("pass a Python `int` or `float`", (ARGUMENTS, "(x, out, torch.tensor(n)")),
    ],
    "number_as_a_pointer": [("not its `data_ptr()`", (ARGUMENTS, "(x.data_ptr() | 1 << 40, out, n"))],
    "annotation_as_a_default": [("with a colon", ("BLOCK: ", "BLOCK="))],
    "tensor_as_a_constant": [
        ("`int(...)`", ("BLOCK=8", "BLOCK=torch.tensor(8)")),
        ("`x_ptr` is a `tl.constexpr`, and the launch gives a tensor", ("(x_ptr, out", "(x_ptr: tl.constexpr, out")),
    ],
    "none_as_a_value": [("`out_ptr` is `None` here", (ARGUMENTS, "(x, None, n"))],
    "tuple_as_a_value": [
        ("In the launch, pass one number", (ARGUMENTS, "(x, out, x.shape")),
        ("one value goes here", ("BLOCK=8", "BLOCK=x.shape")),
    ],
    "length_not_integer": [("divide with `//`", ("BLOCK=8", "BLOCK=16 / 2"))],
    "length_not_constant": [("declare `BLOCK: tl.constexpr`", (": tl.constexpr", "")), ("`BLOCK: tl.constexpr`",
     ("tl.constexpr", "int"))],
    "length_not_a_power_of_two": [("Here `BLOCK` is `17`", ("BLOCK=8", "BLOCK=n"))],
    "another_librarys_dtype": [
        ("`tl.float32` in place of `torch.float32`, in the launch", ("BLOCK: ", "KIND: tl.constexpr, BLOCK: "),
         ("i, x, mask", "i, x.to(KIND), mask"), ("BLOCK=8", "BLOCK=8, KIND=x.dtype")),
    ],
    "grid_on_a_plain_function": [
        ("needs `@triton.jit`", ("@triton.jit\n", "")),
        ("`run` is this wrapper itself", ("kernel", "run")),
    ],
    "kernel_without_a_grid": [
        ("has no `.launch`", ("[grid]", "[grid].launch")),
        ("leave out `grid=`", ("BLOCK=8", "BLOCK=8, grid=grid")),
        ("`kernel[grid](...)`", ("[grid]", "")),
        ("`kernel[grid](...)`", *TUNED, ("[grid]", "")),
    ],
    "kernel_function_on_the_host": [
        ("use `triton.cdiv`", ("triton.cdiv", "tl.cdiv")),
        ("`tl.program_id` works only inside a kernel", ("@triton.jit\n", ""), ("[grid]", "")),
        ("In a wrapper, use PyTorch", ("torch.empty_like(x)", "tl.zeros_like(x)")),
    ],
    "name_that_triton_lacks": [
        ("Pass `n` to `triton.next_power_of_2`", ("BLOCK=8", "BLOCK=n.next_power_of_2()")),
        ("Write `triton.next_power_of_2`", ("BLOCK=8", "BLOCK=tl.next_power_of_2(n)")),
        ("Did you mean `triton.next_power_of_2`?", ("BLOCK=8", "BLOCK=triton.next_power_of_two(n)")),
        ("Write `tl.constexpr`", ("tl.constexpr", "triton.constexpr")),
        ("Did you mean `tl.constexpr`?", ("tl.constexpr", "tl.const_expr")),
        ("Write `triton.jit`", ("@triton.jit", "@tl.jit")),
    ],
    "tritons_dtype_in_pytorch": [("`torch.float16`", ("empty_like(x)", "empty_like(x, dtype=tl.float16)"))],
    "size_of_a_tensor": [
        ("The number of elements is `numel()`", ("x.numel()", "x.size")),
        ("Call it: `numel()`", ("x.numel()", "x.numel")),
        ("write `x.stride(0)`", ("x.numel()", "x.stride[0]")),
        ("`x.shape[0]`", ("x.numel()", "x.shape(0)")),
        ("`x.stride()`", ("x.numel()", "x.strides[0]")),
    ],
    "sizes_that_are_no_integers": [
        ("a whole shape", ("x.numel()", "x.shape")),
        ("divide with `//`", ("BLOCK=8", "BLOCK=triton.next_power_of_2(n / 2)")),
    ],
    "order_of_decorators": [
        ("decorator is `@triton.jit`", ("@triton.jit", "@torch.jit.script")),
        ("`@triton.jit` must come last", *TUNED, (AUTOTUNE + "@triton.jit\n", "@triton.jit\n" + AUTOTUNE)),
        ("under them", *TUNED, ("@triton.jit\n", "")),
    ],
    "form_of_a_configuration": [
        ("go in a dictionary", *TUNED, ('{"BLOCK": 8}', "BLOCK=8")),
        ("`key` lists the arguments", *TUNED, (', key=["n"]', "")),
        ("a list of `triton.Config`", *TUNED, ("triton.Config", "dict")),
        ("is a function of the arguments", *GUESSED, ('lambda args: triton.next_power_of_2(args["n"])', "8")),
    ],
    "tuned_value_in_the_launch": [
        ("`triton.autotune` chooses `BLOCK`", *TUNED, (ARGUMENTS + ")", "(x, out, n, BLOCK=8)")),
        ("`triton.autotune` chooses `num_warps`", *TUNED, (ARGUMENTS + ")", "(x, out, n, num_warps=8)")),
    ],
    "name_that_the_kernel_lacks": [
        ("'BLOCK_SIZE' is not among them. It has `x_ptr`, `out_ptr`, `n` and `BLOCK`", *TUNED, ('meta["BLOCK"]',
         'meta["BLOCK_SIZE"]')),
        ('`meta["BLOCK"]`', *TUNED, ('meta["BLOCK"]', "meta.BLOCK")),
        ("'N' is not among them", *GUESSED, ('args["n"]', 'args["N"]')),
        ("reset_to_zero", *TUNED, ('key=["n"]', 'key=["n"], reset_to_zero=["out"]')),
    ],
    "grid_function_without_a_parameter": [("takes one parameter", *TUNED, ("lambda meta", "lambda"))],
    "kernels_constant_in_the_wrapper": [('meta["BLOCK"]', *TUNED,
     ('lambda meta: (triton.cdiv(n, meta["BLOCK"]),)', "(triton.cdiv(n, BLOCK),)"))],
    "syntax_of_c": [
        ("`kernel[grid](...)`", ("[grid]", "<<<grid, 128>>>")),
        ("`(x > 0) & (y > 0)`", ("mask=i < n)\n    tl", "mask=i < n && i > 0)\n    tl")),
        ("`(x > 0) | (y > 0)`", ("mask=i < n)\n    tl", "mask=i < n || i > 0)\n    tl")),
        ("`tl.where(mask, x, y)`", ("    tl.store", "    x = x > 0 ? x : 0\n    tl.store")),
        ("`i += 1`", ("    tl.store", "    i++\n    tl.store")),
        ("`~mask`", ("    tl.store", "    outside = !(i < n)\n    tl.store")),
    ],
}  # fmt: skip

#: What the messages name, where that is more than undoing the edit.
CURES = [
    [], TUNED, GUESSED,
    [(ARGUMENTS, "(torch.from_numpy(np.ones(17, 'f')).to(x.device), out, int(np.prod(x.shape))")],
    [(ARGUMENTS, "(torch.view_as_real(x.to(torch.cfloat)), out, n")],
    [(ARGUMENTS, "(x, out, torch.full((1,), n, device=x.device)"), ("i < n", "i < tl.load(n)")],
    [("BLOCK=8", "BLOCK=8, **{'num_warps': 8 // 2}")],
    [("BLOCK: ", "KIND: tl.constexpr, BLOCK: "), ("i, x, mask", "i, x.to(KIND), mask"), ("BLOCK=8",
     "BLOCK=8, KIND=tl.float32")],
    [("BLOCK: ", "MODE: tl.constexpr, BLOCK: "), ("BLOCK=8", "BLOCK=8, MODE='all'")],
]  # fmt: skip

#: Errors that look like those above, and have another cause.
NEAR_MISSES = [
    [("x.numel()", "helper[0]"), ("def run", "def helper():\n    pass\n\ndef run")],
    [("x.numel()", "{'tl.cdiv': 1}['BLOCK']")],
    [("x.numel()", "len(triton.cdiv(3, 2))")],
    [("x.numel()", "triton.cdiv(3, 0)")],
    [("x.numel()", "length")],
    [("x.numel()", "x.shape[3]")],
    [("x.numel()", "x.numel(0)")],
    [("x.numel()", "len[0]")],
    [("empty_like(x)", "empty_like(x, dtype='tl.float32')")],
    [("x.numel()", "x.numel() +")],
    [("x.numel()", "'a && b' 3")],
    [*TUNED, ('meta["BLOCK"]', 'meta["BLOCK"] - 8')],
    [*TUNED, ('meta["BLOCK"]', '{}["BLOCK"]')],
]


def edited(edits):
    source = PLAIN
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    return source
