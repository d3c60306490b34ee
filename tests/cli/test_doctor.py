import re

from support import ascendc_command


def test_a_healthy_installation_shows_its_cache():
    output = ascendc_command("doctor")
    assert re.findall(r"^(\w+) +ok", output, re.MULTILINE) == ["Engine", "Chip", "Compiler", "Python", "torch", "Cache"]
    assert "the npu device is built" in output
    assert re.search(r"\d+ builds, [\d.]+ of 1024 MB", output)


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
