"""Programs that use the runtime with no Python. Given --sanitize, they and the runtime are built with it."""

from pathlib import Path

import pytest

from ascendc import _paths, _runtime
from ascendc.compiler.build import toolchain
from support import REPOSITORY, run_command

HERE = Path(__file__).parent
OPTIONS = {"UBSAN_OPTIONS": "print_stacktrace=1", "TSAN_OPTIONS": "halt_on_error=1", "ASCENDC_DEVICE_COUNT": "2"}


@pytest.fixture(scope="module")
def flags(request):
    chosen = request.config.getoption("--sanitize")
    return [f"-fsanitize={chosen}", "-fno-sanitize-recover=all", "-g1", "-O1"] if chosen else []


@pytest.fixture(scope="module")
def runtime_dir(flags, tmp_path_factory):
    if not flags:
        return _paths.library_dir()
    folder, csrc = tmp_path_factory.mktemp("runtime"), _paths.CSRC
    apart = csrc / "checker/graph/stale_ranges.cpp"  # As in CMakeLists.txt.
    for name in ("runtime", "checker"):
        sources = sorted({*(csrc / name).rglob("*.cpp")} - {apart})
        (folder / f"{Path(name).name}.cpp").write_text("".join(f'#include "{it}"\n' for it in sources))
    includes = [f"-I{csrc / it}" for it in ("", "runtime", "runtime/include", "checker")]
    build = [*flags, "-O0", "-std=c++17", "-fopenmp", "-fPIC", "-shared", *includes, *folder.glob("*.cpp"), apart]
    toolchain.run_compiler([*build, "-ldl", "-o", folder / "libascendc_runtime.so"], "The runtime", folder)
    return folder


@pytest.fixture
def build(flags, runtime_dir, tmp_path):
    def build_program(source, *options):
        link = [f"-L{runtime_dir}", f"-Wl,-rpath,{runtime_dir}", "-lascendc_runtime", "-pthread"]
        toolchain.run_compiler([*options, *flags, HERE / source, *link, "-o", tmp_path / "program"], source, tmp_path)
        return tmp_path / "program"

    return build_program


def test_a_c_program_launches_captures_and_replays(build):
    assert run_command(build("c_abi.c", "-x", "c", "-std=c99", "-I", toolchain.RUNTIME_INCLUDE), **OPTIONS) == ""


def test_threads_run_shipped_kernels_at_once(build):
    includes = [f"-I{it}" for it in (*toolchain.LANGUAGE_INCLUDES, REPOSITORY / "ops")]
    variant = toolchain.Variant(_runtime.host_variant()).flags
    program = build("threads.cpp", "-std=c++17", *toolchain.LANGUAGE_FLAGS, "-O1", *variant, *includes)
    assert "ERROR" not in run_command(program, **OPTIONS)
