"""Programs that use the runtime with no Python. Given --sanitize, they and the runtime are built with it."""

from pathlib import Path

import pytest

from ascendc import _paths, _runtime, _switches
from ascendc.compiler.build import toolchain
from runtime.cmake_build import build_runtime
from support import REPOSITORY, run_command

HERE, RUNTIME = Path(__file__).parent, _paths.CSRC / "runtime"
OPTIONS = {"UBSAN_OPTIONS": "print_stacktrace=1", "TSAN_OPTIONS": "halt_on_error=1", "ASCENDC_DEVICE_COUNT": "2"}


@pytest.fixture(scope="module")
def flags(request):
    chosen = request.config.getoption("--sanitize")
    return [f"-fsanitize={chosen}", "-fno-sanitize-recover=all", "-g1", "-O1"] if chosen else []


@pytest.fixture(scope="module")
def runtime_dir(flags, tmp_path_factory):
    if flags:
        return build_runtime(tmp_path_factory.mktemp("runtime"), f"-DCMAKE_CXX_FLAGS={' '.join(flags)} -O0")
    return _paths.library_dir()


@pytest.fixture
def build(flags, runtime_dir, tmp_path):
    def build_program(source, *options):
        link = [f"-L{runtime_dir}", f"-Wl,-rpath,{runtime_dir}", "-lascendc_runtime", "-pthread"]
        toolchain.run_compiler([*flags, *options, HERE / source, *link, "-o", tmp_path / "program"], source, tmp_path)
        return tmp_path / "program"

    return build_program


@pytest.fixture
def build_with_kernels(build):
    includes = [f"-I{folder}" for folder in (*toolchain.LANGUAGE_INCLUDES, REPOSITORY / "ops")]
    variant = toolchain.Variant(_runtime.host_variant()).flags
    return lambda source, *options: build(
        source, "-std=c++17", *toolchain.LANGUAGE_FLAGS, *variant, *includes, *options
    )


def test_a_c_program_launches_captures_and_replays(build):
    assert run_command(build("c_abi.c", "-x", "c", "-std=c99", "-I", toolchain.RUNTIME_INCLUDE), **OPTIONS) == ""


def test_a_program_built_for_abi_1_is_told_to_rebuild(build):
    printed = run_command(build("abi_1.c", "-x", "c"), status=1, **OPTIONS)
    assert "Ascend910B1: 4096 bytes for each core" in printed
    assert "built for version 1 of the AscendC runtime's ABI" in printed
    assert "Rebuild it." in printed


def test_threads_run_shipped_kernels_at_once(build_with_kernels):
    assert "ERROR" not in run_command(build_with_kernels("threads.cpp", "-O1"), **OPTIONS)


@pytest.mark.slow
def test_a_second_observer_runs_beside_the_checker(build_with_kernels):
    # The library does not export its classes' type information, which the vptr sanitizer would need.
    options = ["-O0", *toolchain.INSTRUMENTED_FLAGS, "-I", RUNTIME, "-fno-sanitize=vptr"]
    assert run_command(build_with_kernels("observers.cpp", *options), **OPTIONS) == ""


@pytest.mark.slow
def test_switches_are_read_as_python_reads_them(build):
    values = ["", " ", "0", "1", "2", "00", "false", " FALSE\t", "No", "off", "o ff", "true", "yes", "on"]
    program = build("switches.cpp", "-std=c++17", "-I", RUNTIME, "-I", toolchain.RUNTIME_INCLUDE)
    assert run_command(program, *values) == "".join(str(int(_switches.is_on(value))) for value in values)
