from tritonlab.authoring import right, wrong

# fmt: off
ADDRESS = "base + (start + lane) * element_size"
ALLOCATE = "torch.empty_like(x)"
ARANGE = "offsets = tl.arange(0, BLOCK_SIZE)"
MANY_PROGRAMS = (ARANGE, "offsets = tl.program_id(0) * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)")
SMALL_BLOCKS = (("[(1,)]", "[(max(1, x.numel() // 8),)]"), ("BLOCK_SIZE=x.numel()", "BLOCK_SIZE=min(8, x.numel())"))
AUTOTUNE = ("@triton.jit", "@triton.autotune([triton.Config({}, num_warps=w) for w in (2, 8)], key=[])\n@triton.jit")
SCALE_STORE = "tl.store(out_ptr + offsets, factor * x + y)"
MIRROR = "(BLOCK_SIZE - 1 - offsets)"
BOTH = '(("x", x), ("y", y))'
POWER = "n != triton.next_power_of_2(n)"
ACCEPTS = "must refuse"


def through_scratch(barrier):
    copy = "tl.store(scratch_ptr + offsets, tl.load(x_ptr + offsets))"
    return (
        ("x = tl.load(x_ptr + (", f"{copy}\n    {barrier}\n    x = tl.load(scratch_ptr + ("),
        ("(x_ptr, out_ptr,", "(x_ptr, scratch_ptr, out_ptr,"), ("(x, out,", "(x, torch.empty_like(x), out,"),
    )


ANSWERS = {
    "lane_addresses": [
        right("a range", (f"[{ADDRESS} for lane in range(block_size)]",
                          "list(range(base, base + (start + block_size) * element_size, element_size)[start:])")),
        wrong("offsets as bytes", "wrong-value", (ADDRESS, "base + start + lane"), says="one byte an element"),
        wrong("start as bytes", "wrong-value", (ADDRESS, "base + start + lane * element_size"), says="added as bytes"),
        wrong("no start", "wrong-value", ("(start + lane)", "lane"), says="`start` is never used"),
        wrong("no base", "wrong-value", ("base + (", "("), says="`base` is never added"),
        wrong("always float32", "wrong-value", ("* element_size", "* 4"), says="4 bytes long"),
        wrong("prints", "wrong-shape", ("return [", "_ = ["), says="`return` missing"),
    ],
    "scale_add": [
        right("many programs", MANY_PROGRAMS, *SMALL_BLOCKS),
        right("autotuned, with a fused multiply-add", AUTOTUNE, ("factor * x + y", "tl.fma(x, factor, y)")),
        right("a constexpr factor", ("factor, BLOCK_SIZE:", "factor: tl.constexpr, BLOCK_SIZE:")),
        right("atomics into zeros", (ALLOCATE, "torch.zeros_like(x)"),
              (SCALE_STORE, "tl.atomic_add(out_ptr + offsets, factor * x)\n    tl.atomic_add(out_ptr + offsets, y)")),
        wrong("no factor", "wrong-value", ("factor * x + y", "x + y"), says="never used"),
        wrong("swapped in the launch", "wrong-value", ("](x, y, out", "](y, x, out"), says="swaps the two"),
        wrong("scales the sum", "wrong-value", ("factor * x + y", "factor * (x + y)"), says="only `x`"),
        wrong("no offsets", "wrong-value", ("x_ptr + offsets", "x_ptr"), says="Every lane got `x[0]`"),
        wrong("through float16", "wrong-value", ("factor * x + y", "factor * x.to(tl.float16) + y")),
        wrong("loads the factor", "compile-error", ("factor * x", "tl.load(factor) * x"), at="tl.load(factor)"),
        wrong("no constexpr", "compile-error", (": tl.constexpr", ""), at="tl.arange"),
        wrong("a fixed block", "out-of-bounds-read", ("BLOCK_SIZE=x.numel()", "BLOCK_SIZE=8")),
        wrong("offsets in bytes", "out-of-bounds-read", ("x_ptr + offsets", "x_ptr + 4 * offsets")),
        wrong("no store", "unwritten-output", (SCALE_STORE, "out = factor * x + y"), says="no `tl.store`"),
        wrong("stores over y", "input-modified", ("tl.store(out_ptr", "tl.store(y_ptr")),
        wrong("forgets the device", "error", (ALLOCATE, "torch.empty(x.numel())"), says="without `device=`"),
        wrong("the host scales", "extra-work", ("(x, y, out, factor,", "(factor * x, y, out, 1.0,")),
        wrong("no grid", "error", ("[(1,)]", ""), says="with its grid in square brackets"),
        wrong("no comma in the grid", "error", ("[(1,)]", "[(1)]")),
    ],
    "reverse_vector": [
        right("through scratch, with a barrier", *through_scratch("tl.debug_barrier()")),
        wrong("through scratch, with no barrier", "race", *through_scratch(""), says="tl.debug_barrier"),
        right("reverses the store", (f"x_ptr + {MIRROR}", "x_ptr + offsets"),
              ("out_ptr + offsets", f"out_ptr + {MIRROR}")),
        right("steps back from the end", (f"x_ptr + {MIRROR}", "x_ptr + BLOCK_SIZE - 1 - offsets"), AUTOTUNE),
        right("many programs", MANY_PROGRAMS, *SMALL_BLOCKS,
              (MIRROR, "(tl.num_programs(0) * BLOCK_SIZE - 1 - offsets)")),
        right("one masked block", (ARANGE, "offsets = tl.arange(0, 4096)"),
              (f"{MIRROR})", f"{MIRROR}, mask=offsets < BLOCK_SIZE)"),
              ("offsets, x)", "offsets, x, mask=offsets < BLOCK_SIZE)")),
        wrong("one too far", "out-of-bounds-read", (" - 1 - ", " - "), at="tl.load"),
        wrong("negative indices", "out-of-bounds-read", (MIRROR, "(-1 - offsets)"), says="before the start"),
        wrong("reverses twice", "wrong-value", ("out_ptr + offsets", f"out_ptr + {MIRROR}"), says="undoes it"),
        wrong("slices the block", "compile-error", (MIRROR, "offsets[::-1]")),
        wrong("in place", "input-modified", (ALLOCATE, "x")),
        wrong("always float32", "wrong-dtype", (ALLOCATE, "torch.empty(x.numel(), device=x.device)")),
        wrong("through float16", "wrong-value", ("offsets, x)", "offsets, x.to(tl.float16))"), says="float16"),
        wrong("PyTorch flips", "no-kernel", ("return out", "return x.flip(0)")),
    ],
    "checked_multiply": [
        right("bit tricks", (POWER, "n & (n - 1)"), ("not tensor.is_contiguous()", "tensor.stride() != (1,)")),
        right("a list of lengths, and the device", (f"not 1 <= n <= 4096 or {POWER}",
              "n not in [2**k for k in range(13)] or x.device != y.device")),
        right("many programs", MANY_PROGRAMS, ("[(1,)]", "[(max(1, n // 8),)]"),
              ("BLOCK_SIZE=n", "BLOCK_SIZE=min(8, n)")),
        wrong("checks only x", "wrong-value", (BOTH, '(("x", x),)'), says=ACCEPTS),
        wrong("checks only y", "wrong-value", (BOTH, '(("y", y),)'), says=ACCEPTS),
        wrong("lets a scalar in", "wrong-value", ("dim() != 1", "dim() > 1"), says=ACCEPTS),
        wrong("any float", "wrong-value", ("tensor.dtype != torch.float32", "not tensor.is_floating_point()"),
              says=ACCEPTS),
        wrong("lets a longer y in", "wrong-value", ("y.numel() != n", "y.numel() < n"), says=ACCEPTS),
        wrong("never calls is_contiguous", "out-of-bounds-read", ("is_contiguous()", "is_contiguous"),
              says="`ValueError`"),
        wrong("lets 0 in", "compile-error", ("not 1 <= n <= 4096", "n > 4096"), says="`ValueError`"),
        wrong("any even length", "compile-error", (POWER, "(n > 1 and n % 2)"), says="`ValueError`"),
        wrong("no upper limit", "wrong-value", (" <= 4096 or", " or"), says=ACCEPTS),
        wrong("refuses the longest", "error", ("n <= 4096", "n < 4096"), says="too strict"),
        wrong("asserts", "error", ("raise ValueError(", "assert False, ("), says="`python -O`"),
        wrong("returns the error", "wrong-value", ("raise ValueError(", "return ValueError("), says=ACCEPTS),
    ],
}
