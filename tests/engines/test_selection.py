import ast
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType, SimpleNamespace

import pytest

from ascendc import _paths, engines
from ascendc.engines import torch_npu_origin

NAMES = ("host", "cuda", "ascend")
select = engines.current.__wrapped__  # Leaves this process's own engine alone.


def torch_npu(spec, has_card):
    module = ModuleType("torch_npu")
    module.__spec__, module.npu = spec, SimpleNamespace(is_available=lambda: has_card)
    return module


@pytest.mark.parametrize("name", NAMES)
def test_the_variable_picks_the_engine(monkeypatch, name):
    monkeypatch.setenv("ASCENDC_ENGINE", name)
    assert select().name == name


def test_an_unknown_engine_is_refused_with_the_choices(monkeypatch):
    monkeypatch.setenv("ASCENDC_ENGINE", "tpu")
    with pytest.raises(RuntimeError, match=r"tpu is not an engine.* host, cuda, ascend"):
        select()


@pytest.mark.parametrize(
    ("is_vendors", "has_card", "is_device_up", "name"),
    [
        (True, True, False, "ascend"),
        (True, False, False, "host"),
        (False, True, False, "host"),
        (True, True, True, "host"),
    ],
)
def test_the_default_is_ascend_only_for_the_vendors_card(monkeypatch, is_vendors, has_card, is_device_up, name):
    vendors = ModuleSpec("torch_npu", None, origin="/site-packages/torch_npu/__init__.py")
    spec = vendors if is_vendors else PathFinder.find_spec("torch_npu", [str(_paths.COMPAT_MODULES)])
    monkeypatch.setenv("ASCENDC_ENGINE", "")
    monkeypatch.setitem(sys.modules, "torch_npu", torch_npu(spec, has_card))
    if not is_device_up:
        monkeypatch.delitem(sys.modules, "ascendc.npu")
    assert select().name == name


def test_the_vendors_torch_npu_blocks_the_sdks_device(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_npu", torch_npu(None, has_card=False))
    with pytest.raises(RuntimeError, match=r"real torch_npu is loaded.* `ascendc run`"):
        torch_npu_origin.check_vendor_not_loaded()


def engine_name_tests(code):
    """The lines that compare an engine's name, or a value of ASCENDC_ENGINE, with anything."""
    lines = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Compare | ast.Match):
            parts = list(ast.walk(node.subject if isinstance(node, ast.Match) else node))
            texts = {part.value for part in parts if isinstance(part, ast.Constant)}
            owners = [ast.unparse(part.value) for part in parts if getattr(part, "attr", None) == "name"]
            # "cuda" alone may be torch's device type.
            names_an_engine = texts & {"host", "ascend", "ASCENDC_ENGINE"} or ("cuda" in texts and owners)
            if names_an_engine or any("engine" in owner.lower() for owner in owners):
                lines.append(node.lineno)
    return lines


def test_the_search_finds_comparisons_of_the_name():
    code = 'engine.name == x\ncurrent().name != "cuda"\nname in ("host",)\nenv["ASCENDC_ENGINE"] == x\nx.type == "cuda"'
    assert engine_name_tests(code) == [1, 2, 3, 4]


def test_no_code_outside_the_engines_compares_the_engines_name():
    files = {*_paths.PACKAGE.rglob("*.py"), *_paths.OPS.rglob("*.py")} - {*(_paths.PACKAGE / "engines").rglob("*.py")}
    assert files
    assert [f"{file}:{line}" for file in sorted(files) for line in engine_name_tests(file.read_bytes())] == []
