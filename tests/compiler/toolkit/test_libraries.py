import ctypes
import subprocess

import pytest

from ascendc.compiler.toolkit import driver, folder, libraries

USES_PYTHON = 'extern "C" void* THPVariableClass;\nextern "C" int answer() { return THPVariableClass != nullptr; }'


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compile_with(compiler, *words):
    if compiler == "bisheng":
        assert driver.run(words) == 0
    else:
        subprocess.run([compiler, *words, f"-L{folder.toolkit()}/python/torch_npu/lib"], check=True)


@pytest.mark.torch_internals
@pytest.mark.parametrize("compiler", ["bisheng", "g++"])
def test_torch_npu_brings_torchs_python_library(write, tmp_path, compiler):
    write("a.cpp", USES_PYTHON)
    compile_with(compiler, "-shared", "-fPIC", "a.cpp", "-ltorch_npu", "-o", "a.so")
    assert ctypes.CDLL(str(tmp_path / "a.so")).answer() == 1


@pytest.mark.parametrize("compiler", ["bisheng", "g++"])
def test_a_plain_program_links_every_library_and_needs_no_torch(write, compiler):
    write("a.cpp", "#include <vector>\nint main(int n, char**) { return std::vector<int>(n).at(0); }")
    every = [f"-l{name}" for name in ("torch_npu", *libraries.VENDOR_LIBRARIES)]
    compile_with(compiler, "a.cpp", *every, "-Wl,--whole-archive", "-lrt2_registry", "-Wl,--no-whole-archive")
    needed = [line for line in subprocess.getoutput("readelf -d a.out").splitlines() if "NEEDED" in line]
    assert "libstdc++" in str(needed)
    assert "libtorch" not in str(needed)
    assert "libc10" not in str(needed)


@pytest.mark.parametrize("build", ["g++ -shared seven.o -o libgraph.so", "ar rc libgraph.a seven.o"])
def test_a_projects_own_library_may_come_first_and_have_a_vendors_name(write, tmp_path, build):
    write("seven.cpp", "int seven() { return 7; }")
    write("main.cpp", "int seven();\nint main() { return seven(); }")
    subprocess.run(f"g++ -c -fPIC seven.cpp && {build}", shell=True, check=True)
    compile_with("bisheng", "-lgraph", "-lascendcl", "main.cpp", "-L.", f"-Wl,-rpath,{tmp_path}")
    assert subprocess.call("./a.out") == 7
