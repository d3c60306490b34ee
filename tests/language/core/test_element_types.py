import re

import pytest

import ascendc

MACROS = """
#define T(type) LocalTensor<type>()
#define U8 T(uint8_t)
#line 1
"""


def only(name):
    return f"On an A2, {name} takes only these element types"


REFUSED = {
    "Sub(T(bfloat16_t), T(bfloat16_t), T(bfloat16_t), 8)": only("Sub"),
    "Mul(T(int64_t), T(int64_t), T(int64_t), 8, 1, {})": only("Mul"),
    "Div(T(int32_t), T(int32_t), T(int32_t), 8)": only("Div"),
    "Or(T(int32_t), T(int32_t), T(int32_t), 8)": only("Or"),
    "Adds(T(int8_t), T(int8_t), 1, 8)": only("Adds"),
    "Abs(T(int32_t), T(int32_t), 8)": only("Abs"),
    "Relu(T(int16_t), T(int16_t), 8)": only("Relu"),
    "ShiftLeft(U8, U8, 1, 8)": only("ShiftLeft"),
    "Axpy(T(half), T(float), 1, 8)": only("Axpy"),
    "Duplicate(U8, 1, 8, 1, 1, 8)": only("Duplicate"),
    "CreateVecIndex(T(uint32_t), 1, 8)": only("CreateVecIndex"),
    "Tanh(T(bfloat16_t), T(bfloat16_t), 8)": only("Tanh"),
    "Cast(T(int8_t), T(float), RoundMode::CAST_RINT, 8, 1, {})": "An A2 has no Cast between these two types",
    "ScalarCast<float, int32_t, RoundMode::CAST_ODD>(1)": "ScalarCast converts float to int32_t or half",
    "ScalarGetSFFValue<2>(1)": "A bit is 0 or 1",
    "Compare(U8, T(int16_t), T(int16_t), CMPMODE::EQ, 128)": only("Compare"),
    "Select(T(int32_t), U8, T(int32_t), 0, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8)": only("Select"),
    "WholeReduceSum(T(int32_t), T(int32_t), 8, 1, 1, 1, 8)": only("WholeReduceSum"),
    "Sum(T(int16_t), T(int16_t), {1, 16, 3})": only("Sum"),
    "ReduceMax<float, int>(T(float), T(float), nullptr, true)": "The pattern is Pattern::Reduce::AR or",
    "Gather(U8, U8, T(uint32_t), 0, 8)": only("Gather"),
    "uint64_t n; GatherMask(T(float), T(float), T(uint16_t), false, 0, {}, n)": "GatherMask takes a uint16_t",
    "Brcb(T(int64_t), T(int64_t), 1, {})": only("Brcb"),
    "BroadCast<float, 3, 0>(T(float), T(float), nullptr, nullptr)": "BroadCast takes a rank of 1 or 2",
    "Transpose(T(float), T(float))": only("Transpose"),
    "Sort32(T(int32_t), T(int32_t), T(uint32_t), 1)": only("Sort32"),
    "SoftMax(T(bfloat16_t), T(bfloat16_t), SoftMaxTiling{})": only("SoftMax"),
    "SoftMax<half, false, false, true>(T(half), T(half), SoftMaxTiling{})": "does not support the NZ format",
}
# A BuildError quotes only so many lines.
BATCH = 5


@pytest.mark.parametrize("first", range(0, len(REFUSED), BATCH))
def test_what_an_a2_lacks_is_refused_in_words(build, first):
    batch = list(REFUSED)[first : first + BATCH]
    entries = (f"__global__ void k{number}() {{ {code}; }}\n" for number, code in enumerate(batch))
    with pytest.raises(ascendc.BuildError) as caught:
        build(MACROS + "".join(entries))
    for line, code in enumerate(batch, 1):
        caught.match(rf"error: .*{re.escape(REFUSED[code])}")
        caught.match(rf"kernel\.asc:{line}:")
