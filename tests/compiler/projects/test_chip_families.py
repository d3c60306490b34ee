"""Operator projects on the A2 and on the A3."""

import json
import re
from pathlib import Path
from unittest import mock

import pytest

import ascendc
from ascendc import _paths
from ascendc.cli.programs import opc
from ascendc.compiler.projects import chip_families, cmake_lists
from ascendc.compiler.projects.kernels import KernelSource
from ascendc.compiler.toolkit import folder
from compiler.projects import small_project
from support import run_command, run_python

A2, A3 = "ascend910b", "ascend910_93"
OTHER_OPS = """
#define DECLARE(Op, configure) \\
  struct Op : ops::OpDef { \\
    explicit Op(const char* name) : OpDef(name) { \\
      Input("x").DataType({ge::DT_INT32}); \\
      ops::OpAICoreConfig config; \\
      AICore().SetTiling(Tile).configure; \\
    } \\
  };
DECLARE(OnlyA2, AddConfig("ascend910b"))
DECLARE(Renamed, AddConfig("ascend910_93", config.ExtendCfgInfo("opFile.value", "another_kernel")))
OP_ADD(OnlyA2);
OP_ADD(Renamed);
OP_ADD"""
WITH_AN_OVERRIDE = """ops::OpAICoreConfig config;
    config.Input("x").DataType({ge::DT_UINT32});
    config.Output("x").DataType({ge::DT_UINT32});
    AICore().AddConfig("ascend910_93", config);
    AICore()"""
CORES_OF_AN_A3 = """[] {
    platform_ascendc::PlatformAscendC chip;
    return chip.GetSocVersion() == platform_ascendc::SocVersion::ASCEND910_93 ? chip.GetCoreNum() : 0;
  }()"""


def on(family):
    return mock.patch.object(chip_families, "current", return_value=family)


def test_the_families_are_those_of_the_chip_table():
    table = (_paths.CSRC / "runtime/include/ascendc/chip.h").read_text()
    assert re.findall(r'ASCENDC_CHIP\("(\w+)"', table) == list(chip_families.FAMILIES)
    for generation, name in re.findall(r'ASCENDC_(A\d)\("(\w+)"', table):
        assert chip_families.family_of(name) == {"A2": A2, "A3": A3}[generation]
    assert all(f'"{model}"' in table for model in chip_families.FAMILIES.values())


@pytest.mark.parametrize(
    ("chips", "family", "defines", "only_for"),
    [
        ("Ascend910B2", A3, {}, A3),
        ("Ascend910_9391", A3, {"A": "1"}, A3),
        ("Ascend910_9391", A2, {}, A2),
        ("ascend910b ascend910_93", A3, {"A": "1"}, None),
        ("Ascend910A", A3, {}, None),
    ],
)
def test_the_options_of_each_family(chips, family, defines, only_for, write, tmp_path):
    write("CMakeLists.txt", f"add_ops_compile_options(ALL COMPUTE_UNIT {chips} OPTIONS -DA)")
    with on(family):
        options = cmake_lists.kernel_options("Store", tmp_path, [tmp_path])
    assert (options.defines, options.only_for) == (defines, only_for)


@pytest.mark.parametrize("for_a2", ["-DN=2", "-DN=3"])
def test_a_packed_kernel_serves_the_other_family_only_if_its_options_are_the_same(for_a2, write, tmp_path):
    write("store.cpp", "// A kernel.")
    script = write("Store.py", f"custom_compile_options = { ({A2: [for_a2], A3: ['-DN=3']}) }")
    parameters = write("parameters.json", json.dumps({"op_list": []}))
    words = [f"--input_param={parameters}", f"--output={tmp_path}/out", "--soc_version=Ascend910_9391"]
    assert opc.main([str(script), "--main_func=store", *words]) == 0
    kernel = KernelSource("", described_in="out/kernel.source")
    with on(A3):
        assert kernel.unit(tmp_path).defines == {"N": "3"}
    with on(A2):
        if for_a2 == "-DN=3":
            assert kernel.unit(tmp_path).defines == {"N": "3"}
        else:
            with pytest.raises(ascendc.BuildError, match="options for ascend910_93, and those for ascend910b differ"):
                kernel.unit(tmp_path)


@pytest.mark.slow
def test_a_project_on_an_a3(write, tmp_path):
    edits = [("AICore()", WITH_AN_OVERRIDE), ("(10)", f"({CORES_OF_AN_A3})"), ("OP_ADD", OTHER_OPS)]
    project = small_project.write(tmp_path / "project", host=edits, kernel=[("+ 1", "+ STEP")])
    options = "add_ops_compile_options(ALL COMPUTE_UNIT {} OPTIONS -DSTEP={})\n".format
    write("project/CMakeLists.txt", options(A3, 300) + options(A2, 200))
    done = run_python(
        f"""
        import pytest, torch, ascendc
        from ascendc.compiler.projects import build
        from pathlib import Path
        store = ascendc.load_project({str(project)!r}).Store
        assert store(torch.zeros(1, dtype=torch.uint32).npu()).cpu().item() == 40 + 300
        with pytest.raises((RuntimeError, TypeError), match="uint32"):
            store(torch.zeros(1, dtype=torch.int32).npu())
        chip = torch.npu.get_device_properties(0)
        assert (chip.name, chip.cube_core_num, chip.vector_core_num) == ("Ascend910_9362", 20, 40)
        assert (chip.L2_cache_size >> 20, torch.npu.get_soc_version(), ascendc.platform().cube_cores) == (168, 255, 20)
        built = build.build(Path({str(project)!r}))
        assert 'AddConfig("ascend910_93")' in built.failed_ops["OnlyA2"]
        assert "names the kernel another_kernel" in built.failed_ops["Renamed"]
        print(built.ops["Store"].host_library)
        """,
        ASCENDC_SOC="Ascend910_9362",
    )

    op_build = folder.toolkit() / "toolkit/tools/opbuild/op_build"
    library, stale = Path(done.stdout.splitlines()[-1]), write("out/aic-ascend910b-ops-info.ini", "")
    run_command(op_build, library, tmp_path / "out", ASCENDC_SOC="Ascend910_9362")
    assert "input0.dtype=uint32" in (tmp_path / "out/aic-ascend910_93-ops-info.ini").read_text()
    assert "kernel/ascend910_93/store" in (tmp_path / "out/aclnn_store.cpp").read_text()
    assert not stale.exists()


@pytest.mark.parametrize(
    ("built_for", "runs_on", "words"),
    [
        ("Ascend910B4", "", "name the chip in ASCENDC_SOC"),
        ("Ascend910_9382", "Ascend910_9382", None),
        ("Ascend310P3", "", "is not modelled"),
    ],
)
def test_cmake_says_that_soc_version_does_not_choose_the_chip(built_for, runs_on, words):
    script = _paths.CMAKE / "toolkit/ascendc.cmake"
    output = run_command("cmake", f"-DSOC_VERSION={built_for}", "-P", script, ASCENDC_SOC=runs_on)
    assert words in output if words else output == ""
