"""Which cores a kernel runs on, and that each kind gets its own build of the source."""

import pytest
import torch

import ascendc
from ascendc.compiler.toolkit import driver, folder
from support import run_command

slow = pytest.mark.slow
# `Count` tallies the vector cores and the cube cores that run.
HELPERS = """
#include "kernel_operator.h"
using namespace AscendC;
inline void Count(int32_t* out) { out[16 * (g_coreType == AIC ? 2 : GetSubBlockIdx())] = 1; }
template <class T> inline void Multiply() {
  TPipe pipe;
  TBuf<TPosition::A2> a; TBuf<TPosition::B2> b; TBuf<TPosition::CO1> c;
  pipe.InitBuffer(a, 512), pipe.InitBuffer(b, 512), pipe.InitBuffer(c, 1024);
  Mmad(c.Get<float>(), a.Get<T>(), b.Get<T>(), MmadParams(16, 16, 8, 0, false, true));
}
inline void Fill() { TPipe pipe; TBuf<> x; pipe.InitBuffer(x, 32); Duplicate(x.Get<float>(), 1.f, 8); }
"""
VECTOR, CUBE, ONE_EACH, MIXED = (1, 0), (0, 1), (1, 1), (2, 1)


def entry(name, body):
    return f"__global__ __aicore__ void {name}(int32_t* out) {{ {body}\n Count(out); }}\n"


def cores_of(kernel):
    out = torch.zeros(3, 16, dtype=torch.int32).npu()
    kernel[1](out)
    first, second, cube = out[:, 0].tolist()
    return first + second, cube


@pytest.mark.parametrize(
    ("body", "cores"),
    [
        ("if ASCEND_IS_AIC { Multiply<half>(); } else { Fill(); }", MIXED),
        pytest.param("Multiply<half>(); Fill();", MIXED, marks=slow),
        pytest.param("Multiply<half>();", CUBE, marks=slow),
        pytest.param("\n#ifdef __DAV_C220_CUBE__\nMultiply<half>();\n#endif", CUBE, marks=slow),
        pytest.param("if (g_coreType == AIC) Multiply<half>(); SyncAll<false>();", MIXED, marks=slow),
        pytest.param("if ASCEND_IS_AIV { Fill(); }", VECTOR, marks=slow),
        pytest.param("if constexpr (sizeof(*out) == 1) Multiply<half>(); Fill();", VECTOR, marks=slow),
        pytest.param("TBuf<TPosition::A1> unused; TPipe().InitBuffer(unused, 32); Fill();", VECTOR, marks=slow),
    ],
)
def test_the_instructions_of_a_kernel_decide_its_cores(load_source, body, cores):
    assert cores_of(load_source(HELPERS + entry("k", body)).k) == cores


def test_a_declared_type_wins_and_the_whole_source_decides_for_the_rest(load_source):
    types = {"AIV_ONLY": VECTOR, "MIX_AIV_1_0": VECTOR, "AIC_ONLY": CUBE, "MIX_AIC_1_0": CUBE}
    types |= {"MIX_AIC_1_1": ONE_EACH, "MIX_AIC_1_2": MIXED}
    declared = "".join(entry(name, f"KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_{name});") for name in types)
    lost = entry("lost_cube", "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY); Multiply<half>();")
    lost += entry("lost_vector", "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY); Fill();")
    kernels = load_source(HELPERS + declared + lost + entry("plain", "Fill();") + entry("cube", "Multiply<half>();"))
    assert {name: cores_of(kernels[name]) for name in types} == types
    assert cores_of(kernels.plain) == MIXED
    with pytest.raises(ascendc.KernelError, match=r"Mmad: it needs a cube core.*KERNEL_TYPE_MIX_AIC_1_2"):
        cores_of(kernels.lost_cube)
    with pytest.raises(ascendc.KernelError, match="Duplicate: it needs a vector core"):
        cores_of(kernels.lost_vector)


@slow
def test_each_instantiation_and_tiling_key_has_its_own_cores(load_source):
    body = """
    KERNEL_TASK_TYPE(3, KERNEL_TYPE_MIX_AIC_1_1);
    if (TILING_KEY_IS(2)) { if constexpr (sizeof(T) == 2) Multiply<T>(); }
    Fill();"""
    kernel = load_source(f"{HELPERS}template <class T> {entry('k', body)}").k
    choices = [(torch.half, 1), (torch.float, 2), (torch.half, 2), (torch.half, 3)]
    found = [cores_of(kernel.of(dtype, tiling_key=key)) for dtype, key in choices]
    assert found == [VECTOR, VECTOR, MIXED, ONE_EACH]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("if ASCEND_IS_AIC { out[1] = 2; }", "only a cube core would run this"),
        ("if ASCEND_IS_AIV { return; } out[1] = 2;", "only a cube core would run this"),
        ("if (g_coreType == AscendC::AIV) {} else *out = 2;", "only a cube core would run this"),
        ("\n#ifdef __DAV_C220_CUBE__\n*out = 2;\n#endif", "only a cube core would run this"),
        ('\n#ifdef __DAV_C220_CUBE__\n#include "absent.h"\n#endif', "As a cube core sees it"),
        ("KERNEL_TASK_TYPE(sizeof(int), KERNEL_TYPE_AIC_ONLY);", "takes a number as its key"),
        pytest.param("\n#ifdef __DAV_C220_CUBE__\nmad();\n#endif", "As a cube core sees it", marks=slow),
    ],
)
def test_work_that_would_be_lost_fails_the_build(load_source, body, message):
    with pytest.raises(ascendc.BuildError, match=message):
        load_source(HELPERS + entry("k", body))


def test_entries_of_one_name_must_agree_on_their_cores(load_source):
    source = "".join(
        f"namespace {name} {{ {entry('k', f'KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_{name});')} }}"
        for name in ("MIX_AIC_1_2", "AIV_ONLY")
    )
    with pytest.raises(ascendc.BuildError, match="another entry is named k too"):
        load_source(HELPERS + source)


@slow
def test_a_vector_kernel_is_not_built_for_a_cube_core_for_its_names_alone(load_source):
    helper = "#ifdef __DAV_C220_VEC__\ninline int LoadData() { return 1; }\n#endif\n"
    body = """
    if ASCEND_IS_AIC { int sizes[2] = {1, 2}; return; }
    const int mad = LoadData(), Matmul = mad, A1 = Matmul;
    if (g_coreType == AIV && A1 == 0) {} else out[1] = 2;"""
    assert cores_of(load_source(HELPERS + helper + entry("k", body)).k) == VECTOR


PROGRAM = """
#include <acl/acl.h>
#include <cstdio>
#ifdef __DAV_C220_CUBE__
#include "cube_only.h"
#else
inline int Kind() { return 1; }
#endif
int DefinedElsewhere();
namespace host {
int Kind() { return DefinedElsewhere(); }
void Count(int32_t* out) { cube<<<1, nullptr, nullptr>>>(out); }
}
namespace {
template <class T> __global__ __aicore__ void kinds(T* out) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1);
  out[16 * (g_coreType == AIC)] = Kind() * sizeof(T);
}
}
template <class T> void Run() {
  T *out, host[32];
  aclrtMalloc((void**)&out, sizeof(host), ACL_MEM_MALLOC_HUGE_FIRST);
  kinds<T><<<1, nullptr, nullptr>>>(out);
  aclrtMemcpy(host, sizeof(host), out, sizeof(host), ACL_MEMCPY_DEVICE_TO_HOST);
  std::printf("%d %d\\n", int(host[0]), int(host[16]));
}
int main() {
  aclInit(nullptr), aclrtSetDevice(0);
  Run<int16_t>(), Run<int32_t>();
  int32_t* out;
  aclrtMalloc((void**)&out, 256, ACL_MEM_MALLOC_HUGE_FIRST);
  void (*const unnamed)(int32_t*) = cube;
  (unnamed)<<<1, nullptr, nullptr>>>(out);
  std::printf("%d\\n", aclrtSynchronizeDevice());
}
"""


@slow
@pytest.mark.only_on("host")
def test_a_program_holds_both_halves_of_the_templates_that_it_launches(write, tmp_path):
    header = write("cube_only.h", "inline int Kind() { return 10; }")
    source = write("main.asc", HELPERS + entry("cube", "Multiply<half>();") + PROGRAM)
    assert (
        driver.run([str(source), "-c", "-MD", "-flto", f"-I{folder.toolkit()}/include", "-o", str(tmp_path / "main.o")])
        == 0
    )
    assert str(header) in (tmp_path / "main.d").read_text()
    other = write("other.cpp", "int DefinedElsewhere() { return 0; }")
    assert driver.run([str(tmp_path / "main.o"), str(other), "-o", str(tmp_path / "main")]) == 0
    output = run_command(tmp_path / "main")
    assert "2 20\n4 40\n507035\n" in output
    assert "this kernel uses cube cores, and its launch has none" in output
