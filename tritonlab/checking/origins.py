"""Traces a tensor back to the lines and launches that made it."""

from tritonlab.checking.report import Finding
from tritonlab.runtime.recording import Launch, Recording, Site


def allocation_site(recording: Recording, output: int) -> Site | None:
    outputs = recording.outputs
    return recording.buffers[outputs[output].buffer].site if output < len(outputs) else None


def _feeding_launches(recording: Recording, result: int) -> list[Launch]:
    """The launches that wrote the buffer `result`, or something that one of those read."""
    needed = {result}
    feeding: list[Launch] = []
    for launch in reversed(recording.launches):
        touched = [(launch.views[access.pointer].buffer, access) for access in launch.accesses]
        if any(access.writes and buffer in needed for buffer, access in touched):
            feeding.insert(0, launch)
            needed |= {buffer for buffer, access in touched if access.op != "store"}
    return feeding


def blame_wrong_values(finding: Finding, recording: Recording) -> None:
    """Values go wrong anywhere on their way, and the last store is only where that shows."""
    if finding.output >= len(recording.outputs):
        return
    result = recording.outputs[finding.output].buffer
    if stores := recording.writes_to(result):
        finding.site = stores[-1][1].site
    finding.explanation += other_suspects(finding, recording)


def other_suspects(finding: Finding, recording: Recording) -> str:
    results = [view.buffer for view in recording.outputs[finding.output :][:1]]
    kernels = [launch.kernel for result in results for launch in _feeding_launches(recording, result)]
    earlier = " or ".join(f"`{kernel}`" for kernel in dict.fromkeys(kernels) if kernel != kernels[-1])
    return f" Earlier launches contribute to it, so the fault may also be in {earlier}." * bool(earlier)
