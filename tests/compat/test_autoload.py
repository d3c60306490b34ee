"""What `import torch` does under `ascendc run`, and what happens beside a real torch_npu."""

import sys
import textwrap

import pytest

from support import ASCENDC, ascendc_command, run_python

pytestmark = [pytest.mark.slow, pytest.mark.torch_internals]

RUN = [*ASCENDC, "run"]
USE_OURS = """
    import torch, ascendc_ops, torch_npu
    x = torch.ones(2).npu()
    assert torch.ops.ascendc_ops.ascendc_add(x, x).tolist() == [2, 2] and torch_npu.npu is torch.npu
"""
NO_TOOLKIT = "raise ImportError('libhccl.so: cannot open shared object file')"
WITH_TOOLKIT = """
    import os, sys, types, torch
    npu = types.SimpleNamespace(is_available=lambda: "HAS_CARD" in os.environ)
    torch.utils.rename_privateuse1_backend("npu")
    torch._register_device_module("npu", npu)
"""


@pytest.fixture(autouse=True)
def _default_settings(monkeypatch):
    monkeypatch.delenv("TORCH_DEVICE_BACKEND_AUTOLOAD", raising=False)


def install_mock(folder, body):
    (folder / "torch_npu").mkdir()
    (folder / "torch_npu" / "__init__.py").write_text(f"def _autoload(): pass\n{textwrap.dedent(body)}")
    (info := folder / "torch_npu-9.dist-info").mkdir()
    (info / "METADATA").write_text("Name: torch-npu\nVersion: 9\n")
    (info / "entry_points.txt").write_text("[torch.backends]\ntorch_npu = torch_npu:_autoload\n")
    return {"PYTHONPATH": str(folder)}


@pytest.mark.parametrize("first", ["torch", "torch_npu", "ascendc.npu", "ascendc.testing"])
def test_the_device_is_up_whatever_is_imported_first(first):
    code = f"""
        import {first}, torch, sys, pathlib
        assert torch.ones(2).npu().device.type == "npu" and "torch._dynamo" not in sys.modules
        import torch_npu
        assert pathlib.Path(torch_npu.__file__).with_name("include").is_dir()
    """
    assert run_python(code, launcher=RUN).stderr == ""


def test_torch_still_imports_if_the_device_cannot_come_up():
    done = run_python("import torch; assert not hasattr(torch, 'npu')", launcher=RUN, ASCENDC_SOC="bogus")
    assert "did not come up. ASCENDC_SOC=bogus" in done.stderr


def test_a_program_may_register_an_npu_module_of_its_own():
    code = "import torch, json; torch._register_device_module('npu', json); assert torch.npu is json"
    run_python(code, launcher=RUN)


@pytest.mark.parametrize("body", [NO_TOOLKIT, WITH_TOOLKIT], ids=["no toolkit", "no card"])
def test_the_remedies_beside_a_real_torch_npu(tmp_path, body):
    installed = install_mock(tmp_path, body)
    refusal = run_python(USE_OURS, check=False, **installed).stderr.splitlines()[-1]
    assert "TORCH_DEVICE_BACKEND_AUTOLOAD=0" in refusal
    run_python(USE_OURS, TORCH_DEVICE_BACKEND_AUTOLOAD="0", **installed)
    run_python(USE_OURS, launcher=RUN, **installed)


@pytest.mark.only_on("host")
def test_a_real_torch_npu_is_named_by_the_doctor_and_kept_out_by_enable(tmp_path):
    installed = install_mock(tmp_path, WITH_TOOLKIT)
    assert "put `ascendc run` in front" in ascendc_command("doctor", status=1, **installed)
    run_python(f"\n    import ascendc; ascendc.compat.enable(){USE_OURS}", **installed)


def test_a_card_is_found_before_torch_npu_is_imported(tmp_path):
    code = "from ascendc import engines; assert engines.current().name == 'ascend'"
    run_python(code, HAS_CARD="1", ASCENDC_ENGINE="", **install_mock(tmp_path, WITH_TOOLKIT))


def test_a_cache_path_that_no_search_path_can_hold(tmp_path):
    command = ["run", sys.executable, "-c", "import importlib.util; assert importlib.util.find_spec('torch_npu')"]
    assert "Set ASCENDC_CACHE" in ascendc_command(*command, status=1, ASCENDC_CACHE=str(tmp_path / "a:b"))
    ascendc_command(*command, ASCENDC_CACHE=str(tmp_path / "a b"))
