"""For `--tritonlab-card=H200`: what needs that card, and what is slow to import."""

import pytest
import torch
import triton
import triton.language as tl
from kernels import scale, scale_kernel
from triton.tools.tensor_descriptor import TensorDescriptor

import tritonlab
from tritonlab.runtime.errors import OutOfBoundsError


@triton.jit
def quantise(source, out_ptr):
    tl.store(out_ptr + tl.arange(0, 16), source.load([0]).to(tl.float8e4nv))


def test_fp8_and_a_descriptor():
    x = torch.linspace(-2, 2, 16, device="cuda")
    out = torch.empty_like(x, dtype=torch.float8_e4m3fn)
    quantise[(1,)](TensorDescriptor.from_tensor(x, [16]), out)
    assert out.tolist() == x.to(out.dtype).tolist()


def test_setup_keeps_to_the_command_line():
    assert scale(torch.ones(1, device=tritonlab.setup())).item() == 2
    assert (torch.cuda.get_device_name(), torch.cuda.get_device_capability()) == ("NVIDIA H200", (9, 0))


def test_a_fault_can_be_expected_by_its_name():
    x = torch.ones(4, device="cuda")
    with pytest.raises(OutOfBoundsError):
        scale_kernel[(1,)](x, x, 5, 2.0, BLOCK=16)


def test_a_fault_that_a_picture_finds_is_the_pictures_to_report(capsys):
    tritonlab.show(scale_kernel[(1,)], x := torch.ones(4, device="cuda"), x, 5, 2.0, BLOCK=16)
    assert "past the end" in capsys.readouterr().out and x.is_cuda


def test_compiled_functions_run_as_they_are_written():
    x = torch.ones(4, device="cuda")
    assert torch.compile(lambda value: scale(value) + 1, fullgraph=True)(x).tolist() == [3] * 4


def test_a_triton_operator():
    @torch.library.triton_op("hopper::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(x)
        torch.library.wrap_triton(scale_kernel)[(1,)](x, out, x.numel(), 2.0, BLOCK=16)
        return out

    torch.library.opcheck(
        twice, [torch.ones(4, device="cuda")], test_utils=["test_schema", "test_aot_dispatch_static"]
    )
    assert twice(torch.ones(4, device="cuda")).tolist() == [2] * 4
