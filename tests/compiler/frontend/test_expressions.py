"""Expressions that g++ takes only after a rewrite: template_calls.py, configs.py and conditionals.py."""

import pytest
import torch

from ascendc.compiler.toolkit import driver

SOURCE = """
#include "kernel_operator.h"
struct Buffers {
  Buffers() { pipe.InitBuffer(buffer, 1024); v = buffer.Get<float>(); Duplicate<float>(v, 2, 64); }
  AscendC::TPipe pipe;
  AscendC::TBuf<> buffer;
  AscendC::LocalTensor<float> v;
};

namespace own {
struct Box { int n; };
template <int k> int Times(Box box) { return k * box.n; }
}
namespace other {
inline int Muls(int a, int b) { return a * b; }
inline int Scale(AscendC::LocalTensor<float> v) { Muls<float>(v, v, Muls(2, 3), 8); return v.GetValue(0); }
template <class T> struct Adds { Adds(T n) : n(n) {} T n; };
}
using namespace other;

template <class T, const AscendC::CumSumConfig& config>
int Scan(AscendC::LocalTensor<T> v) {
  CumSum<T, config>(v[64], v[128], v, {2, 8});
  return v.GetValue(64 + 15);
}
template <class Unused, bool kAlongRows> struct Scanner {
  static constexpr AscendC::CumSumConfig kMember{false, false, false};
  int Local(AscendC::LocalTensor<float> v) {
    static constexpr AscendC::CumSumConfig rows{true, false, false}, chosen{kAlongRows, false, false};
    AscendC::CumSum<float, rows>(v[64], v[128], v, {2, 8});
    const int first = v.GetValue(64 + 15);
    CumSum<float, chosen>(v[64], v[128], v, {2, 8});
    return 100 * first + v.GetValue(64 + 15);
  }
  int Member(AscendC::LocalTensor<float> v);
};
template <class Unused, bool kAlongRows> int Scanner<Unused, kAlongRows>::Member(AscendC::LocalTensor<float> v) {
  return Scan<float, kMember>(v);
}

template <class T> float AtLeast(T value, float floor) { return float(value) < floor ? floor : value; }
struct __attribute__((packed)) Fields { char c; int packed; int bits : 5; };
template <int n> struct Number { static constexpr int value = n; };
constexpr int kOne = 1, kTwo = 2;
template <const int& n> int Read() { return n; }
inline void Add(int& n) { n += 4; }
"""
# With b a Buffers, h the half 1.5, and yes and no two bools that the compiler does not know.
STATEMENTS = {
    "ReduceSum<float>(b.v[64], b.v, b.v[128], 64); *out = b.v.GetValue(64)": 128,
    "*out = Times<3>(own::Box{5})": 15,
    "*out = Scale(b.v)": 12,
    "*out = Adds<int>(7).n": 7,
    "*out = Scanner<half, true>().Local(b.v)": 1616,
    "*out = Scanner<half, false>().Local(b.v)": 1604,
    "*out = Scanner<half, true>().Member(b.v)": 4,
    "const float f = 4097; *out = (yes ? f : h) + 2 * (no ? f : h)": 4100,
    "half r = yes ? h : 0; *out = 2 * float(r) + (no ? static_cast<half>(h) : 10)": 13,
    "*out = 2 * (no ? h : *out > 5 ? 7.f : h)": 3,
    "*out = AtLeast(h, 3) + 2 * AtLeast(h, 1)": 6,
    # The rest must mean what they did before the rewrite.
    "half g = 0; (yes ? g : h) = 6; *out = float(g) + sizeof(yes ? g : h)": 8,
    "Fields f{1, 2, 3}; (no ? f.packed : f.bits) = 9; *out = f.bits + (yes ? f.packed : f.bits)": 11,
    "int32_t* p = yes ? out : 0; *(no ? nullptr : p) = 5": 5,
    "*out = Number<kOne ? kTwo : kOne>::value + Number<(kOne ? kOne : kTwo)>::value": 3,
    "*out = Number<kOne ? kTwo : kOne>::value ? kTwo : kOne": 2,
    "*out = Read<false ? kOne : kTwo>()": 2,
    "*out = 1; yes ? Add(*out) : Add(*out); *out += no ? kOne : [] { return 1; }()": 6,
}
KERNEL = "__global__ void k(int32_t* out, int which, bool yes, bool no) {\nBuffers b; half h = 1.5f;\n"
KERNEL += "".join(f"if (which == {number}) {{ {text}; }}\n" for number, text in enumerate(STATEMENTS)) + "}\n"


@pytest.fixture(scope="module")
def kernel(load_source):
    return load_source(SOURCE + KERNEL).k


@pytest.mark.parametrize(("which", "text"), list(enumerate(STATEMENTS)))
def test_value(kernel, which, text):
    out = torch.zeros(1, dtype=torch.int32).npu()
    kernel[1](out, which, True, False)
    assert out.item() == STATEMENTS[text]


@pytest.mark.slow
def test_half_may_come_from_the_launch(load_source):
    source = "template <class T> __global__ void k(T* x, float f) { *x = f > 0 ? f : *x; }"
    x = torch.ones(1, dtype=torch.half).npu()
    load_source(source).k.of(torch.half)[1](x, 3.0)
    assert x.item() == 3


@pytest.mark.slow
def test_the_driver_takes_them_as_cxx17_with_no_warning(write, capfd):
    source = write("k.asc", f"{SOURCE}{KERNEL}static_assert(__cplusplus == 201703);")
    assert driver.run([str(source), "-std=c++17", "-fsyntax-only", "-Werror=unused-value"]) == 0
    assert "k.asc" not in capfd.readouterr().err
