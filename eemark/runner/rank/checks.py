"""Checks, outside the timed windows, that the kernels do what they are counted for."""

from __future__ import annotations

from eemark._base.errors import RunError
from eemark.kernels.names import Kernel
from eemark.kernels.verify import in_range, load_reference, mismatch
from eemark.runner.rank import engine as c
from eemark.runner.rank.buffers import Buffers
from eemark.runner.rank.steps import Steps

_SAMPLED = 1 << 16
_REMEDY = "Check the compiler, its flags and any template of your own. No score is given."


def check_outputs(steps: Steps, buffers: Buffers) -> None:
    """Call each compute kernel once on a real block, and hold its output against the reference."""
    for step, kernel in zip(steps.array, steps.group.kernels, strict=True):
        if kernel.family.kind == "compute":
            reference = steps.builds[kernel.build_name].reference
            if fault := _fault(step, kernel, reference, buffers):
                raise RunError(f"{kernel.name} fails its output check: {fault}", remedy=_REMEDY)


def check_ranges(steps: Steps, buffers: Buffers) -> None:
    """See that a sample of every buffer is still finite, normal and not zero."""
    for data_type, pair in steps.pairs.items():
        for buffer in (buffers[pair.input], buffers[pair.output]):
            if not in_range(buffer[:: len(buffer) // _SAMPLED | 1]).all():
                cause = f"{data_type.name} values left their range during the run"
                raise RunError(cause, remedy=_REMEDY)


def _fault(step: c.Step, kernel: Kernel, reference: str, buffers: Buffers) -> str | None:
    pair, call = step.pair.contents, step.call
    call.input, call.output, call.data = pair.input, pair.output, step.data
    addresses = pair.input, step.data or pair.input, pair.output
    block, data, output = (buffers[address][: call.count] for address in addresses)
    output[:] = 0
    if code := step.run(call):
        return f"it returned {code}"
    try:
        fault = mismatch(load_reference(reference), (block, data, output), kernel.count,
                         bool(step.fills_output))  # fmt: skip
    except Exception as error:  # a user's reference can raise anything
        return f"its reference {reference} raised {error!r}"
    if kernel.type:
        buffers.refill(output, kernel.type)
    return fault
