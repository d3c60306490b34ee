import subprocess

import pytest

from support import ASCENDC


@pytest.mark.parametrize(
    ("word", "answer"), [("--help", "usage: ascendc cc"), ("--version", "standing in for bisheng")]
)
def test_cc_describes_itself(word, answer):
    assert answer in subprocess.check_output([*ASCENDC, "cc", word], text=True)


def test_options_may_come_first_and_the_linkers_status_is_kept(tmp_path):
    (tmp_path / "k.asc").write_text("void absent();\nint main() { absent(); }")
    done = subprocess.run([*ASCENDC, "cc", "-O1", "k.asc"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "absent()" in done.stderr


def test_a_cpp_file_with_a_launch_needs_no_language_option(tmp_path):
    (tmp_path / "k.cpp").write_text("""#include "kernel_operator.h"
        __global__ __aicore__ void greet() { printf("block %d\\n", int(AscendC::GetBlockIdx())); }
        int main() { greet<<<2, nullptr, nullptr>>>(); }""")
    subprocess.run([*ASCENDC, "cc", "k.cpp", "-o", "k"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "k"], text=True) == "block 0\nblock 1\n"
