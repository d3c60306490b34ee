"""Launches the entries of fault_cases.asc, and lists what the checker must report for each."""

import contextlib
import functools
import inspect
from pathlib import Path
from typing import NamedTuple

import pytest
import torch

import ascendc

SOURCE = Path(__file__).with_suffix(".asc")
WARNINGS = {
    *("gm-overread", "ub-overread", "compare-length", "overlap", "foreign-free", "copy-order", "stray-flag"),
    *("mode-left-on", "too-many-blocks", "core-read-race", "overwritten-result", "graphed-call"),
    *("ub-reservation", "unused-division", "cube-overread", "cube-reservation", "fractal-alignment", "fill-order"),
    *("flag-pipe", "pending-flags", "matmul-registration"),
}
GRAPH_ERRORS = {"freed-tensor", "stale-read", "outside-capture"}
ALWAYS_ON = {"ub-overflow", "cube-overflow", "queue", "deadlock"}


@functools.cache
def kernels():
    return ascendc.load(SOURCE)


def ten_rows():
    """A tensor inside a larger allocation, so that an overrun shows only against the tensor's own extent."""
    return torch.ones(20, 8, device="npu")[:10]


def launch(entry, faulty, x=None, y=None, blocks=1):
    x, y = (ten_rows() if tensor is None else tensor for tensor in (x, y))
    kernels()[entry][blocks](x, y, ascendc.workspace(256), faulty)


def site(entry, code, source=SOURCE):
    """The "file:line" of the entry's first line that holds this code."""
    lines = source.read_text().splitlines()
    start = next(index for index, line in enumerate(lines) if line.startswith(f"CASE({entry})"))
    return f"{source}:{next(index for index in range(start, len(lines)) if code in lines[index]) + 1}"


def here(offset=0):
    """The caller's "file:line", or that of a line near it."""
    frame = inspect.currentframe().f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno + offset}"


@contextlib.contextmanager
def reported(rule, at, *words):
    """Expects this rule's exception, at the site `at`, with all the `words`. These tests make warnings errors."""
    errors = ascendc.GraphError if rule in GRAPH_ERRORS else ascendc.KernelError
    with pytest.raises(ascendc.CheckWarning if rule in WARNINGS else errors) as caught:
        yield
    message = str(caught.value)
    assert message.startswith(f"{at}: "), message
    assert [word for word in (f"[{rule}]", *words) if word not in message] == [], message


class Fault(NamedTuple):
    entry: str
    rule: str
    code: str  # Text that finds the line that the report must blame.
    words: list[str]  # What the report must say: the argument or buffer, and the remedy.
    other: str = ""  # Text that finds a second line that the report must cite.
    blocks: int = 1
    block: int = 0

    def is_reported(self):
        others = [site(self.entry, self.other)] if self.other else []
        core = f"block {self.block} of {self.blocks} (core {self.block % ascendc.platform().vector_cores})"
        return reported(self.rule, site(self.entry, self.code), self.entry, core, *others, *self.words)


X, Y, FIRST = "argument 'x'", "argument 'y'", "buffer `first`"
FILL = "Fill it first"

KERNEL_FAULTS = [
    Fault("leftover_tile", "uninitialised", "DataCopy(y", [Y, "an earlier tile left in buffer `in`"], "AllocTensor"),
    Fault("last_tile_in", "gm-overrun", "DataCopy", [X, "reads 128 bytes at offset 256", "has 320", "Shorten"]),
    Fault("last_tile_out", "gm-overrun", "DataCopy", [Y, "writes 128", "overrun of 64 bytes", "Shorten"]),
    Fault("small_workspace", "gm-overrun", "DataCopy", ["'workspace'", "overrun of 32 bytes", "larger workspace"]),
    Fault("wrapped_offset", "gm-overrun", "DataCopy", [X, "wrapped at 32 bits", "in 64 bits"]),
    Fault("wrapped_unsigned_offset", "gm-overrun", "DataCopy", [X, "wrapped at 32 bits", "in 64 bits"]),
    Fault("scalar_past_the_end", "gm-overrun", "SetValue", [Y, "overrun of 4 bytes"]),
    Fault("rounded_write", "gm-overrun", "DataCopy", [Y, "overrun of 12 bytes", "DataCopyPad"]),
    Fault("rounded_read", "gm-overread", "DataCopy", [X, "overrun of 12 bytes", "DataCopyPad"]),
    Fault("write_into_neighbour", "ub-overrun", "Duplicate", [FIRST, "0 to 544", "has 512", "larger"]),
    Fault("read_from_neighbour", "ub-overread", "Abs", [FIRST, "288 to 544", "larger"]),
    Fault(
        "wide_rows",
        "ub-reservation",
        "InitBuffer(squares",
        ["2 x 32768 bytes: `rows`", "3 x 32768 bytes: `results`", "1 x 32768 bytes: `squares`", "budget is 196"],
        other="InitBuffer(rows",
    ),
    Fault("past_the_end", "ub-overflow", "Duplicate", ["reserves 198656 bytes", "smaller tiles"], "InitBuffer"),
    Fault("idle_quotient", "unused-division", "tiles =", ["divided by zero", "Test the divisor"]),
    Fault("three_floats_in", "alignment", "Abs", [FIRST, "12 bytes past", "multiple of 8 elements"]),
    Fault("misaligned_copy", "alignment", "DataCopy", [FIRST, "16 bytes past"]),
    Fault("gather_by_index", "alignment", "Gather", [FIRST, "Offsets count bytes"]),
    Fault("ragged_copy", "copy-length", "DataCopy", ["40 bytes", "the last 8", "Use DataCopyPad"]),
    Fault("ragged_compare", "compare-length", "Compare", ["160 bytes", "Round the count up"]),
    Fault("many_repeats", "field-range", "Add", ["is 256", "0 to 255", "Split"]),
    Fault("wide_mask", "field-range", "Add", ["mask is 128", "0 to 64"]),
    Fault("long_stride", "field-range", "Add", ["is 256", "0 to 255"]),
    Fault("many_bursts", "field-range", "DataCopy", ["blockCount is 4096", "0 to 4095"]),
    Fault("ninth_event", "field-range", "SetFlag", ["event id 8", "Use 0 to 7"]),
    Fault("shift_in_place", "overlap", "Abs", [FIRST, "use another buffer"]),
    Fault("floats_as_halves", "float-type", "Abs", [X, "in float16", "is float32", "Pass a float16 tensor"]),
    Fault("empty_queue", "queue", "DeQue", ["empty", "EnQue a tensor first"]),
    Fault("never_freed", "queue", "FreeTensor(in.", ["in use", "Call FreeTensor"]),
    Fault("freed_twice", "queue", "Again", ["already freed"]),
    Fault("freed_early", "use-after-free", "Abs", ["buffer `in`", "after its last use"], other="FreeTensor"),
    Fault("freed_elsewhere", "foreign-free", "FreeTensor", ["buffer `in`", "the one that allocated it"]),
    Fault("load_without_flag", "pipe-race", "Abs", [FIRST, "HardEvent::MTE2_V"], other="DataCopy"),
    Fault("wrong_event", "pipe-race", "Abs", [FIRST, "HardEvent::MTE2_V"], other="DataCopy"),
    Fault("flag_set_early", "pipe-race", "Abs", [FIRST, "HardEvent::MTE2_V"], other="DataCopy"),
    Fault("refill_during_store", "pipe-race", "DataCopy(a", [FIRST, "HardEvent::MTE3_MTE2"], other="DataCopy(y"),
    Fault("one_shared_block", "pipe-race", "Abs", [FIRST, "HardEvent::MTE2_V"], other="DataCopy"),
    Fault("skipped_queue", "pipe-race", "DataCopy", ["buffer `out`", "HardEvent::V_MTE3"], other="Duplicate"),
    Fault("queue_for_other_pipes", "pipe-race", "DataCopy", ["buffer `in`", "HardEvent::V_MTE3"], other="Duplicate"),
    Fault("read_back", "pipe-race", "DataCopy(b", [Y, "HardEvent::MTE3_MTE2"], other="DataCopy(y"),
    Fault("scalar_store_elsewhere", "pipe-race", "DataCopy", [FIRST, "HardEvent::V_MTE2"], other="Duplicate"),
    Fault("scalar_load_beside_a_read", "pipe-race", "DataCopy", [FIRST, "HardEvent::V_MTE2"], other="Abs"),
    Fault("refill_after_later_work", "pipe-race", "DataCopy", [FIRST, "HardEvent::V_MTE2"], other="Abs"),
    Fault("two_loads", "copy-order", "x[16]", [FIRST, "PipeBarrier<PIPE_MTE2>"], other="DataCopy"),
    Fault("wait_without_set", "missing-flag", "WaitFlag", ["flag 1 of MTE3_V", "Set it first"]),
    Fault("set_without_wait", "stray-flag", "SetFlag", ["flag 1 of MTE3_V", "Wait for it"]),
    Fault("set_twice", "stray-flag", "faulty", ["flag 1 of MTE3_V", "another id"], other="SetFlag"),
    Fault("atomic_left_on", "mode-left-on", "DataCopy", ["SetAtomicNone"]),
    Fault("counter_left_on", "mode-left-on", "Abs", ["SetMaskNorm"]),
    Fault("unequal_barriers", "deadlock", "SyncAll", ["equally often"], blocks=2),
    Fault("crowded_barrier", "too-many-blocks", "SyncAll", ["one block per core"], blocks=49, block=48),
    Fault("spilling_tails", "core-race", "DataCopy", [Y, "20 to 32", "block 0 also", "own bytes"], blocks=2, block=1),
    Fault("sum_without_atomics", "core-race", "DataCopy", [Y, "SetAtomicAdd"], blocks=2, block=1),
    Fault("read_without_barrier", "core-read-race", "(b, y", [Y, "SyncAll"], other="(y, a", blocks=2, block=1),
    Fault("flag_on_wrong_pipe", "flag-pipe", "(b, y", [Y, "Set it on PIPE_MTE3"], other="(y, a", blocks=2, block=1),
    Fault("flag_for_nobody", "stray-flag", "SetFlag", ["cross-core flag 3", "no core waits"]),
    Fault("sixteen_flags_at_once", "pending-flags", "WaitFlag", ["flag 3", "more than 15 times"]),
    Fault("scalars_in_one_line", "cache-line", "SetValue", [Y, "block 0 also", "whole lines"], blocks=2, block=1),
    Fault("scalar_not_flushed", "unflushed-store", "DataCopy", [Y, "DataCacheClean"], "SetValue", blocks=2, block=1),
    Fault("three_of_four_slots", "uninitialised", "DataCopyPad", [Y, FIRST, FILL], other="ReduceSum"),
    Fault("never_filled", "uninitialised", "DataCopy", [f"byte 288 of {Y}", FIRST, FILL]),
    Fault("padding_copied_out", "uninitialised", "(y, b", [f"byte 20 of {Y}", "padding", FIRST], other="(a, x"),
    Fault("uninitialised_selected", "uninitialised", "DataCopy", [f"byte 20 of {Y}", FIRST], other="Select"),
    Fault("uninitialised_under_mask", "uninitialised", "DataCopyPad", [Y, FIRST], other="WholeReduceSum"),
    Fault("uninitialised_under_and", "uninitialised", "DataCopy", [Y, FIRST], other="And("),
    Fault("uninitialised_times_zero", "uninitialised", "DataCopy", [Y, FIRST], other="Muls"),
    Fault("uninitialised_in_a_scalar", "uninitialised", "SetValue", [Y, FIRST, FILL], other="GetValue"),
    Fault("uninitialised_as_a_factor", "uninitialised", "DataCopy", [Y, FIRST, FILL], other="GetValue"),
    Fault("uninitialised_through_workspace", "uninitialised", "DataCopyPad", [f"byte 20 of {Y}"], other="(b, scratch"),
]

# The vendor's compiler would insert the missing synchronisation, so only strict mode reports these.
STRICT_FAULTS = [
    Fault("dependent_vectors", "pipe-race", "Abs", [FIRST, "PipeBarrier<PIPE_V>"], other="Duplicate"),
    Fault("scalar_after_vector", "pipe-race", "GetValue", [FIRST, "HardEvent::V_S"], other="Duplicate"),
    Fault("refill_after_count", "pipe-race", "DataCopy", [FIRST, "HardEvent::V_MTE2"], other="GatherMask"),
    Fault("refill_after_scalar_store", "pipe-race", "DataCopy", [FIRST, "HardEvent::V_MTE2"], other="Abs"),
]

# These need an op, because only then does the checker know that outputs are new and that inputs are constant.
OP_FAULTS = [
    Fault("unzeroed_workspace", "unwritten-output", "DataCopy(scratch(), a, 64);", ["'workspace'", "zeros"]),
    Fault("scalar_from_workspace", "uninitialised", "y.SetValue", ["GM that nothing had written"]),
    Fault("add_to_nothing", "unwritten-output", "y[0]", [Y, "atomically", "zeros"]),
    Fault("fresh_workspace", "uninitialised", "DataCopy(y", [Y, "GM that nothing had written"], other="(a, scratch"),
    Fault("written_back", "undeclared-mutation", "DataCopy(x", ["'source' of checker_tests::run_entry", "mutates="]),
]
