"""The hccl backend. The checks themselves are in ranks.py."""

import re
import sys
import uuid
from pathlib import Path

import pytest

from support import ENGINE, run_command

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).with_name("ranks.py")
KERNEL = """
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void mark(GM_ADDR x) { *reinterpret_cast<__gm__ float*>(x) = 7; }
"""


@pytest.mark.torch_internals
def test_every_check_passes_on_every_rank(tmp_path):
    ranks = 1 if ENGINE == "cuda" else 2  # NCCL needs a GPU for each.
    (source := tmp_path / "kernel.asc").write_text(f"{KERNEL}const int new_{uuid.uuid4().hex} = 0;")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    output = run_command(*launcher, f"--nproc-per-node={ranks}", SCRIPT, source, GLOO_SOCKET_IFNAME="lo")
    checks = re.findall(r"^def (check_\w+)", SCRIPT.read_text(), re.MULTILINE)
    assert set(re.findall(r"rank (\d) passed (\w+)", output)) == {
        (str(rank), name) for rank in range(ranks) for name in checks
    }
    assert "Overriding" not in output
