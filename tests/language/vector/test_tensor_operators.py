import operator

import numpy as np
import pytest
import torch

import ascendc

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
BITWISE = {"&": operator.and_, "|": operator.or_}
COMPARISONS = {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal, "==": np.equal}
COMPARISONS["!="] = np.not_equal
SOURCE = """
__global__ void unbound() { LocalTensor<float> t; t.SetSize(8); t = t + t; }
#define CASE(name, Out, In, op) \\
  __global__ void name(GM_ADDR z, GM_ADDR x, GM_ADDR y, uint32_t out_bytes) { \\
    TPipe pipe; \\
    Stage<Out> d(z, out_bytes); \\
    Stage<In> a(x, 128 * sizeof(In)), b(y, 128 * sizeof(In)); \\
    *d = (*a op *b); \\
  }
"""
CASES = [
    *((sign, "float", "float") for sign in ARITHMETIC),
    *((sign, "uint8_t", "uint8_t") for sign in BITWISE),
    *((sign, "uint8_t", "float") for sign in COMPARISONS),
]


@pytest.fixture(scope="module")
def kernels(build):
    return build(SOURCE + "".join(f"CASE(k{n}, {out}, {of}, {sign})\n" for n, (sign, out, of) in enumerate(CASES)))


@pytest.mark.parametrize("case", range(len(CASES)), ids=[sign for sign, _, _ in CASES])
def test_an_operator_fills_its_target(kernels, launch, case):
    sign = CASES[case][0]
    a, b = torch.randint(1, 6, (2, 128)).to(torch.uint8 if sign in BITWISE else torch.float32)
    if sign in COMPARISONS:
        expected = torch.from_numpy(np.packbits(COMPARISONS[sign](a.numpy(), b.numpy()), bitorder="little"))
    else:
        expected = (ARITHMETIC | BITWISE)[sign](a, b)
    assert torch.equal(launch(kernels[f"k{case}"], torch.zeros_like(expected), a, b, expected.nbytes)[0], expected)


def test_a_fault_cites_the_operators_line(kernels):
    with pytest.raises(ascendc.KernelError, match=r"kernel\.asc:1: Add: a LocalTensor has no buffer"):
        kernels.unbound[1]()
