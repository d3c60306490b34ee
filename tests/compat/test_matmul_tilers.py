"""The cases of matmul_tilers.asc. library/test_matmul_tiling.py tests the algorithm itself."""

import ctypes
import re
from pathlib import Path

import pytest

from ascendc.compiler.toolkit import driver

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).with_name("matmul_tilers.asc")
REFUSALS = [
    "the shape is 0 x 256 x 256",
    "for 0 cores",
    "split k between cores",
    "Give more cores",
    "needs 262144 bytes of L0C, which has 131072",
    "alignment is 0",
    "bytes of L1, which has 0",
    "A and B need one type",
    "sparse",
    "no multiple of 16",
    "original shape",
]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("tilers") / "tilers.so")
    assert driver.run(["-O0", "-shared", str(SOURCE), "-o", path]) == 0
    return ctypes.CDLL(path)


@pytest.mark.parametrize("case", re.findall(r"^CASE\((\w+)", SOURCE.read_text(), re.MULTILINE))
def test_case(library, case):
    line = library[case]()
    assert line == 0, f"{SOURCE}:{line}"


@pytest.mark.parametrize("reason", REFUSALS)
def test_an_impossible_request_prints_why(library, reason, capfd):
    library.is_refused.restype = ctypes.c_bool
    assert library.is_refused(REFUSALS.index(reason))
    assert reason in capfd.readouterr().err
