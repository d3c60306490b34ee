"""Exported projects are loaded again, and compared with the ops that they came from."""

import itertools
import json
import re
import sys
from pathlib import Path

import pytest
import torch

import ascendc
from ascendc._paths import OPS
from ascendc.cli import main
from ascendc.library._registry import declared_ops
from support import ASCENDC, ENGINE, REPOSITORY, install, run_command

OWN, SAMPLES = Path(__file__).parent, REPOSITORY / "samples"


def export(path, op, target):
    """The exit status, or the message of a refusal."""
    with pytest.raises(SystemExit) as ending:
        main(["export", str(path), "--op", op, "--to", str(target)])
    return ending.value.code


def round_trip(path, name, target):
    assert export(path, name, target) == 0
    (exported,) = ascendc.load_project(target).ops.values()
    return declared_ops[name], exported


def random(*shape, dtype=torch.float32):
    return torch.randn(shape).to("npu", dtype)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return round_trip(OWN, "export_test::probe", tmp_path_factory.mktemp("probe"))


@pytest.mark.slow
def test_the_tiling_function_computes_what_python_does(probe):
    op, exported = probe
    shapes = itertools.cycle([(5,), (3, 7), (2, 3, 4, 9), (0, 3), (1, 1, 255)])
    for a, b, shape in ((a, b, next(shapes)) for a in (-7, -6, 0, 7, 2**31) for b in (-3, -1, 2, 3)):
        x, sizes, kind = random(*shape), [a % 5, 2][: b % 3], "one" if a < 0 else 'tw"o%s'
        bias, limit, flag = x if b > 0 else None, a / 4 if b % 2 else None, a == 7
        expected = op(x, bias, a, b, sizes, limit, kind=kind, flag=flag)
        assert_same(exported(x, bias, a, b, sizes, limit or 0.0, limit is not None, kind, flag), expected)
    x = random(3, dtype=torch.float16)
    assert_same(exported(x, None, 1, 1, [], 0.0, False), op(x, None, 1, 1, []))


@pytest.mark.parametrize(
    ("shape", "a", "b", "kind", "message"),
    [
        ((), 1, 1, "one", "x needs a dimension"),
        ((3,), -99, 1, "one", "a is -99"),
        ((3,), 1, 0, "one", "Division by zero"),
        ((3,), 2**32, 1, "one", "does not fit in 64 bits"),
        ((256,), 1, 1, "one", "'inner.small' is uint8_t, which cannot hold 256"),
        ((3,), 1, 1, "three", "Expected one of 'one', 'tw\"o%s', but got three"),
        ((3,), 99, 1, "one", r"not translated from Python. op.py:\d+: it calls torch's .sum"),
    ],
)
@pytest.mark.slow
def test_a_call_that_cannot_be_computed_fails_in_words(probe, shape, a, b, kind, message):
    with pytest.raises(RuntimeError, match=message):
        probe[1](random(*shape), None, a, b, [], 0.0, False, kind)


@pytest.mark.slow
def test_a_reduction_with_a_workspace_a_define_and_a_loop_over_the_rank(tmp_path):
    op, exported = round_trip(OWN, "export_test::total", tmp_path)
    with ascendc.check(ENGINE == "host"):
        for shape in [(7,), (300, 2), (2, 3, 1, 2, 5), (0, 4), (4, 0)]:
            x = random(*shape)
            assert_same(exported(x), op(x))


@pytest.mark.slow
def test_the_inplace_sample(tmp_path):
    op, exported = round_trip(SAMPLES / "inplace", "inplace_sample::add_into", tmp_path)
    target, x = random(33, 1001, dtype=torch.float16).t(), random(1001, 33, dtype=torch.float16)
    expected = target.clone()
    op(expected, x, 0.25)
    with ascendc.check(ENGINE == "host"):
        exported(target, x, 0.25)
    assert_same(target, expected)
    with pytest.raises(RuntimeError, match=r"must match target, DT_FLOAT16 \[1001, 33\], but got DT_FLOAT16 \[33\]"):
        exported(target, x[0])


@pytest.mark.slow
def test_a_shipped_op_with_shared_headers_and_mixed_dtypes(tmp_path):
    assert export(OPS / "rms_norm", "ascendc_rms_norm", tmp_path) == 0
    (described,) = json.loads((tmp_path / "ascendc_rms_norm.json").read_text())
    pairs = set(zip(*(tensor["type"] for tensor in described["input_desc"]), strict=True))
    assert pairs == {(x, weight) for x in ("float", "float16", "bfloat16") for weight in (x, "float")}
    for file in (file for file in tmp_path.rglob("*") if file.is_file()):
        assert not re.search(r"pragma ascendc|import ascendc\b|\bascendc\.\w+\(|\.\./", file.read_text()), file
    op, exported = declared_ops["ascendc_ops::ascendc_rms_norm"], ascendc.load_project(tmp_path).AscendcRmsNorm
    for shape, dims in [((77,), 1), ((3, 2, 5, 9), 2), ((0, 8), 1), ((3, 0), 1)]:
        x, weight = random(*shape, dtype=torch.bfloat16), random(*shape[-dims:])
        torch.testing.assert_close(exported(x, weight), op(x, weight), equal_nan=True)


@pytest.mark.slow
def test_what_is_not_translated_is_marked_listed_and_fails(tmp_path, capsys):
    assert export(OWN, "counted", tmp_path) == 0
    for text in (capsys.readouterr().out, (tmp_path / "README.md").read_text()):
        assert re.search(r"op.py:\d+: it reads a tensor's values", text)
        assert "does not check the dtype of 'count'" in text
    assert re.search(r"// TODO\(export\).*\n *//.*count.item\(\)", (tmp_path / "op_host/counted.cpp").read_text())
    with pytest.raises(RuntimeError, match="not translated from Python"):
        ascendc.load_project(tmp_path).Counted(random(2, 3), torch.tensor(3, device="npu"))


@pytest.mark.parametrize(
    ("path", "op", "message"),
    [
        (SAMPLES / "reduction", "sum_squares", "launches sum_squares_final after sum_squares_partial"),
        (OWN, "zeroed", r"zeros_like.*one launch"),
        (OWN, "listed", "'tensors' of export_test::listed is a List"),
        (OWN, "tiled", r"op.py:\d+: it calls ascendc.matmul_tiling.* MultiCoreMatmulTiling"),
        (OWN, "missing", "The ops are: .*export_test::total"),
        (OWN / "nowhere", "total", "No op was found"),
    ],
)
def test_a_refusal_writes_nothing(path, op, message, tmp_path):
    assert re.search(message, export(path, op, tmp_path / "project"))
    assert not list(tmp_path.iterdir())


def test_a_folder_that_is_not_empty_is_left_alone(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    for target in (tmp_path, tmp_path / "README.md"):
        assert "not an empty folder" in export(OWN, "total", target)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("README.md", "mine")]


@pytest.mark.torch_internals
@pytest.mark.slow
def test_the_binding_installs_and_passes_the_exported_test(tmp_path, monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-O0 -g0")
    project, site, launcher = tmp_path / "project", tmp_path / "site", [*ASCENDC, "run"]
    assert export(OPS / "gelu", "ascendc_gelu", project) == 0
    settings = {"PYTHONPATH": str(site), "ASCEND_CUSTOM_OPP_PATH": str(ascendc.load_project(project).vendor_folder)}
    install(project / "binding", site, launcher=launcher)
    output = run_command(*launcher, sys.executable, "-m", "pytest", "-q", "-k", "float32", cwd=project, **settings)
    assert "3 passed" in output
