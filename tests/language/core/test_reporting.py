"""The instruction events that an instrumented kernel reports, as record_events.cpp prints them."""

from pathlib import Path

import pytest

from ascendc.compiler.build import toolchain
from support import REPOSITORY, run_command

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).with_name("record_events.cpp")

# The call, its pipe, its cost class and its repeats. Each access then has its use (read, write or atomic), its start,
# and its bytes. "20x2/32" is 2 runs of 20 bytes whose starts are 32 bytes apart.
INSTRUCTIONS = [
    "DataCopy MTE2 copy 1, w UB+0 1024, r GM+0 1024",
    "DataCopyPad MTE2 copy 2, w UB+1024 20x2/32, r GM+0 20x2/32",
    "SetFlag MTE2 sync 1, MTE2_V 3",
    "WaitFlag V sync 1, MTE2_V 3",
    "Add V binary 3, w UB+2048 520, r UB+0 520, r UB+1024 520",
    "Abs V unary 3, w UB+2048 96x3/256, r UB+0 64x3/128",
    "Exp V transcendental 1, w UB+2048 256, r UB+0 256",
    "Tanh V routine 2, w UB+2048 260, r UB+0 260",
    "BlockReduceSum V block-reduce 2, w UB+2048 32x2/32, r UB+0 256x2/256",
    "ReduceSum V routine 4, r UB+0 800",
    "Sort32 V sort 2",
    "pipe_barrier V sync 1",
    "GetValue S scalar 1, r UB+8 4",
    "SetValue S scalar 1, w GM+4 4",
    "DataCopy V copy 1, w UB+1024 32, r UB+0 32",
    "DataCopy MTE3 copy 2, a GM+0 32x2/128, r UB+2048 32x2/32",
]


def build_recorder(folder, *options):
    program = folder / "record"
    includes = [f"-I{path}" for path in (*toolchain.LANGUAGE_INCLUDES, REPOSITORY / "csrc" / "runtime")]
    flags = ["-std=c++17", *toolchain.LANGUAGE_FLAGS, "-O0", "-DASCENDC_INSTRUMENTED=1", *options]
    run_command(*toolchain.compiler(), *flags, *includes, SOURCE, "-o", program)
    return lambda *arguments: run_command(program, *arguments).splitlines()


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    return build_recorder(tmp_path_factory.mktemp("events"))


def without_line_numbers(events):
    return [event.partition(" ")[2] for event in events]


def test_each_instruction_is_one_event(record):
    *events, returned, status = record()
    assert [event for event in without_line_numbers(events) if " included " not in event] == INSTRUCTIONS
    assert (returned, status) == ("returned", "status 0")


def test_further_accesses_of_an_instruction_cost_nothing(record):
    events = without_line_numbers(record())
    assert "DataCopyPad MTE2 included 1, w UB+1076 12" in events  # The padding of the second burst.
    assert "ReduceSum V included 1, w UB+1024 32" in events  # The work tensor.
    assert "ReduceSum V included 1, w UB+2048 4" in events
    assert "Sort32 V included 1, r UB+128 128" in events


def test_an_event_names_the_line_of_its_call(record):
    lines = SOURCE.read_text().splitlines()
    for event in record()[:-2]:
        line, name = event.split()[:2]
        assert name.replace("pipe_barrier", "PipeBarrier") in lines[int(line) - 1]


def test_an_observer_that_throws_stops_the_block_before_later_observers_hear_the_event(record):
    *events, status, message = record("throw")
    assert without_line_numbers(events)[-1] == "WaitFlag V sync 1, MTE2_V 3"
    assert (status, message) == ("status 1", "no Add")


def test_the_spaces_of_a_copy_pick_its_pipe_or_refuse_it(tmp_path):
    *events, status = build_recorder(tmp_path, "-DASCENDC_CORE_KIND=1")()
    assert without_line_numbers(events) == ["forwards MTE1 copy 1, w L0A+0 32, r L1+32 32"]
    assert "backwards: an A2 cannot copy from L0A to L1." in status
