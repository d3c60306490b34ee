import pytest
import torch

import ascendc

USED = {
    "stored": "out.SetValue(0, n / zero)",
    "stored remainder": "out.SetValue(0, n % zero)",
    "zero by zero": "out.SetValue(0, zero / zero)",
    "raw pointer": "*raw = n / zero",
    "address": "out.SetValue(n / zero, 0)",
    "count": "DataCopy(out, tile, n / zero * 8)",
    "loop bound": "for (int i = 0; i < n / zero; ++i) out.SetValue(i, 7)",
    "branch": "if (n / zero > 1000) out.SetValue(0, 7)",
    "masked": "out.SetValue(0, n / zero & 12)",
    "through UB": "Duplicate(tile, n / zero, 8); DataCopy(out, tile, 8)",
    "assigned": "n /= zero; out.SetValue(0, n)",
    "after a barrier": "int each = n / zero; SyncAll(); out.SetValue(0, each)",
    "cancelling": "out.SetValue(0, n / zero - (n + 1) / zero)",
    "after an unused one": "Plan plan(n, zero); out.SetValue(0, n % zero)",
    "overflow": "out.SetValue(0, (INT32_MIN + zero) / (zero - 1))",
    "printed": 'printf("%d", n / zero)',
    "crash": "out.SetValue(0, *(volatile int*)(uintptr_t)(n / zero))",
}
UNUSED = {
    "dead": "int each = n / zero; each %= zero",
    "member": "Plan plan(n, zero); keep(plan)",
    "overflow": "Plan plan(INT32_MIN + zero, zero - 1); keep(plan)",
    "buffer size": "TBuf<> spare; pipe.InitBuffer(spare, n / zero * 4)",
    "barrier": "Plan plan(n, zero); SyncAll(); keep(plan); Plan again(n, zero)",
    "in a loop": "for (int i = 0; i < 100; ++i) keep(Plan(i, zero))",
}
SOURCE = f"""#include "kernel_operator.h"
using namespace AscendC;
struct Plan {{
  Plan(int n, int parts) : each(n / parts) {{}}
  int each;
}};
__attribute__((noinline)) void keep(const Plan& plan) {{ [[maybe_unused]] const Plan* volatile kept = &plan; }}

#define SET_UP TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, 64); auto tile = buffer.Get<int>(); \\
  GlobalTensor<int> out; out.SetGlobalBuffer(raw); Duplicate(tile, 1, 16)

__global__ void used(__gm__ int* raw, int kind, int n, int zero) {{
  SET_UP;
  {chr(10).join(f"if (kind == {kind}) {{ {code}; }}" for kind, code in enumerate(USED.values()))}
}}

// Every effect here would be doubled if a trial were not undone.
__global__ void unused(__gm__ int* raw, int kind, int n, int zero) {{
  SET_UP;
  raw[8 + GetBlockIdx()] += 1;
  {chr(10).join(f"if (kind == {kind}) {{ {code}; }}" for kind, code in enumerate(UNUSED.values()))}
  raw[8 + GetBlockIdx()] += 1;
  Adds(tile, tile, 1, 8);
  SetAtomicAdd<int>();
  DataCopy(out, tile, 8);
  SetAtomicNone();
}}

__global__ void share(__gm__ int* raw, uint32_t items) {{
  SET_UP;
  const uint32_t mine = GetBlockIdx() < items ? 5 : 0, passes = (mine + 3) / 4;
  const uint32_t longer = mine % passes, length = (mine + passes - 1) / passes;
  for (uint32_t pass = 0; pass < passes - longer; ++pass) out.SetValue(GetBlockIdx(), length);
}}

struct Flags {{ uint32_t low : 4; }};
struct Sizes {{ static const int kTwo = 2; }};
enum Three {{ kThree = 3 }};
template <int kCount, int kParts> int part() {{ return std::integral_constant<int, kCount / kParts>::value; }}
template <class... T> int chain(T... values) {{ return (... / values); }}

__global__ void ordinary(__gm__ float* out, int n, int two) {{
  constexpr int kFour = 4;
  Flags flags{{6}};
  uint8_t narrow = 200;
  float real = 3;
  narrow /= two + 1, real /= two, flags.low /= two;
  const float results[] = {{n / two * two, -n % two, n * 3 / -two, n / *&two / two, 1.f / (two - 2), n / real, narrow,
                           flags.low / two - 5, n / Sizes::kTwo, n / kThree, kThree % two, part<9, 2>(),
                           [](int x) {{ return x / kFour; }}(n), chain(n, two, two), -1 / uint32_t(two) > 0,
                           sizeof(narrow / narrow), n / (float)two}};
  for (const float result : results) *out++ = result;
}}
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    source = tmp_path_factory.mktemp("divisions") / "kernel.asc"
    source.write_text(SOURCE)
    return ascendc.load(source)


def zeros(count=64):
    return torch.zeros(count, dtype=torch.int32, device="npu")


@pytest.mark.only_on("host")
@pytest.mark.parametrize("name", USED)
def test_a_result_that_is_used_is_an_error_at_its_line(kernels, name, capfd):
    line = SOURCE[: SOURCE.index(f"{{ {USED[name]}; }}")].count("\n") + 1
    out = zeros()
    with pytest.raises(ascendc.KernelError, match=rf"^\S*kernel.asc:{line}: integer division"):
        kernels.used[2](out, list(USED).index(name), 12, 0)
    assert not out.cpu().any()
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("count", [64, 1 << 18], ids=["one thread", "several threads"])
@pytest.mark.parametrize("name", UNUSED)
def test_a_working_block_may_leave_a_result_unused(kernels, name, count):
    out = zeros(count)
    kernels.unused[6](out, list(UNUSED).index(name), 12, 0)
    assert out[:15].tolist() == [12] * 8 + [2] * 6 + [0]


def test_an_idle_block_may_loop_over_zero_divided_by_zero(kernels):
    out = zeros()
    kernels.share[8](out, 3)
    assert out[:8].tolist() == [3] * 3 + [0] * 5


def test_other_divisions_keep_their_types_and_values(kernels):
    out = torch.zeros(17, device="npu")
    kernels.ordinary[1](out, 9, 2)
    assert out.tolist() == [8, -1, -13, 2, float("inf"), 6, 66, -4, 4, 3, 1, 4, 2, 2, 1, 4, 4.5]
