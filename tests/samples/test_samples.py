"""Each sample, as `ascendc new` makes it: built, installed, tested, and used as its README shows."""

import sys

import pytest
import torch

from ascendc.testing import find_ops
from support import ASCENDC, REPOSITORY, ascendc_command, code_blocks, install, run_command, run_python

SAMPLES = sorted(settings.parent.name for settings in REPOSITORY.glob("samples/*/pyproject.toml"))
WITH_HOST_CODE = {"pybind", "torch_library"}


def test_quickstart(tmp_path):
    output = run_command(sys.executable, REPOSITORY / "samples" / "quickstart.py", cwd=tmp_path)
    assert "matches PyTorch" in output
    assert "speed-up" in output


@pytest.mark.parametrize(
    "sample", [pytest.param(name, marks=[pytest.mark.torch_internals] * (name in WITH_HOST_CODE)) for name in SAMPLES]
)
@pytest.mark.slow
def test_a_new_project_installs_and_passes_its_tests(sample, tmp_path):
    project, site = tmp_path / "my projects" / "demo", tmp_path / "site"
    launcher = [*ASCENDC, "run"] if sample == "pybind" else []
    ascendc_command("new", project, "--sample", sample)
    assert "ascendc" not in (project / "pyproject.toml").read_text().partition("build-backend")[0]
    install(project, site, launcher=launcher)
    output = run_command(*launcher, sys.executable, "-m", "pytest", "-q", cwd=project, PYTHONPATH=str(site))
    assert " passed" in output
    for example in code_blocks(project / "README.md", "python"):
        run_python(example, cwd=tmp_path, PYTHONPATH=str(site))


@pytest.mark.torch_internals
@pytest.mark.slow
def test_op_extension_imports_with_no_install_and_registers_nothing(tmp_path):
    code = """
        import op_extension, torch
        x = torch.arange(5, dtype=torch.int32, device="npu")
        assert op_extension.run_add_custom(x, x).tolist() == [0, 2, 4, 6, 8]
        assert not hasattr(torch.ops.ascendc_ops, "ascendc_add")
    """
    run_python(code, launcher=[*ASCENDC, "run"], cwd=tmp_path)


@pytest.mark.slow
def test_the_op_project_sample_builds_as_a_vendor_folder(tmp_path):
    ascendc_command("build", REPOSITORY / "samples" / "op_project", "--prefix", tmp_path / "vendor")
    assert "aclnnLeakyClipGetWorkspaceSize" in (tmp_path / "vendor/op_api/include/aclnn_leaky_clip.h").read_text()


@pytest.mark.slow
def test_a_project_whose_tiling_is_computed_in_python():
    (op,) = find_ops(REPOSITORY / "tests" / "samples" / "python_tiling")
    x = torch.tensor([-4.0, 1.0, 9.0], device="npu")
    assert op(x, 0.5, 6.0).tolist() == [-2, 1, 6]
    assert op(x, 0.5).tolist() == [-2, 1, 9]


@pytest.mark.slow
def test_the_reduction_sample_takes_a_gpus_advice_of_thousands_of_blocks():
    code = f"""
        import torch
        from ascendc.testing import find_ops, override_platform
        (op,) = find_ops({str(REPOSITORY / "samples" / "reduction")!r})
        with override_platform(blocks=8448, tile_bytes=4096):
            assert op(torch.full((1 << 22,), 2.0, device="npu")).item() == 1 << 24
    """
    run_python(code)
