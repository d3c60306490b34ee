import os
import select
import subprocess

import pytest

from ascendc.compiler.build import processes


def test_an_interrupt_ends_the_processes_that_a_compiler_started(tmp_path):
    def interrupt_once_started():
        if (tmp_path / "started").exists():
            raise KeyboardInterrupt

    # Every process holds the pipe open, so it ends only when they all have.
    reading, writing = os.pipe()
    command = ["sh", "-c", "sh -c 'sleep 60 & touch started; wait'; true"]
    with pytest.raises(KeyboardInterrupt):
        processes.run(command, interrupt_once_started, cwd=tmp_path, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert select.select([reading], [], [], 30)[0] == [reading]
    os.close(reading)
