"""The code under test, as a library written for CUDA would have it."""

import torch
import triton
import triton.language as tl


@triton.jit
def scale_kernel(x_ptr, out_ptr, n, factor, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out_ptr + i, factor * tl.load(x_ptr + i, mask=i < n), mask=i < n)


def scale(x, factor=2.0):
    assert x.is_cuda and x.device.type == "cuda"
    x = x.contiguous()
    out = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    with torch.cuda.device(x.device):
        scale_kernel[(triton.cdiv(x.numel(), 16),)](x, out, x.numel(), factor, BLOCK=16)
    return out


class Double(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
    def forward(ctx, x):
        return scale(x)

    @staticmethod
    @torch.amp.custom_bwd(device_type="cuda")
    def backward(ctx, upstream):
        return scale(upstream + torch.zeros(1, device="cuda"))
