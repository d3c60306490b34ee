import math

import pytest
import torch

SOURCE = """
template <class T>
__global__ __aicore__ void reduce(GM_ADDR x, GM_ADDR y, uint32_t n) {
  TPipe pipe;
  Stage<T> src(x, 20000 * sizeof(T)), dst(y, 64 * sizeof(T));
  ReduceMax(*dst, *src, *src, n, true);
  ReduceMin<T>((*dst)[16], *src, *src, n, true);
  ReduceMax<T>((*dst)[32], *src, *src, n);
  ReduceSum(*src, *src, *src, n);
}
#pragma ascendc instantiate reduce<float>, reduce<half>
"""
INDEX_TYPES = {torch.float32: torch.uint32, torch.float16: torch.uint16}


@pytest.fixture(scope="module")
def run(build, launch):
    kernels = build(SOURCE)
    return lambda x, count: launch(kernels.reduce.of(x.dtype), x, torch.full((64,), 99, dtype=x.dtype), count)


@pytest.mark.parametrize("dtype", INDEX_TYPES)
@pytest.mark.parametrize("count", [1, 7, 63, 64, 65, 1001, 19999])
def test_sum_and_first_extremes(run, dtype, count):
    x = torch.randint(-9, 10, (20000,)).to(dtype)
    summed, found = run(x, count)
    assert summed[0] == x[:count].double().sum().to(dtype)
    assert torch.equal(summed[1:], x[1:])
    indices = found.view(INDEX_TYPES[dtype]).tolist()
    assert (found[0], indices[1]) == (x[:count].max(), x[:count].argmax())
    assert (found[16], indices[17]) == (x[:count].min(), x[:count].argmin())
    assert found[32:34].tolist() == [x[:count].max(), 99]


def test_nan_wins(run):
    x = torch.randn(20000)
    x[70] = math.nan
    summed, found = run(x, 100)
    assert torch.stack([summed[0], found[0], found[16]]).isnan().all()
    assert found.view(torch.int32)[[1, 17]].tolist() == [70, 70]


def test_a_sum_is_not_taken_left_to_right(run):
    assert run(torch.full((20000,), 0.1), 20000)[0][0].item() == pytest.approx(2000, rel=1e-5)
