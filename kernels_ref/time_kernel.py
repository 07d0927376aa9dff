from kernels_ref._validate import require
from tritonlab.benchmarks.real_gpu import RealGPU
from tritonlab.runtime.simulated_gpu import SimulatedGPU


def time_kernel(gpu: SimulatedGPU | RealGPU, kernel: str, repeats: int) -> list[float]:
    require(repeats >= 1, f"repeats must be at least 1, not {repeats}")
    gpu.launch(kernel)
    samples = []
    for _ in range(repeats):
        gpu.flush_cache()
        # The flush is queued like any kernel, and must be over before the clock starts.
        gpu.synchronize()
        start = gpu.clock()
        gpu.launch(kernel)
        gpu.synchronize()
        samples.append(gpu.clock() - start)
    return samples
