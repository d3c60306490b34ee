import re
import shlex

import pytest

from support import REPOSITORY, ascendc_command

TAIL = "length - offset < tile_ ? length - offset : tile_"


@pytest.fixture
def project(tmp_path):
    ascendc_command("new", tmp_path / "demo")
    return tmp_path / "demo"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
def test_shipped_ops_pass():
    # Each op or dtype costs a checked build. tests/ops has them all, and test_mutants has them under the checker.
    ops = ["--op", "ascendc_add_rms_norm", "--op", "ascendc_cache_write", "--dtype", "bfloat16"]
    rows = ["--check", "values", "--check", "gradients", "--check", "replay"]
    assert ascendc_command("test", REPOSITORY, *ops, *rows).endswith("\n2 passed, 0 failed\n")


@pytest.mark.parametrize(
    ("broken_tail", "message"),
    [
        ("tile_", r"kernel\.asc:\d+: DataCopyPad: reads 16384 bytes at offset 0 of argument 'x', which has 4:"),
        ("length - offset < tile_ ? 0 : tile_", r"no kernel of demo::scale wrote 4 of the 4 bytes of its output 0"),
    ],
    ids=["too long", "dropped"],
)
@pytest.mark.only_on("host")  # It takes the checker.
@pytest.mark.slow
def test_a_broken_tail_fails_with_a_command_that_reproduces_it(project, broken_tail, message):
    edit(project / "ops/scale/kernel.asc", TAIL, broken_tail)
    output = ascendc_command("test", "--check", "values", cwd=project, status=1)
    assert re.search(message, output)
    assert "x=float32[1], factor=0.5" in output
    command = shlex.split(re.search("Reproduce: ascendc (.*)", output)[1])
    assert re.search(message, ascendc_command(*command, cwd=project, status=1))


def test_ops_that_do_not_load_are_reported_and_the_rest_still_run(project):
    for name in ("bad_cxx", "bad_python", "untestable"):
        ascendc_command("new", "--op", name, cwd=project)
    edit(project / "ops/bad_cxx/kernel.asc", "using namespace AscendC;", "using namespace AscendC; oops")
    edit(project / "ops/bad_python/op.py", "import ascendc\n", "import ascendc\nfrom ..missing import helper\n")
    edit(project / "ops/untestable/op.py", "@untestable.reference", "")
    output = ascendc_command("test", project, "--check", "replay", "--dtype", "float32", status=1)
    for part in ("bad_cxx/kernel.asc:4:", 'bad_python/op.py", line 8', "Add @op.reference", "1 passed, 3 failed"):
        assert part in output


@pytest.mark.slow
def test_running_nothing_is_a_failure(project, tmp_path):
    assert "No op was found" in ascendc_command("test", tmp_path, status=1)
    assert "The ops are: demo::scale" in ascendc_command("test", project, "--op", "scal", status=1)
    assert "does not declare int8" in ascendc_command("test", project, "--dtype", "int8", status=1)


@pytest.mark.slow
def test_bench_has_a_row_per_mode(project):
    output = ascendc_command("bench", project, "--shape", "4x8", COLUMNS="120")
    assert re.findall(r"float32 4x8\W+([\w.]+)\W.*\dx", output) == ["eager", "graphed", "torch.compile"]
