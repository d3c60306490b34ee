"""The vendor's names that this SDK lacks, each with the explanation that is added to a build error about it."""

import re

_OTHER_CHIP = "belongs to another chip. This SDK stands in for an Atlas A2 or A3"
_COMPOSE = "is not supported. Compose it from the vector calls"

REASONS = {
    name: reason
    for reason, names in {
        _OTHER_CHIP: "RpSort16 MrgSort4 ProposalConcat ProposalExtract Scatter Simt MicroAPI __simt_vf__",
        _COMPOSE: "LayerNorm RmsNorm DeepNorm GroupNorm BatchNorm LogSoftMax SoftmaxFlash SoftmaxGrad AscendDequant "
        "AscendAntiQuant CastDeq AddDeqRelu MulCast AddReluCast SubReluCast FasterGeluV2 Lgamma Digamma Pad DropOut "
        "Gatherb RmsNormTiling LayerNormTiling BilinearInterpolation ConfusionTranspose",
        "is not supported. Read the result from the reduction's target": "GetReduceMaxMinCount",
        "is not supported. Give Compare and Select a tensor of bits": "GetCmpMask SetCmpMask",
        "is not supported. Pass the shape to the call, as a SoftMaxShapeInfo is": "ShapeInfo SetShapeInfo GetShapeInfo",
        "is not supported. Take the buffer from a TPipe, whose Reset starts over": "TBufPool PopStackBuffer "
        "LocalMemAllocator TBuffAddr SetAddr",
        "is not supported. Pass each tensor as an argument of its own": "ListTensorDesc",
        "is not supported, since no engine keeps the chip's time": "GetSystemCycle",
    }.items()
    for name in names.split()
}

_ERROR = re.compile(r"error: (.*)")
_QUOTED_NAME = re.compile(r"['\u2018](?:\w+::)*(\w+)['\u2019]")
_SAYS_UNKNOWN = re.compile(
    r"not (been )?declared|undeclared|not a member|no member|not name a|unknown type|no template"
)


def explain(diagnostics: str) -> list[str]:
    """Returns a line for each of those names that the compiler reported as unknown."""
    errors = (
        error.partition("did you mean")[0] for error in _ERROR.findall(diagnostics) if _SAYS_UNKNOWN.search(error)
    )
    names = dict.fromkeys(name for error in errors for name in _QUOTED_NAME.findall(error))
    return [f"{name} {REASONS[name]}." for name in names if name in REASONS]
