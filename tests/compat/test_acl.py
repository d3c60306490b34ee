"""The cases of acl_calls.asc. They run in this process, and so on its engine."""

import ctypes
import re
from pathlib import Path

import pytest

from ascendc import _paths
from ascendc.compiler.build import toolchain
from ascendc.compiler.toolkit import driver
from support import run_command

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).with_name("acl_calls.asc")
ONLY_ON_HOST = {"a_graph_calls_host_functions_and_takes_updates"}
CASES = [
    pytest.param(name, marks=[pytest.mark.only_on("host")] if name in ONLY_ON_HOST else [])
    for name in re.findall(r"^CASE\((?!set_up|tear_down)(\w+)", SOURCE.read_text(), re.MULTILINE)
]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("acl") / "calls.so")
    assert driver.run(["-O0", "-shared", str(SOURCE), "-o", path]) == 0
    return ctypes.CDLL(path)


@pytest.mark.parametrize("case", CASES)
def test_case(library, case):
    for step in ("set_up", case, "tear_down"):
        line = library[step]()
        assert line == 0, f"{SOURCE}:{line}"


@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_the_headers_compile_with_no_warning(language, standard):
    strict = [
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Wshadow",
        "-Werror",
        "-fsyntax-only",
        f"-I{toolchain.RUNTIME_INCLUDE}",
    ]
    header = _paths.CSRC / "compat/acl/acl.h"
    assert run_command("g++", *strict, f"-x{language}", f"-std={standard}", "-include", header, "/dev/null") == ""
