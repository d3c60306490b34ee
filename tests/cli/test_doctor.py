import re

import pytest

from ascendc.compiler.build import toolchain
from ascendc.compiler.build.torch_build import cuda_release
from ascendc.compiler.targets.cuda import nvrtc
from support import ascendc_command, run_command


def test_a_healthy_installation_shows_its_cache():
    output = ascendc_command("doctor", ASCENDC_CACHE_MB="")
    rows = ["Engine", "Chip", "Compiler", "Python", "torch", *["NVRTC"] * nvrtc.is_installed(), "Cache"]
    assert re.findall(r"^(\w+) +ok", output, re.MULTILINE) == rows
    assert "the npu device is built" in output
    assert re.search(r"\d+ builds, [\d.]+ of 1024 MB", output)


@pytest.mark.slow
def test_each_fault_comes_with_its_remedy(tmp_path):
    (tmp_path / "file").touch()
    broken = {"ASCENDC_ENGINE": "tpu", "ASCENDC_SOC": "A9", "CXX": "false", "ASCENDC_CACHE": str(tmp_path / "file")}
    output = ascendc_command("doctor", status=1, **broken)
    for label, remedy in [
        ("Engine", "host"),
        ("Chip", "Ascend910B1"),
        ("Compiler", "g++ 11"),
        ("Cache", "ASCENDC_CACHE"),
    ]:
        assert re.search(rf"^{label} +FAULT.*{re.escape(remedy)}", output, re.MULTILINE)


@pytest.mark.slow
def test_doctor_names_an_nvrtc_that_is_too_old(tmp_path):
    folder = tmp_path / "nvidia" / "cuda_nvrtc" / "lib"
    folder.mkdir(parents=True)
    (tmp_path / "nvidia" / "__init__.py").touch()  # So that it hides the installed one.
    (tmp_path / "old.cpp").write_text('extern "C" void nvrtcVersion(int* a, int* b) { *a = 12, *b = 1; }')
    library = folder / f"libnvrtc.so.{cuda_release() or 12}"
    run_command(*toolchain.compiler(), "-shared", "-fPIC", tmp_path / "old.cpp", "-o", library)
    output = ascendc_command("doctor", PYTHONPATH=str(tmp_path), ASCENDC_ENGINE="host")
    assert re.search(rf"^NVRTC .*{re.escape(str(library))} is NVRTC 12\.1.* needs 12\.6", output, re.MULTILINE)
