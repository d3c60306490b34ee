import re

import pytest

from ascendc.cli import main
from ascendc.compiler.projects.layout import snake_case
from ascendc.testing import find_ops


def new(*words):
    """The exit status, or the message of a refusal."""
    with pytest.raises(SystemExit) as ending:
        main(["new", *map(str, words)])
    return ending.value.code


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_way_of_adding_an_op(tmp_path, monkeypatch):
    assert new(tmp_path / "shop", "--op", "halve") == 0
    assert new(tmp_path / "shop") == 0
    monkeypatch.chdir(tmp_path / "shop")
    assert new("--op", "sum", "--sample", "reduction") == 0
    assert new("torch", "--sample", "inplace") == 0
    assert new("soft_cap", "--sample", "op_project") == 0
    assert "(SoftCap, SoftCapTilingData)" in (tmp_path / "shop/ops/soft_cap/op_host/soft_cap_tiling.h").read_text()
    assert [op.name for op in find_ops()] == [
        f"shop::{name}" for name in ("halve", "scale", "soft_cap", "sum", "torch")
    ]
    assert not any(b"_sample" in text for path, text in files(tmp_path).items() if path.suffix != ".pyc")


@pytest.mark.parametrize(("op", "kernel"), [("relu_6", "relu6"), ("pool2d", "pool2d"), ("softCap", "soft_cap")])
def test_the_kernel_of_a_project_is_named_after_its_op_type(op, kernel, tmp_path):
    assert new(tmp_path / "demo", "--sample", "op_project", "--op", op) == 0
    folder = tmp_path / "demo" / "ops" / op
    op_type = re.search(r"OP_ADD\((\w+)\)", (folder / "op_host" / f"{kernel}.cpp").read_text())[1]
    assert snake_case(op_type) == kernel
    assert f"void {kernel}(" in (folder / "op_kernel" / f"{kernel}.cpp").read_text()
    assert f"project.{op_type}(" in (folder / "op.py").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["my-ops"], "'my_ops'"),
        (["3d"], "'my_3d'"),
        (["class"], "not a valid identifier"),
        (["算子"], "not a valid identifier"),
        (["json"], "exists already"),
        (["demo", "--op", "a b"], "cannot name the op"),
        (["demo", "--op", ""], "cannot name the op"),
        (["demo", "--op", "x", "--sample", "pybind"], "Leave out --op"),
    ],
)
def test_bad_names_are_refused(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in new(*words)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("existing", ["README.md", "tests", "ops/scale/op.py"])
def test_no_file_is_ever_overwritten(existing, tmp_path):
    mine = tmp_path / "demo" / existing
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert "is in the way" in new(tmp_path / "demo")
    assert files(tmp_path) == {mine: b"mine"}


def test_an_op_or_a_whole_project_is_not_added_twice(tmp_path):
    new(tmp_path / "demo")
    before = files(tmp_path)
    assert "exists already" in new(tmp_path / "demo")
    assert "whole project" in new(tmp_path / "demo", "--sample", "pybind")
    assert files(tmp_path) == before


def test_an_added_op_takes_the_projects_name_and_no_other_tables(tmp_path):
    new(tmp_path / "demo")
    settings = tmp_path / "demo" / "pyproject.toml"
    text = settings.read_text()
    settings.write_text(f"[oops\n{text}")
    assert "not valid TOML" in new(tmp_path / "demo", "--op", "halve")
    settings.write_text(f'[[tool.uv.index]]\nname = "mirror"\n{text}')
    assert new(tmp_path / "demo", "--op", "halve") == 0
    assert '"demo::halve"' in (tmp_path / "demo/ops/halve/op.py").read_text()


@pytest.mark.parametrize("name", ["my-ops", "3d", "class", "算子", "_x_"])
def test_the_name_that_a_refusal_suggests_works(name, tmp_path):
    assert new(tmp_path / re.search(r"as in '(\w+)'", new(tmp_path / name))[1]) == 0
