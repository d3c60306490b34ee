import pytest
import torch

import ascendc
from support import ENGINE, REPOSITORY, code_blocks

slow = pytest.mark.slow
DTYPES = [torch.float16, *(pytest.param(each, marks=slow) for each in (torch.bfloat16, torch.float32, torch.int8))]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n", "k"), [(16, 16, 32), (128, 112, 128), (37, 21, 45), (1, 40, 70), (17, 32, 300)])
def test_a_product_of_any_shape(product, integers, dtype, m, n, k):
    a, b = integers(dtype, m, k), integers(dtype, k, n)
    assert torch.equal(product(a, b).double(), a.double() @ b.double())


@pytest.mark.parametrize("dtype", DTYPES)
def test_sums_start_from_the_bias_and_go_on_in_l0c(product, integers, dtype):
    a, b = integers(dtype, 20, 64), integers(dtype, 64, 32)
    bias = integers(torch.float32 if dtype.is_floating_point else torch.int32, 32)
    assert torch.equal(product(a, b, bias=bias, repeats=3).double(), 3 * a.double() @ b.double() + bias)


@slow
def test_sums_of_bytes_are_exact_beyond_the_precision_of_a_float(product):
    a = torch.full((16, 2047), 127, dtype=torch.int8)
    assert product(a, a.T).unique().tolist() == [127 * 127 * 2047]


@slow
def test_floats_keep_their_precision_unless_hf32_is_on(product):
    a, b = torch.eye(16) * (1 + 2**-12 + 2**-9), torch.eye(16)
    assert product(a, b)[0, 0] == 1 + 2**-12 + 2**-9
    assert product(a, b, is_hf32=1)[0, 0] == 1 + 2**-9


def test_raw_intrinsics(cube, launch, integers):
    a, b, bias = (integers(torch.float16, *shape, limit=4) for shape in [(32, 64), (48, 64), (64,)])
    out = launch(cube.raw_product, torch.zeros(32, 48).half(), a, b, bias, blocks=3)[0]
    assert torch.equal(out.float(), a.float() @ b.float().T + bias[:48])


@pytest.mark.parametrize(
    ("mistake", "message"),
    list(
        enumerate(
            [
                r"Mmad: 131072 bytes at offset 0 run past the 65536 bytes of L0A.*\[cube-overflow\]",
                "Mmad: the left operand is in L0B, and must be in L0A",
                "Fixpipe: quantPre does not suit the two element types. Set it to QuantMode_t::F322F16",
                "DataCopy: an A2 cannot copy from L0A to GM",
                "LoadData: its target is in L1",
                "SetValue: an operand is in L1, and this call reaches only UB",
                "Fixpipe: 1024 bytes at GM address .* lie outside device memory",
                "LoadData: LoadData3DParamsV2 is not supported",
                "DataCopy: these DataCopyEnhancedParams belong to another chip",
                "LoadData: ifTranspose is for 16-bit elements",
                "LoadData: a LocalTensor has no buffer",
                "Fixpipe: a scale for each column is not supported",
                "DataCopy: 32 bytes at offset 524288 run past the 524288 bytes of L1",
            ]
        )
    ),
)
def test_a_mistake_is_a_fault_at_its_line(cube, launch, mistake, message):
    with pytest.raises(ascendc.KernelError, match=rf"kernels\.asc:\d+: {message}.*\n.*on its cube core"):
        launch(cube.mistaken, torch.zeros(256), mistake)


@slow
def test_types_that_the_chip_lacks_fail_the_build(build):
    with pytest.raises(ascendc.BuildError, match="Mmad multiplies two operands of one type"):
        build("__global__ void k() { LocalTensor<half> t; Mmad(t, t, t, MmadParams()); }")


@slow
def test_the_manuals_kernel(load_source, launch, integers):
    (source,) = code_blocks(REPOSITORY / "docs/cube.md", "cpp")
    a, b = integers(torch.float16, 32, 64), integers(torch.float16, 48, 64)
    with ascendc.check(ENGINE == "host"):
        assert torch.equal(launch(load_source(source).product, torch.zeros(32, 48), a, b)[0], a.float() @ b.float().T)
