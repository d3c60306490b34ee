import re

import pytest

from ascendc.compiler.toolkit import folder
from support import run_command

pytestmark = pytest.mark.slow


def npu_smi(words, status=0, chip="Ascend910B3"):
    program = folder.toolkit() / "bin/npu-smi"
    return run_command(program, *words.split(), status=status, ASCENDC_SOC=chip, ASCENDC_DEVICE_COUNT="3")


def test_an_a3s_type_and_name_join_to_its_soc_version():
    board = npu_smi("info -t board -i 0", chip="Ascend910_9382")
    assert "".join(re.findall(r"Chip (?:Type|Name) +: (\w+)", board)) == "Ascend910_9382"


@pytest.mark.parametrize(
    ("words", "pattern", "found"),
    [
        ("info", r"\| (\d) +910B3 +\| OK", ["0", "1", "2"]),
        ("info -l", r"(?:Total Count|NPU ID) +: (\d)", ["3", "0", "1", "2"]),
        ("info -m", r"(\d) +Ascend 910B3", ["0", "1", "2"]),
        ("info -t board -i 2 -c 0", r"Chip (?:Type|Name) +: (\w+)", ["Ascend", "910B3"]),
        ("info -t common -i 0", r"Aicore Count +: (\d+)", ["20"]),
    ],
)
def test_it_describes_the_chosen_chip_and_devices(words, pattern, found):
    assert re.findall(pattern, npu_smi(words)) == found


@pytest.mark.parametrize(
    ("words", "message"),
    [("info -t power -i 0", "choose from.*board"), ("info -t board", "needs a device"), ("info -i 3", "0, 1, 2")],
)
def test_a_wrong_option_is_explained(words, message):
    assert re.search(message, npu_smi(words, status=2))


def test_a_wrong_setting_is_explained():
    assert "ASCENDC_SOC=A100 is not available" in npu_smi("info", status=1, chip="A100")
