"""Building a project from its sources, through `ascendc.load_project`."""

import os

import pytest
import torch

import ascendc
from aclnn.c_api import Api
from ascendc.compiler.build import toolchain
from compiler.projects import small_project

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def own_search_path(monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", "/elsewhere")


def stored_by(op):
    return op(torch.zeros(1, dtype=torch.int32).npu()).item()


def test_loading_again_picks_up_edits_and_builds_nothing_else(tmp_path, monkeypatch):
    folder = small_project.write(tmp_path / 'a "b" $c é')
    first = ascendc.load_project(folder)
    api = Api(first.vendor_folder)  # A binding keeps the functions that it found first.
    assert stored_by(first.Store) == 11

    with monkeypatch.context() as patch:
        patch.setattr(toolchain, "run_compiler", lambda *args, **kwargs: pytest.fail("It was built again."))
        ascendc.load_project(folder)

    small_project.write(folder, kernel=[("+ 1", "+ 2")])
    assert stored_by(ascendc.load_project(folder).Store) == 12
    small_project.write(folder, host=[("(10)", "(NUMBER)")], kernel=[("+ 1", "+ 2")])
    latest = ascendc.load_project(folder, defines={"NUMBER": 20})
    assert stored_by(latest.Store) == 22
    assert stored_by(lambda x: (api.call("Store", x), x)[1]) == 22
    assert stored_by(first.Store) == 11
    assert os.environ["ASCEND_CUSTOM_OPP_PATH"] == f"{latest.vendor_folder}:/elsewhere"


def test_an_op_that_does_not_build_leaves_the_others(tmp_path, capfd):
    (tmp_path / "common/op_host").mkdir(parents=True)
    (tmp_path / "common/op_host/common.cpp").write_text("int Shared() { return 30; }")
    small_project.write(tmp_path / "good", host=[("static", "int Shared(); static"), ("(10)", "(Shared())")])
    small_project.write(tmp_path / "typo", "Typo", host=[("set_number", "set_numbr")])
    small_project.write(tmp_path / "kernel", "BadKernel", kernel=[("data.number", "data.numbr")])
    small_project.write(tmp_path / "lacking", "Lacking", kernel=[("GM_ADDR x, ", "")])
    small_project.write(
        tmp_path / "unlinked", "Unlinked", host=[("static", "int Absent(); static"), ("10", "Absent()")]
    )
    small_project.write(tmp_path / "unloaded", "Unloaded", host=[("    Input", "    std::string().at(1); Input")])
    project = ascendc.load_project(tmp_path)
    assert "using one says why: Typo" in capfd.readouterr().err
    assert stored_by(project.Store) == 31
    for name, words in {
        "Typo": r"typo\.cpp:8:.*set_numbr",
        "Unlinked": r"(?s)Absent.*Move a shared source",
        "Unloaded": r"(?s)unloaded/op_host crashed while it was loaded.*out_of_range",
        "BadKernel": r"bad_kernel\.cpp:6:.*numbr",
        "Lacking": r"must take 4 GM_ADDR parameters \(x, x, workspace, tiling\)",
    }.items():
        with pytest.raises(ascendc.BuildError, match=words):
            stored_by(getattr(project, name))
    with pytest.raises(RuntimeError, match=r"(?s)Typo did not build.*set_numbr"):
        Api(project.vendor_folder).call("Typo")


def test_what_cannot_run_is_refused_in_words(tmp_path):
    changes = {
        "OtherChip": ('"ascend910b"', '"ascend310p"'),
        "Listed": ('Input("x")', 'Input("x").ParamType(ops::DYNAMIC)'),
        "Ragged": ("{ge::DT_INT32}", "{ge::DT_INT32, ge::DT_FLOAT}"),
        "Blocked": ('Input("x")', 'Input("x").Format({ge::FORMAT_FRACTAL_NZ})'),
        "Untiled": (".SetTiling(Tile)", ""),
        "NoKernel": ("", ""),
    }
    # One source holds them all, which saves five builds.
    head, _, body = small_project.HOST.partition("\n")
    ops = (
        f"namespace n{name} {{ {body.replace(*change, 1).replace('NAME', name)} }}" for name, change in changes.items()
    )
    (tmp_path / "op_host").mkdir()
    (tmp_path / "op_host/all.cpp").write_text("\n".join([head, *ops]))
    with pytest.raises(ascendc.BuildError) as error:
        ascendc.load_project(tmp_path)
    reasons = ["AddConfig", "DYNAMIC", "one entry for each", "FORMAT_ND", "no tiling function", r"no_kernel\.cpp"]
    for name, reason in zip(changes, reasons, strict=True):
        error.match(f"{name} did not build.*{reason}")


def test_a_kernel_is_not_built_with_another_version_of_the_hosts_header(tmp_path):
    include = [("#include", '#include "../both.h"\n#include')]
    (small_project.write(tmp_path, host=include, kernel=include) / "both.h").write_text("struct Both { int a; };")
    project = ascendc.load_project(tmp_path)
    (tmp_path / "both.h").write_text("struct Both { int b, a; };")
    with pytest.raises(ascendc.BuildError, match=r"both\.h has changed.*Load the project again"):
        stored_by(project.Store)
