"""The add_ops_compile_options lines that a build from the sources honours."""

import os
import re
from unittest import mock

import pytest
import torch

import ascendc
from ascendc.compiler.projects import cmake_lists
from compiler.projects import small_project


@pytest.mark.parametrize(
    ("text", "defines"),
    [
        ("add_ops_compile_options(ALL OPTIONS -DA -D B=2 -g -O0)", {"A": "1", "B": "2"}),
        ('ADD_OPS_COMPILE_OPTIONS (Store # -DNO (\n OPTIONS "-DA=(1 + 2);-DB=\\"b\\"")', {"A": "(1 + 2)", "B": '"b"'}),
        ("add_ops_compile_options(OP_NAME Store OPTIONS --cce-auto-sync=off)", {"ASCENDC_AUTO_SYNC": "0"}),
        ("add_ops_compile_options(OP_NAME Other OPTIONS -DA)", {}),
        ("add_ops_compile_options(ALL COMPUTE_UNIT Ascend310P3 Ascend910B2 OPTIONS -DA)", {"A": "1"}),
        ("add_ops_compile_options(ALL COMPUTE_UNIT Ascend310P3 OPTIONS -DA)", {}),
        ("#[[\nadd_ops_compile_options(ALL OPTIONS -DA)\n]]", {}),
        (
            "if((X) OR Y)\nforeach(z)\nendforeach()\nadd_ops_compile_options(ALL OPTIONS -DA)\nendif()\n"
            "add_ops_compile_options(ALL OPTIONS -DB)",
            {"B": "1"},
        ),
    ],
)
def test_the_lines_that_apply(text, defines, write, tmp_path):
    write("CMakeLists.txt", text)
    assert cmake_lists.kernel_options("Store", tmp_path, [tmp_path / "op_kernel"]).defines == defines


def test_an_option_that_cannot_be_used_is_named(write, tmp_path, capsys):
    write("CMakeLists.txt", "add_ops_compile_options(ALL OPTIONS -D A=${MINE} -DB)")
    assert cmake_lists.kernel_options("Store", tmp_path, [tmp_path]).defines == {"B": "1"}
    assert "-DA=${MINE} is left out" in capsys.readouterr().err
    write("CMakeLists.txt", "if(X)\nadd_ops_compile_options(ALL OPTIONS -g -DC)\nendif()")
    cmake_lists.kernel_options("Store", tmp_path, [tmp_path])
    assert re.findall(r"(\S+) is left out", capsys.readouterr().err) == ["-DC"]
    write("CMakeLists.txt", "add_ops_compile_options(ALL OPTIONS -D1A)")
    with pytest.raises(ascendc.BuildError, match=r"CMakeLists.txt has a wrong -D"):
        cmake_lists.kernel_options("Store", tmp_path, [tmp_path])


@pytest.mark.slow
def test_the_options_reach_the_kernel(write, tmp_path):
    edits = [("#include", '#include "step.h"\n#include'), ("+ 1", "+ STEP + INNER + MINE + ASCENDC_AUTO_SYNC")]
    folder = small_project.write(tmp_path / "project", kernel=edits)
    write("outside/step.h", "#define STEP 100")
    write("project/CMakeLists.txt", "add_ops_compile_options(ALL OPTIONS -DINNER=1 -DMINE=1 --cce-auto-sync=off)")
    write(
        "project/op_kernel/CMakeLists.txt",
        "add_ops_compile_options(Store OPTIONS -DINNER=2000 -I${CMAKE_CURRENT_SOURCE_DIR}/../../outside)",
    )
    with mock.patch.dict(os.environ):
        project = ascendc.load_project(folder, defines={"MINE": 30000})
    assert project.Store(torch.zeros(1, dtype=torch.int32).npu()).item() == 32110
