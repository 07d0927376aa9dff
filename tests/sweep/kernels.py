"""Model-written kernels that are in no lesson. Each text defines `f`, its PyTorch `g`, and `make`."""

ROWS = """
def make(m=4, n=64, dtype=torch.float32):
    return (torch.randn(m, n, dtype=dtype),)
"""

LAYER_NORM = """
@triton.jit
def kernel(x_ptr, w_ptr, b_ptr, out_ptr, row_stride, n, eps, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    mask = columns < n
    x = tl.load(x_ptr + row * row_stride + columns, mask=mask, other=0.0).to(tl.float32)
    centred = tl.where(mask, x - tl.sum(x, 0) / n, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, 0) / n + eps)
    w, b = tl.load(w_ptr + columns, mask=mask), tl.load(b_ptr + columns, mask=mask)
    tl.store(out_ptr + row * n + columns, centred * scale * w + b, mask=mask)

def f(x, w, b, eps):
    m, n = x.shape
    out = torch.empty((m, n), dtype=x.dtype, device=x.device)
    kernel[(m,)](x, w, b, out, x.stride(0), n, eps, BLOCK=triton.next_power_of_2(n))
    return out

def g(x, w, b, eps):
    return torch.nn.functional.layer_norm(x, x.shape[1:], w, b, eps)

def make(m=4, n=64, dtype=torch.float32):
    return torch.randn(m, n, dtype=dtype), torch.randn(n, dtype=dtype), torch.randn(n, dtype=dtype), 1e-5
"""

ROW_SUM = (
    """
@triton.jit
def kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        total += tl.load(x_ptr + row * n + columns, mask=columns < n, other=0.0)
    tl.store(out_ptr + row, tl.sum(total, 0))

def f(x):
    out = x.new_empty(x.shape[0])
    kernel[(x.shape[0],)](x, out, x.shape[1], BLOCK=256)
    return out

def g(x):
    return x.sum(1)
"""
    + ROWS
)

SOFTPLUS = """
@triton.jit
def kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets, mask=offsets < n, other=0.0).to(tl.float32)
    tl.store(out_ptr + offsets, tl.log(1 + tl.exp(x)), mask=offsets < n)

def f(x):
    out = torch.empty_like(x)
    kernel[(triton.cdiv(x.numel(), 512),)](x, out, x.numel(), BLOCK=512)
    return out

g = torch.nn.functional.softplus

def make(n=64, dtype=torch.float32):
    return (3 * torch.randn(n, dtype=dtype),)
"""

ROPE = """
@triton.jit
def kernel(x_ptr, cos_ptr, sin_ptr, out_ptr, half, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    mask = columns < half
    cos, sin = tl.load(cos_ptr + row * half + columns, mask), tl.load(sin_ptr + row * half + columns, mask)
    places = 2 * row * half + columns
    a, b = tl.load(x_ptr + places, mask), tl.load(x_ptr + places + half, mask)
    tl.store(out_ptr + places, a * cos - b * sin, mask)
    tl.store(out_ptr + places + half, b * cos + a * sin, mask)

def f(x, angles):
    out, half = torch.empty_like(x), x.shape[1] // 2
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    kernel[(len(x),)](x, cos, sin, out, half, BLOCK=triton.next_power_of_2(half))
    return out

def g(x, angles):
    a, b = x.float().view(len(x), 2, -1).unbind(1)
    return torch.cat([a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()], 1).to(x.dtype)

def make(t=4, d=64, dtype=torch.float32):
    return torch.randn(t, d, dtype=dtype), 100 * torch.rand(t, d // 2)
"""

MATMUL = """
@triton.jit
def kernel(a_ptr, b_ptr, c_ptr, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        inner = start + tl.arange(0, BK)
        a = tl.load(a_ptr + rows * k + inner[None, :], mask=(rows < m) & (inner[None, :] < k), other=0.0)
        b = tl.load(b_ptr + inner[:, None] * n + columns, mask=(inner[:, None] < k) & (columns < n), other=0.0)
        total += tl.dot(a, b, input_precision="ieee")
    tl.store(c_ptr + rows * n + columns, total, mask=(rows < m) & (columns < n))

def f(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    kernel[(triton.cdiv(m, 32), triton.cdiv(n, 32))](a, b, c, m, n, k, 32, 32, 32)
    return c

g = torch.matmul

def make(m=32, n=32, k=32, dtype=torch.float32):
    return torch.randn(m, k, dtype=dtype), torch.randn(k, n, dtype=dtype)
"""

ATTENTION = """
@triton.jit
def kernel(q_ptr, k_ptr, v_ptr, out_ptr, n, scale, CAUSAL: tl.constexpr, D: tl.constexpr, BLOCK: tl.constexpr):
    rows, dims = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None], tl.arange(0, D)[None, :]
    head = tl.program_id(1) * n * D
    q = tl.load(q_ptr + head + rows * D + dims, mask=rows < n, other=0.0)
    q = (q * scale).to(q.dtype)
    top, total = tl.full((BLOCK,), -float("inf"), tl.float32), tl.zeros((BLOCK,), tl.float32)
    mixed = tl.zeros((BLOCK, D), tl.float32)
    for start in range(0, n, BLOCK):
        keys = start + tl.arange(0, BLOCK)
        k = tl.load(k_ptr + head + keys[:, None] * D + dims, mask=keys[:, None] < n, other=0.0)
        v = tl.load(v_ptr + head + keys[:, None] * D + dims, mask=keys[:, None] < n, other=0.0)
        scores = tl.where(keys[None, :] < n, tl.dot(q, tl.trans(k), input_precision="ieee"), -float("inf"))
        if CAUSAL:
            scores = tl.where(keys[None, :] <= rows, scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = total * fade + tl.sum(weights, 1)
        mixed = mixed * fade[:, None] + tl.dot(weights.to(v.dtype), v, input_precision="ieee")
        top = new_top
    tl.store(out_ptr + head + rows * D + dims, mixed / total[:, None], mask=rows < n)

def f(q, k, v, *, causal=False):
    heads, n, d = q.shape
    out = torch.empty_like(q)
    kernel[(triton.cdiv(n, 32), heads)](q, k, v, out, n, d**-0.5, causal, d, 32)
    return out

def g(q, k, v, *, causal=False):
    wide = q.float(), k.float(), v.float()
    return torch.nn.functional.scaled_dot_product_attention(*wide, is_causal=causal).to(q.dtype)

def make(heads=2, n=64, d=32, dtype=torch.float32):
    return tuple(torch.randn(heads, n, d, dtype=dtype) for _ in range(3))
"""

#: Two results, of which one is an integer that may lie on the edge between two.
QUANTISE = (
    """
@triton.jit
def kernel(x_ptr, q_ptr, scale_ptr, n, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * n + columns, mask=columns < n, other=0.0).to(tl.float32)
    top = tl.max(tl.abs(x), 0)
    tl.store(q_ptr + row * n + columns, tl.floor(x * (127 / top) + 0.5), mask=columns < n)
    tl.store(scale_ptr + row, top / 127)

def f(x):
    q, scale = torch.empty_like(x, dtype=torch.int8), x.new_empty(len(x), dtype=torch.float32)
    kernel[(len(x),)](x, q, scale, x.shape[1], BLOCK=triton.next_power_of_2(x.shape[1]))
    return q, scale

def g(x):
    scale = x.float().abs().amax(1) / 127
    return (x.float() / scale[:, None]).round().to(torch.int8), scale
"""
    + ROWS
)

#: In place, with an integer input.
ADD_ROWS = """
@triton.jit
def kernel(x_ptr, table_ptr, ids_ptr, n, alpha, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    added = tl.load(table_ptr + tl.load(ids_ptr + row) * n + columns, mask=columns < n).to(tl.float32)
    places = x_ptr + row * n + columns
    tl.store(places, tl.load(places, mask=columns < n) + alpha * added, mask=columns < n)

def f(x, table, ids, alpha=1.0):
    kernel[(len(x), triton.cdiv(x.shape[1], 128))](x, table, ids, x.shape[1], alpha, BLOCK=128)

def g(x, table, ids, alpha=1.0):
    return x.add_(table[ids], alpha=alpha)

def make(m=4, n=64, dtype=torch.float32):
    return torch.randn(m, n, dtype=dtype), torch.randn(10, n, dtype=dtype), torch.randint(10, (m,)), {"alpha": 0.5}
"""

#: With a backward pass, whose weight gradient is finished on the host.
RMS_NORM = """
@triton.jit
def forward(x_ptr, w_ptr, out_ptr, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    places, mask = tl.program_id(0) * n + columns, columns < n
    x = tl.load(x_ptr + places, mask, 0.0).to(tl.float32)
    normed = (x * tl.rsqrt(tl.sum(x * x, 0) / n + 1e-6)).to(x_ptr.dtype.element_ty)
    tl.store(out_ptr + places, normed * tl.load(w_ptr + columns, mask, 0.0), mask)

@triton.jit
def backward(x_ptr, w_ptr, dy_ptr, dx_ptr, dw_ptr, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    places, mask = tl.program_id(0) * n + columns, columns < n
    x, dy = tl.load(x_ptr + places, mask, 0.0).to(tl.float32), tl.load(dy_ptr + places, mask, 0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(x * x, 0) / n + 1e-6)
    normed, weighted = x * scale, dy * tl.load(w_ptr + columns, mask, 0.0)
    tl.store(dx_ptr + places, scale * (weighted - normed * tl.sum(weighted * normed, 0) / n), mask)
    tl.store(dw_ptr + places, dy * normed, mask)

class Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        x, w = x.contiguous(), w.contiguous()
        ctx.save_for_backward(x, w)
        out = torch.empty_like(x)
        forward[(len(x),)](x, w, out, len(w), BLOCK=triton.next_power_of_2(len(w)))
        return out

    @staticmethod
    def backward(ctx, dy):
        x, w = ctx.saved_tensors
        dx, dw = torch.empty_like(x), torch.empty_like(x, dtype=torch.float32)
        backward[(len(x),)](x, w, dy.contiguous(), dx, dw, len(w), BLOCK=triton.next_power_of_2(len(w)))
        return dx, dw.sum(0).to(w.dtype)

f = Norm.apply

def g(x, w):
    return torch.nn.functional.rms_norm(x, w.shape, w, 1e-6)

def make(m=4, n=64, dtype=torch.float32):
    return torch.randn(m, n, dtype=dtype), torch.randn(n, dtype=dtype)
"""

#: Its result holds a large constant beside small values.
CAUSAL_MASK = (
    """
@triton.jit
def kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * n + columns, mask=columns < n).to(tl.float32)
    tl.store(out_ptr + row * n + columns, tl.where(columns <= row, 0.3 * x, -3e4), mask=columns < n)

def f(x):
    out = torch.empty_like(x)
    kernel[(len(x),)](x, out, x.shape[1], BLOCK=triton.next_power_of_2(x.shape[1]))
    return out

def g(x):
    return (0.3 * x).masked_fill(torch.ones_like(x, dtype=torch.bool).triu(1), -3e4)
"""
    + ROWS
)


def edited(source, *edits):
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in source, old
        source = source.replace(old, new)
    return source
