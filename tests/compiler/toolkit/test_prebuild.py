import shutil

import pytest
import torch

import ascendc
from ascendc.compiler.build import toolchain
from ascendc.compiler.toolkit.prebuild import prebuild_kernel

SOURCE = """
#include "../value.h"
template <class T> __global__ void sized(int32_t* out) { *out = VALUE * sizeof(T); }
__global__ void faulty() { AscendC::GetTPipePtr(); }
#pragma ascendc instantiate sized<half>
"""


def test_prebuilt_code_moves_with_its_source_and_needs_no_compiler(write, tmp_path, monkeypatch, stored):
    write("old/value.h", '#include "kernel_operator.h"\n#define VALUE 3')
    source = write("old/op/kernel.asc", SOURCE)
    prebuild_kernel(source, source.with_name("prebuilt"))
    moved = (tmp_path / "old").rename(tmp_path / "new") / "op" / "kernel.asc"
    monkeypatch.setenv("CXX", "no-such-compiler")

    kernels = ascendc.load(moved)
    assert stored(kernels.sized.of(torch.float16)) == 6
    with pytest.raises(ascendc.KernelError, match=r"(?<!/)op/kernel\.asc:3: GetTPipePtr"):
        kernels.faulty[1]()
    with pytest.raises(ascendc.BuildError, match="no-such-compiler"):
        kernels.sized.of(torch.float32)

    monkeypatch.undo()
    write("new/value.h", '#include "kernel_operator.h"\n#define VALUE 4')
    assert stored(ascendc.load(moved).sized.of(torch.float16)) == 8


def test_a_second_build_reuses_the_prebuild_cache(write, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDC_PREBUILD_CACHE", str(tmp_path / "kept"))
    first, second = (write(f"{name}/op/kernel.asc", "__global__ void empty() {}") for name in ("first", "second"))
    prebuild_kernel(first, first.with_name("prebuilt"))
    monkeypatch.setenv("CXX", "no-such-compiler")
    prebuild_kernel(second, second.with_name("prebuilt"))
    assert "empty" in dir(ascendc.load(second))


@pytest.mark.skipif(shutil.which("clang++") is None, reason="needs clang++")
def test_clang_builds_the_engine_for_every_instruction_set(write, monkeypatch):
    monkeypatch.setenv("CXX", "clang++")
    source = write("op/kernel.asc", '#include "kernel_operator.h"\n__global__ void empty() {}')
    prebuild_kernel(source, built := source.with_name("prebuilt"))
    assert len(list(built.glob("*/*.so"))) == len(toolchain.variants_of_this_architecture())
