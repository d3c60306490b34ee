import subprocess
from pathlib import Path

from ascendc import _paths
from ascendc.compiler import toolchain


def test_a_c_program_launches_captures_and_replays(tmp_path):
    source, program, libraries = Path(__file__).with_name("c_abi.c"), tmp_path / "program", _paths.library_dir()
    link = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lascendc_runtime", "-o", program]
    toolchain.run_compiler(["-x", "c", "-std=c99", "-I", toolchain.RUNTIME_INCLUDE, source, *link], source, tmp_path)
    done = subprocess.run([program], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")
