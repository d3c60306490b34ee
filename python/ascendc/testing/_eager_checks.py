"""Checks of plain calls. Each raises if the case fails."""

from collections.abc import Callable
from typing import Any

import torch

from ascendc._tensors import tensors_in
from ascendc.library._platform import override_platform, platform
from ascendc.testing._case import Case, NotApplicable, map_tensors, unforgiving_memory
from ascendc.testing._compare import Mismatch, summary
from ascendc.testing._op_under_test import Arguments, seeded


def values(case: Case) -> None:
    """On one core, loops run many times. On all of them, some get a short share or none."""
    dtypes = {tensor.dtype for tensor in tensors_in(case.arguments)}
    if dtypes and case.dtype not in dtypes:
        raise NotApplicable("not in the samples")
    for blocks in dict.fromkeys([1, platform().blocks, platform().vector_cores]):
        case.setting = f"with platform().blocks = {blocks}"
        with override_platform(blocks=blocks):
            case.check_call(case.run, case.copies_with_their_strides())


def _offset(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.new_ones(tensor.numel() + 6)[3:-3].view(tensor.shape).copy_(tensor)


def _strided(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.new_ones(*tensor.shape, 2)[..., 1].copy_(tensor)


def _transposed(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.mT.clone(memory_format=torch.contiguous_format).mT if tensor.dim() > 1 else tensor.clone()


_LAYOUTS = {"offset views": _offset, "strided views": _strided, "transposed views": _transposed}


def views(case: Case) -> None:
    for name, layout in _LAYOUTS.items():
        case.setting = f"as {name}"
        try:
            case.check_call(case.run, map_tensors(layout, case.arguments))
        except (RuntimeError, ValueError) as error:
            if layout is _offset or not _is_a_refusal_of_the_layout(error):
                raise
            case.note = "refuses strides"


def _is_a_refusal_of_the_layout(error: Exception) -> bool:
    is_accident = "view size is not compatible" in str(error)
    return not is_accident and any(word in str(error) for word in ("contiguous", "stride"))


def opcheck(case: Case) -> None:
    tests = ["test_schema", "test_autograd_registration", "test_faketensor"]
    if not case.expects_nan:  # This one takes NaN for a difference. The npugraph_ex check covers the same ground.
        tests.append("test_aot_dispatch_dynamic")
    torch.library.opcheck(case.subject.overload, *case.subject.split(case.copies()), test_utils=tests)


def meta(case: Case) -> None:
    def layouts(result: Any) -> list[str]:
        return list(map(summary, tensors_in(result)))

    def on_meta(tensor: torch.Tensor) -> torch.Tensor:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")

    for setting, arguments in (("", case.copies()), ("transposed", map_tensors(_transposed, case.arguments))):
        case.setting = setting
        promised = layouts(case.run(map_tensors(on_meta, arguments)))
        try:
            real = layouts(case.run(arguments))
        except (RuntimeError, ValueError):
            if case.setting:  # Whether refusing is acceptable is for the views check to say.
                continue
            raise
        if promised != real:
            raise Mismatch(f"The Meta kernel promises {', '.join(promised)}, but the op returns {', '.join(real)}.")


def gradients(case: Case) -> None:
    require_a_backward(case)
    expected, exact = case.on_reference(
        lambda it: gradients_of(case, lambda: case.subject.apply(case.subject.reference, it), it)
    )
    arguments = case.copies()
    with unforgiving_memory():
        found = gradients_of(case, lambda: case.run(arguments), arguments)
    case.compare_all(found, expected, exact)


def require_a_backward(case: Case) -> None:
    if not case.subject.has_backward:
        raise NotApplicable("no backward")
    if not any(tensor.is_floating_point() for tensor in tensors_in(case.arguments)):
        raise NotApplicable("no float inputs")


def gradients_of(case: Case, call: Callable[[], Any], arguments: Arguments) -> dict[str, Any]:
    """Of a fixed random mixture of the outputs, by each float argument."""
    inputs = {
        f"the gradient of '{parameter.name}'" + (f"[{index}]" if index else ""): tensor.requires_grad_()
        for parameter, value in zip(case.subject.parameters, arguments, strict=False)
        for index, tensor in enumerate(tensors_in(value))
        if tensor.is_floating_point()
    }
    outputs = [output for output in tensors_in(call()) if output.is_floating_point()]
    with seeded(0):
        # Values that every float dtype holds exactly.
        weights = [torch.randn(output.shape).bfloat16().to(output) for output in outputs]
    used = [pair for pair in zip(outputs, weights, strict=True) if pair[0].requires_grad]
    if not used:
        return {label: torch.zeros_like(tensor) for label, tensor in inputs.items()}
    outputs, weights = map(list, zip(*used, strict=True))
    found = torch.autograd.grad(outputs, list(inputs.values()), weights, materialize_grads=True)
    return dict(zip(inputs, found, strict=True))
