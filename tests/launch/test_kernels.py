import numpy as np
import pytest
import torch

import ascendc

SOURCE = """
#include "kernel_operator.h"
#define ENTRY(name, value) extern "C" __global__ __aicore__ void name##_entry(int32_t* out) { *out = value; }
ENTRY(macro, 1)
extern "C" {
__global__ __aicore__ void in_block(int32_t* out) { *out = 2; }
}
namespace a::b { __global__ __aicore__ void copy(int32_t* out) { *out = 3; } }
namespace c { __global__ __aicore__ void copy(int32_t* out) { *out = 4; } }
namespace c { namespace { __global__ __vector__ void nested(int32_t* out) { *out = 5; } } }
__global__ __aicore__ void declared(int32_t*);
static const char* kText = "__global__ void in_string() { {";
// __global__ void in_comment() {}
#if 0
__global__ void disabled() {}
#endif
__global__ [aicore] void
declared(int32_t* out) { *out = '}'; }

template <typename T, int kCount = 2, bool kNegate = false>
__global__ __aicore__ void sized(int32_t* out) { *out = sizeof(T) * kCount * (kNegate ? -1 : 1); }
#pragma ascendc instantiate sized < half>, sized<unsigned int, 3>, sized<int8_t, 5, true>

// None of these is for the build to define.
enum Kind { DTYPE_FIRST, DTYPE_SECOND };
typedef float DTYPE_OWN;
template <typename DTYPE_T> DTYPE_T Same(DTYPE_T x) { return x; }
"""


@pytest.fixture(scope="module")
def kernels(load_source):
    return load_source(SOURCE)


def test_finds_entries_however_they_are_written(kernels, stored):
    expected = {"macro_entry": 1, "in_block": 2, "b::copy": 3, "c::copy": 4, "nested": 5, "declared": ord("}")}
    assert {name: stored(kernels[name]) for name in expected} == expected
    assert set(dir(kernels)) == {"struct", "macro_entry", "in_block", "copy", "nested", "declared", "sized"}


def test_listed_instantiations_need_no_further_build(kernels, stored, monkeypatch):
    monkeypatch.setenv("CXX", "false")
    assert stored(kernels.sized.of(torch.float16)) == 4
    assert stored(kernels.sized.of("unsigned  int", np.int32(3))) == 12
    assert stored(kernels.sized.of(torch.int8, 5, True)) == -5


def test_other_instantiations_compile_on_first_use(kernels, stored):
    assert stored(kernels.sized.of(torch.int64, -1)) == -8


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda k: k.copy, AttributeError, "ambiguous. Give one of: a::b::copy, c::copy"),
        (lambda k: k.in_comment, AttributeError, "no kernel named 'in_comment' .* Its kernels are: macro_entry"),
        (lambda k: k.sized[1], TypeError, "is a template"),
        (lambda k: k.nested.of(torch.float32), TypeError, "is not a template"),
        (lambda k: k.sized.of(torch.complex64), TypeError, "a dtype that C.. has"),
        (lambda k: k.sized.of("Absent"), ascendc.BuildError, "Absent"),
    ],
)
def test_misuse_is_explained(kernels, misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(kernels)


def test_several_sources_with_headers_and_defines(write, stored):
    shared = write("my include/shared.h", "__global__ void in_header(int32_t* out) { *out = VALUE + FLAG; }")
    first = write(
        "é one.asc",
        '#include "kernel_operator.h"\n#include "shared.h"\nextern "C" __global__ void same(int32_t* out) {}',
    )
    text = '\ufeffextern "C" __global__ void same() {}\r\n__global__ void own(int32_t* out) { *out = sizeof(T); }'
    defines = {"VALUE": 40, "FLAG": True, "T": torch.float16, "count": 3}
    kernels = ascendc.load([first, str(write("two.cpp", text))], defines=defines, include_dirs=[shared.parent])
    assert (stored(kernels.in_header), stored(kernels.own)) == (41, 2)
    with pytest.raises(LookupError, match="Several of these sources define the kernel same"):
        kernels["same"]


def test_a_dtype_that_only_the_preprocessor_tests_must_be_chosen(load_source, stored):
    kernels = load_source("""
        __global__ void code(int32_t* out) {
        #if ORIG_DTYPE_X == DT_FLOAT
          *out = 1;
        #elif ORIG_DTYPE_X == DT_BF16
          *out = 2;
        #endif
        }
    """)
    with pytest.raises(TypeError, match=r"needs a dtype for each of \['X'\]"):
        kernels.code[1]
    assert stored(kernels.code.of(dtypes={"X": torch.bfloat16})) == 2


def test_a_struct_does_not_depend_on_code_that_needs_the_right_dtypes(load_source):
    kernels = load_source("""
        constexpr int Twice(int n) { return 2 * n; }
        struct alignas(8) Tiling { int8_t list[Twice(2)]; };
        struct Op { Op() : bits{1} { bits <<= 1; } int Low() const; DTYPE_INDEX bits; };
        int Op::Low() const { return bits % 2; }
        __global__ void k(int32_t* out) { out[DTYPE_INDEX{}] = Op().Low(); }
    """)
    assert bytes(kernels.struct("Tiling")(list=b"abcd")) == b"abcd\0\0\0\0"


def test_dtype_macros_leave_a_sources_own_names_alone(load_source, stored):
    kernels = load_source("""
        enum Code { DT_INT8 = 2, DT_BOOL = 100 };
        template <typename DTYPE_G> int32_t Size() { return sizeof(DTYPE_G); }
        __global__ void k(int32_t* out) { *out = Size<DTYPE_X>() + (ORIG_DTYPE_X == DT_INT8 ? DT_BOOL : 0); }
    """)
    assert stored(kernels.k.of(dtypes={"X": torch.int8, "G": torch.float32})) == 101


def test_a_template_entry_may_list_its_tiling_keys(load_source, stored):
    kernels = load_source("""
        #include "ascendc/host_api/tiling/template_argument.h"
        ASCENDC_TPL_ARGS_DECL(Pick, ASCENDC_TPL_UINT_DECL(MODE, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_LIST, 1, 2));
        ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(MODE, ASCENDC_TPL_UI_LIST, 1, 2)), );
        template <int MODE> __global__ void pick(int32_t* out) { *out = MODE; }
    """)
    assert stored(kernels.pick.of(2)) == 2


def test_absent_paths_are_named(write, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.asc is not a file"):
        ascendc.load(tmp_path / "absent.asc")
    with pytest.raises(FileNotFoundError, match="absent, in include_dirs"):
        ascendc.load(write("kernel.asc", ""), include_dirs=[tmp_path / "absent"])
