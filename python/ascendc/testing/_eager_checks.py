"""The checks that `check_op` runs on a case without a graph. Each raises if the case fails."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import torch

from ascendc._accuracy.comparison import summary
from ascendc._accuracy.copies import map_tensors
from ascendc._tensors import tensors_in
from ascendc.library._platform import override_platform, platform
from ascendc.testing._case import Case, Mismatch, NotApplicable, nan_filled_memory
from ascendc.testing._op_under_test import Arguments, seeded


def values(case: Case) -> None:
    """Varies the block count. With one block, loops run many times. With many, some get little or no work."""
    dtypes = {tensor.dtype for tensor in tensors_in(case.arguments)}
    if dtypes and case.dtype not in dtypes:
        raise NotApplicable("not in the samples")
    for blocks in dict.fromkeys([1, platform().blocks, platform().vector_cores]):
        case.setting = f"with platform().blocks = {blocks}"
        with override_platform(blocks=blocks):
            # Unlike a clone, a deep copy keeps the strides of a tensor that has gaps or is expanded.
            case.check_call(case.run, map_tensors(lambda tensor: copy.deepcopy(tensor.detach()), case.arguments))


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
            if layout is _offset or not _is_layout_refusal(error):
                raise
            case.note = "refuses strides"


def _is_layout_refusal(error: Exception) -> bool:
    """Whether the op deliberately rejects strided tensors. A failed `view` also mentions strides, but is a bug."""
    is_accident = "view size is not compatible" in str(error)
    return not is_accident and any(word in str(error) for word in ("contiguous", "stride"))


def opcheck(case: Case) -> None:
    tests = ["test_schema", "test_autograd_registration", "test_faketensor"]
    # This test reports NaN as a difference. The npugraph_ex check covers the same ground.
    if not any(tensor.isnan().any() for tensor in tensors_in(case.reference_results[0])):
        tests.append("test_aot_dispatch_dynamic")
    torch.library.opcheck(case.op.overload, *case.op.split(case.copies()), test_utils=tests)


def meta(case: Case) -> None:
    def layouts(arguments: Arguments) -> str:
        return ", ".join(map(summary, tensors_in(case.run(arguments))))

    def on_meta(tensor: torch.Tensor) -> torch.Tensor:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")

    for setting, arguments in (("", case.copies()), ("transposed", map_tensors(_transposed, case.arguments))):
        case.setting = setting
        promised = layouts(map_tensors(on_meta, arguments))
        try:
            real = layouts(arguments)
        except (RuntimeError, ValueError):
            if case.setting:  # The views check decides whether the op may refuse this layout.
                continue
            raise
        if promised != real:
            raise Mismatch(f"The Meta kernel promises {promised}, but the op returns {real}.")


def gradients(case: Case) -> None:
    require_backward(case)
    reference = functools.partial(case.op.apply, case.op.reference)
    expected, exact = case.evaluate_on_cpu(functools.partial(gradients_of, case, reference))
    with nan_filled_memory():
        actual = gradients_of(case, case.run, case.copies())
    case.compare(actual, expected, exact)


def require_backward(case: Case) -> None:
    if not case.op.has_backward:
        raise NotApplicable("no backward")
    if not any(tensor.is_floating_point() for tensor in tensors_in(case.arguments)):
        raise NotApplicable("no float inputs")


def gradients_of(case: Case, function: Callable[[Arguments], Any], arguments: Arguments) -> dict[str, Any]:
    """The gradients of a fixed random weighted sum of the outputs, with respect to each floating-point argument."""
    inputs = {
        f"the gradient of '{parameter.name}'" + (f"[{index}]" if index else ""): tensor.requires_grad_()
        for parameter, value in case.op.bind(arguments)
        for index, tensor in enumerate(tensors_in(value))
        if tensor.is_floating_point()
    }
    outputs = [output for output in tensors_in(function(arguments)) if output.is_floating_point()]
    with seeded(0):
        # Rounded to bfloat16, so that every dtype gets the same weights.
        weights = [torch.randn(output.shape).bfloat16().to(output) for output in outputs]
    used = [pair for pair in zip(outputs, weights, strict=True) if pair[0].requires_grad]
    if not used:
        return {label: torch.zeros_like(tensor) for label, tensor in inputs.items()}
    outputs, weights = map(list, zip(*used, strict=True))
    found = torch.autograd.grad(outputs, list(inputs.values()), weights, materialize_grads=True)
    return dict(zip(inputs, found, strict=True))
