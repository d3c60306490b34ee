"""Launches the entries of cube_cases.asc, and lists what the checker must report for each."""

import functools
from pathlib import Path
from typing import NamedTuple

import torch

import ascendc
from checker.fault_cases import X, Y, reported, site

SOURCE = Path(__file__).with_suffix(".asc")
CUBE, VECTOR_0, VECTOR_1 = "its cube core", "its vector core 0", "its vector core 1"
SCRATCH = "'workspace'"


@functools.cache
def kernels():
    return ascendc.load(SOURCE)


def launch(entry, faulty, blocks=1):
    x, y = torch.ones(32, 64, dtype=torch.float16, device="npu"), torch.zeros(32, 64, device="npu")
    kernels()[entry][blocks](x, y, ascendc.workspace(4096), faulty)
    return y


class Fault(NamedTuple):
    """As fault_cases.Fault, for a kernel whose blocks have several cores."""

    entry: str
    rule: str
    code: str
    words: list[str]
    other: str = ""
    core: str = CUBE
    blocks: int = 1

    def is_reported(self):
        others = [site(self.entry, self.other, SOURCE)] if self.other else []
        return reported(self.rule, site(self.entry, self.code, SOURCE), f"on {self.core}", *others, *self.words)


CUBE_FAULTS = [
    Fault("past_l0a", "cube-overflow", "LoadData", ["65536 bytes of L0A"]),
    Fault("too_much_l0b", "cube-reservation", "InitBuffer", ["66560 bytes of L0B", "`right`", "`weights`"]),
    Fault("dummy_product", "cube-overrun", "Mmad", ["`sums`"]),
    Fault("tall_result", "cube-overrun", "Mmad", ["1024 to 3072", "`sums`", "in L0C", "whole fractals"]),
    Fault("long_load", "cube-overread", "LoadData", ["512 to 1536", "`staged`", "in L1"]),
    Fault("result_off_a_fractal", "alignment", "Mmad", ["`sums`", "64 bytes past a 512-byte", "128 elements"]),
    Fault("operand_off_a_fractal", "fractal-alignment", "LOAD", ["`left`", "32 bytes past a 512-byte"]),
    Fault("l1_off_a_block", "alignment", "FETCH", ["`staged`", "8 bytes past a 32-byte"]),
    Fault("last_rows_out", "gm-overrun", "STORE", [Y, "overrun of 256 bytes"]),
    Fault("constant_array", "constant-write", "faulty ?", ["part of the kernel's code"], core=VECTOR_0),
    Fault("halves_as_bfloats", "float-type", "Mmad", [X, "in bfloat16", "is float16"]),
    Fault("load_before_fetch", "pipe-race", "LOAD", ["`staged`", "HardEvent::MTE2_MTE1"], "FETCH"),
    Fault("fetch_during_load", "pipe-race", "FETCH", ["`staged`", "HardEvent::MTE1_MTE2"], "LOAD"),
    Fault("product_before_load", "pipe-race", "Mmad", ["`right`", "HardEvent::MTE1_M "], "LOAD"),
    Fault("load_during_product", "pipe-race", "LOAD", ["`left`", "HardEvent::M_MTE1"], "Mmad"),
    Fault("store_before_product", "pipe-race", "STORE", ["`sums`", "HardEvent::M_FIX"], "Mmad"),
    Fault("product_during_store", "pipe-race", "Mmad", ["`sums`", "HardEvent::FIX_M"], "STORE"),
    Fault("interleaved_rows", "copy-order", "faulty", ["`staged`", "PipeBarrier<PIPE_MTE2>"], "DataCopy"),
    Fault("result_fed_back", "pipe-race", "LOAD", ["`staged`", "HardEvent::FIX_MTE1"], "Fixpipe<"),
    Fault("result_fed_back_by_queue", "fill-order", "LOAD", ["`fed`", "FIX_MTE1 between them."], "Fixpipe<"),
    Fault("resident_operand", "pipe-race", "Mmad", ["`kept`", "HardEvent::MTE1_M "], "LOAD"),
    Fault("filled_and_loaded", "fill-order", "LOAD", ["`staged`", "HardEvent::MTE2_MTE1"], "InitConstValue"),
    Fault("second_pipe", "pipe-race", "LOAD", ["HardEvent::M_MTE1"], "Mmad"),
    Fault("unit_flag_never_three", "unit-flag", "Fixpipe", ["`sums`", "last Mmad a unitFlag of 3"]),
    Fault("unit_flag_three_twice", "unit-flag", "step(false", ["`sums`", "would hang"], "step(true"),
    Fault("unit_flag_half_taken", "unit-flag", "Mmad", ["kernel ends", "whole tile"]),
    Fault("unit_flag_on_one_side", "pipe-race", "Fixpipe", ["HardEvent::M_FIX"], "Mmad"),
    Fault("sum_onto_nothing", "uninitialised", "STORE", [Y, "adds to a part of buffer `sums`", "from zero"], "Mmad"),
    Fault("padded_rows_out", "uninitialised", "STORE", [f"byte {5 * 256} of {Y}", "`staged`"], "LOAD(a"),
    Fault("padded_columns_out", "uninitialised", "STORE", [f"byte 20 of {Y}", "`staged`"], "LOAD(b"),
    Fault("padded_depth", "uninitialised", "STORE", [f"byte 0 of {Y}", "`staged`"], "LoadData"),
    Fault("unloaded_bias", "uninitialised", "STORE", [Y, "`table`", "in the bias table"], "Mmad"),
    Fault("padding_through_workspace", "uninitialised", "(y[", [f"byte 320 of {Y}"], "(ub, scratch", VECTOR_0),
    Fault("no_flag_to_vector", "cube-vector-race", "DataCopy", [SCRATCH, "CrossCoreSetFlag"], "Fixpipe", VECTOR_0),
    Fault("flag_before_fixpipe_ends", "cube-vector-race", "DataCopy", ["Set it on PIPE_FIX"], "Fixpipe", VECTOR_0),
    Fault("one_tile_ahead", "cube-vector-race", "DataCopy", ["the cube core of block 0"], "Fixpipe", VECTOR_0),
    Fault("no_flag_back", "cube-vector-race", "Fixpipe", ["of block 0 also reads", "flag back"], "DataCopy"),
    Fault("another_blocks_result", "cube-vector-race", "DataCopy", ["SyncAll<false>"], "Fixpipe", VECTOR_0, blocks=2),
    Fault("overlapping_tiles", "core-race", "STORE", [Y, "48 to 64", "the cube core of block 0"], blocks=2),
    Fault("both_vector_cores", "core-race", "DataCopy", [Y, "vector core 0 of block 0"], core=VECTOR_1),
    Fault("setter_far_ahead", "pending-flags", "SetFlag", ["flag 4", "more than 15 times"]),
    Fault("idle_core_skips_wait", "stray-flag", "SetFlag", ["flag 4", "vector core 1 of block 0 does not wait"]),
    Fault("crowded_mixed_barrier", "too-many-blocks", "SyncAll", ["only 24", "per cube core"], core="", blocks=25),
    Fault("copy_before_wait", "pipe-race", "DataCopy", [Y, "WaitIterateAll or End"], "IterateAll<", VECTOR_0),
    Fault("scalar_before_wait", "pipe-race", "GetValue", [Y, "WaitIterateAll or End"], "IterateAll<", VECTOR_0),
    Fault("operand_changed_early", "pipe-race", "DataCopy", [X, "may still be reading"], "IterateAll<", VECTOR_0),
    Fault("barrier_before_wait", "flag-pipe", "DataCopy", [Y, "wait for its Matmul object"], "IterateAll<", ""),
    Fault("idle_core_returns_early", "matmul-registration", "REGIST", ["vector core 1 of this block"], core=VECTOR_1),
    Fault("no_system_workspace", "matmul-registration", "REGIST", ["SetSysWorkspace"]),
    Fault("result_in_ub_too_early", "pipe-race", "Abs", ["`rows`", "WaitIterateAll or End"], "IterateAll<", VECTOR_0),
    Fault("shared_result", "core-race", "IterateAll", [Y, "atomic argument"], core=VECTOR_1),
]

STRICT_FAULTS = [
    Fault("small_products", "pipe-race", "step(false", ["`sums`", "PipeBarrier<PIPE_M>"], "Mmad"),
    Fault("large_products", "pipe-race", "step(false", ["`tile`", "PipeBarrier<PIPE_M>"], "Mmad"),
]
