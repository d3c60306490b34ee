import pytest
import torch

import ascendc

SOURCE = """
template <int TWO> int Given() { return TWO; }
int Reference(const int& PI) { return PI; }
int Pointer(const int* PI) { return *PI; }
int Second() { const int ONE{1}, TWO{20}; return ONE * TWO; }
int Bound() { struct { int a, b; } pair{1, 30}; auto [PI, TWO] = pair; return PI * TWO; }
struct Member { int x = 0, PI{40}; int Get() { return PI; } };
enum class Scoped { TWO = 50 };
namespace own { constexpr int FIRST{1}, BLOCK_CUBE{60}; enum { ZERO, DEFAULT_BLK_NUM }; }
using namespace own;
constexpr int kFour = TWO * TWO, ONE_BYTE_BIT_SIZE(70);
constexpr int FORMAT_OUT{80};
constexpr int32_t DTYPE_SIZE{90};

__global__ void k(int32_t* out) {
  const int seven = 7;
  const int values[] = {Given<5>(), Reference(6), Pointer(&seven), Second(), Bound(), Member().Get(), int(Scoped::TWO),
                        BLOCK_CUBE, DEFAULT_BLK_NUM, ONE_BYTE_BIT_SIZE, FORMAT_OUT, DTYPE_SIZE,
                        kFour, int(PI * 100), ::AscendC::BLOCK_CUBE};
  for (int value : values) *out++ = value;
}
"""


def test_a_name_of_ones_own_wins_where_it_is_in_scope_and_only_there(load_source):
    out = torch.zeros(15, dtype=torch.int32, device="npu")
    load_source(SOURCE).k[1](out)
    assert out.tolist() == [5, 6, 7, 20, 30, 40, 50, 60, 1, 70, 80, 90, 4, 314, 16]


@pytest.mark.slow
@pytest.mark.only_on("host")  # Device code on cuda has no system folders.
def test_a_name_from_a_system_folder_wins(write, stored, monkeypatch):
    monkeypatch.setenv("CPLUS_INCLUDE_PATH", str(write("system/own.h", "constexpr int PI = 7;").parent))
    source = write("k.asc", "#include <own.h>\n__global__ void k(int32_t* out) { *out = PI; }")
    assert stored(ascendc.load(source).k) == 7
