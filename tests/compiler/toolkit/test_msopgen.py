"""msopgen, the build.sh that it writes, and the installer that this makes."""

import json
import os
import re
import shutil
from pathlib import Path
from unittest import mock

import pytest
import torch

import ascendc
from ascendc.cli.programs import msopgen
from compiler.projects import small_project
from support import ascendc_command, run_command

PROGRAM = Path(__file__).parents[2] / "aclnn/store.cpp"
X = {"name": "x", "param_type": "required", "format": ["ND"], "type": ["int32"]}
STORE = {"op": "Store", "input_desc": [X], "output_desc": [X]}


def generate(folder, ops, *options):
    file = folder.with_name("ops.json")
    file.write_text(ops if isinstance(ops, str) else json.dumps(ops))
    return msopgen.main(["gen", "-i", str(file), "-c", "ai_core-Ascend910B2", "-out", str(folder), *options])


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ("[{", "is not JSON"),
        ([], "describes no op"),
        ([3], "must be a list of objects"),
        ([STORE | {"op": "../Store"}], "must be a C++ identifier"),
        ([STORE | {"output_desc": []}], "Store has no output"),
        ([STORE | {"input_desc": [X, X]}], "has x twice"),
        ([STORE | {"input_desc": [X | {"type": ["real"]}]}], "Store's x is 'real'. Use one of"),
        ([STORE | {"input_desc": [X | {"type": ["int8"] * 2, "format": ["ND"] * 3}]}], "has 2 items"),
        ([STORE | {"attr": [{"name": "n", "param_type": "optional", "type": "int", "default_value": "1);"}]}], "'1);'"),
        ([STORE, STORE], "Two ops need"),
    ],
)
def test_bad_json_is_explained_and_writes_nothing(ops, message, tmp_path):
    with pytest.raises(ascendc.BuildError, match=re.escape(message)):
        generate(tmp_path / "new", ops)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("chips", "families"),
    [
        ("ai_core-Ascend910_9391", ["ascend910_93"]),
        ("ai_core-ascend910_93,ai_core-ascend310p,ai_core-Ascend910B4", ["ascend910b", "ascend910_93"]),
    ],
)
def test_the_op_is_declared_for_the_chips_that_are_named(chips, families, tmp_path, capsys):
    assert generate(tmp_path / "new", [STORE], "-c", chips) == 0
    assert re.findall(r'AddConfig\("(\w+)"', (tmp_path / "new/op_host/store.cpp").read_text()) == families
    assert ("set ASCENDC_SOC=Ascend910_93" in capsys.readouterr().out) == ("ascend910b" not in families)


def test_an_existing_project_loses_nothing(write, tmp_path):
    mine = [write("project/op_kernel/store.cpp", "mine"), write("project/build.sh", "mine")]
    ops = [STORE | {"op": "Second"}, STORE]
    with pytest.raises(ascendc.BuildError, match="nothing was written"):
        generate(tmp_path / "project", ops)
    assert not (tmp_path / "project/op_host").exists()
    assert "It has: Second, Store" in generate(tmp_path / "project", ops, "-op", "Third")
    assert "Atlas A2" in generate(tmp_path / "project", ops, "-c", "ai_core-Ascend310P3")
    assert generate(tmp_path / "project", ops, "-op", "Second") == 0
    assert (tmp_path / "project/op_host/second.cpp").exists()
    assert [file.read_text() for file in mine] == ["mine", "mine"]


@pytest.mark.slow
def test_the_starting_point_runs_and_declares_what_the_json_does(tmp_path):
    defaults = {
        "int": "-3",
        "float": "0.5f",
        "bool": "True",
        "string": 'a "b"\n',
        "listInt": "[1, 2]",
        "list_float": [2],
    }
    attributes = [
        {"name": f"a{index}", "param_type": "optional", "type": [kind] if index else kind, "default_value": value}
        for index, (kind, value) in enumerate(defaults.items())
    ]
    values = {"name": "class", "type": ["fp16", "float"]}
    op = {"op": "TopKV2", "input_desc": [X | {"param_type": "optional"}, values], "attr": attributes}
    generate(tmp_path / "new", [op | {"output_desc": [values | {"name": "tiling"}, {"name": "at", "type": "int64"}]}])
    with mock.patch.dict(os.environ):
        loaded = ascendc.load_project(tmp_path / "new").TopKV2
    assert [each.default for each in loaded.definition.attributes] == [-3, 0.5, True, 'a "b"\n', [1, 2], [2.0]]
    outputs = loaded(None, torch.ones(2, 3).npu())
    assert [(each.shape, each.dtype) for each in outputs] == [((2, 3), torch.float32), ((2, 3), torch.int64)]


@pytest.fixture(scope="module")
def installer(tmp_path_factory):
    """Its project is gone."""
    project = tmp_path_factory.mktemp("msopgen") / "a project"
    project.with_name("ops.json").write_text(json.dumps([STORE]))
    words = ["-i", "ops.json", "-c", "ai_core-ascend910b", "-lan", "cpp", "-out", project]
    ascendc_command("run", "msopgen", "gen", *words, cwd=project.parent)
    presets = project / "CMakePresets.json"
    presets.write_text(presets.read_text().replace("customize", "mine"))
    small_project.write(project)
    ascendc_command("run", project / "build.sh")
    (built,) = project.glob("build_out/custom_opp_*.run")
    kept = shutil.copy(built, project.parent)

    small_project.write(project, kernel=[("data.number", "data.numbr")])
    assert re.search(r"store.cpp:6.*numbr", ascendc_command("run", "./build.sh", cwd=project, status=1))
    assert not built.exists()
    shutil.rmtree(project)
    return Path(kept)


@pytest.mark.slow
def test_an_installed_op_runs(installer, write, tmp_path):
    config = write("opp/vendors/config.ini", "load_priority=mine2,mine,old\nnote=kept")
    notes = write("opp/vendors/mine/notes.txt", "kept")
    for _ in range(2):
        run_command(installer, ASCEND_OPP_PATH=str(tmp_path / "opp"), ASCEND_CUSTOM_OPP_PATH="")
    assert config.read_text().split() == ["load_priority=mine,mine2,old", "note=kept"]
    assert sorted(path.name for path in notes.parent.iterdir()) == ["notes.txt", "op_api", "op_impl"]
    api = notes.parent / "op_api"
    link = [f"-I{api}/include", f"-L{api}/lib", f"-Wl,-rpath,{api}/lib", "-lcust_opapi"]
    ascendc_command("cc", PROGRAM, *link, "-o", "store", cwd=tmp_path)
    assert ascendc_command("run", "./store", cwd=tmp_path, ASCENDC_ENGINE="host").split() == ["11", "0", "11"]


@pytest.mark.slow
def test_where_the_installer_puts_a_package(installer, tmp_path):
    chosen, custom = tmp_path / "it's a $(folder) `b` \\c", tmp_path / "custom"
    run_command(installer, f"--install-path={chosen}", "--quiet", ASCEND_CUSTOM_OPP_PATH=str(custom))
    script = ["bash", "-c", '. "$0"; printenv ASCEND_CUSTOM_OPP_PATH', chosen / "vendors/mine/bin/set_env.bash"]
    assert run_command(*script, ASCEND_CUSTOM_OPP_PATH="/other") == f"{chosen}/vendors/mine:/other\n"
    assert not custom.exists()
    assert not (chosen / "vendors/config.ini").exists()
    run_command(installer, ASCEND_CUSTOM_OPP_PATH=str(custom), ASCEND_OPP_PATH=str(tmp_path / "opp"))
    assert (custom / "vendors/config.ini").read_text() == "load_priority=mine\n"
    assert not (tmp_path / "opp").exists()


@pytest.mark.slow
def test_the_installer_refuses_and_loses_nothing(installer, write, tmp_path):
    assert "absolute" in run_command(installer, "--install-path=here", cwd=tmp_path, status=1)
    assert "nowhere" in run_command(installer, status=1, ASCEND_OPP_PATH="", ASCEND_CUSTOM_OPP_PATH="")
    assert "Name one folder" in run_command(installer, status=1, ASCEND_CUSTOM_OPP_PATH=f"{tmp_path}/a:{tmp_path}/b")
    library = write("vendors/mine/op_api/lib/libcust_opapi.so", "for a card")
    assert "for a card" in run_command(installer, f"--install-path={tmp_path}", status=1)
    library.write_text("ascendc_aclnn_ of an earlier build")
    (tmp_path / "cut.run").write_bytes(installer.read_bytes()[:-500])
    assert "damaged" in run_command("sh", tmp_path / "cut.run", f"--install-path={tmp_path}", status=1)
    assert library.read_text() == "ascendc_aclnn_ of an earlier build"
