import numpy as np
import pytest
import torch

from language.harness.dtypes import raw
from language.harness.memory import BLOCK, A, C, Ub, whole_blocks
from language.harness.sampling import between, pick, seeded_rngs
from language.harness.statements import Statements

SOURCE = """
#define CASE(name, T, ...) \\
  __global__ __aicore__ void name(GM_ADDR local, GM_ADDR global) { \\
    TPipe pipe; \\
    Stage<T> staged(local, 128 * sizeof(T)); \\
    LocalTensor<T> ub = *staged; \\
    GlobalTensor<T> gm; \\
    gm.SetGlobalBuffer((__gm__ T*)global, 128); \\
    [[maybe_unused]] int64_t three = 3; \\
    __VA_ARGS__; \\
  }
CASE(count_in, int32_t, DataCopy(ub[8], gm[3], 23))
CASE(count_out, int32_t, DataCopy<int32_t>(gm[3], ub[8], 23))
CASE(under_a_block, int32_t, DataCopy(ub, gm, 7))
CASE(bursts_in, int32_t, DataCopy(ub, gm, {three, 1, 2, 1}))
CASE(bursts_out, int32_t, DataCopyParams p; p.blockCount = 2; p.blockLen = 2; p.dstStride = 1; DataCopy(gm, ub, p))
CASE(ub_to_ub, int32_t, DataCopy(ub[64], ub, DataCopyParams(2, 1, 1, 0)); DataCopy(ub[96], ub, 8))
CASE(pad_both_sides, int32_t, DataCopyPad(ub, gm[1], {2, three * 4, 8, 1, 0}, {true, 2, 1, -7}))
CASE(pad_short_params, int32_t, DataCopyPad(ub, gm[1], {2, 12, 8, 1}, {true, 2, 1, 0xFFFFFFF9}))
CASE(pad_spills, int32_t,
     DataCopyPad(ub, gm, DataCopyExtParams{2, 28, 0, 0, 0}, DataCopyPadExtParams<int32_t>(true, 0, 2, -7)))
CASE(pad_nothing, int32_t, constexpr DataCopyExtParams p{2, 12, 0, 0, 0}; DataCopyPad(ub, gm, p, {true, 0, 0, -7}))
CASE(pad_out, int32_t, DataCopyPad(gm[1], ub, {2, 12, 1, 8, 0}))
CASE(pad_out_short_params, int32_t, DataCopyPad(gm[1], ub, {2, 12, 1, 8}))
CASE(pad_in_64, int64_t, DataCopyPad(ub, gm, {1, 24, 0, 0, 0}, {true, 0, 1, int64_t{1} << 40}))
CASE(pad_out_64, int64_t, DataCopyPad(gm, ub, {2, 8, 0, 0, 0}))
CASE(pad_by_value, float, DataCopyPad(ub, gm, {1, 28, 0, 0, 0}, {true, 0, 1, 2}))
CASE(pad_by_bits, float, DataCopyPad(ub, gm, {1, 28, 0, 0}, {true, 0, 1, 0x40000000}))

template <class T>
__global__ __aicore__ void atomics(GM_ADDR x, GM_ADDR y) {
  TPipe pipe;
  Stage<T> row(x + GetBlockIdx() * 32 * sizeof(T), 32 * sizeof(T));
  GlobalTensor<T> gm;
  gm.SetGlobalBuffer((__gm__ T*)y);
  SetAtomicAdd<T>();
  DataCopy(gm, *row, 32);
  SetAtomicMax<T>();
  DataCopyPad(gm[32], *row, {1, 32 * sizeof(T), 0, 0, 0});
  SetAtomicMin<T>();
  DataCopy(gm[64], *row, 32);
  SetAtomicNone();
}
#pragma ascendc instantiate atomics<float>, atomics<half>, atomics<bfloat16_t>
#pragma ascendc instantiate atomics<int32_t>, atomics<int16_t>, atomics<int8_t>
CASE(atomic_to_gm_only, int32_t, SetAtomicAdd<int32_t>(); DataCopy(ub, gm, 8); DataCopy(gm, ub, 8);
     gm.SetValue(8, 5); DisableDmaAtomic())
"""


def ub(start, count):
    return list(range(start, start + count))


def gm(start, count):
    return ub(1000 + start, count)


PADDED = {0: [-7, -7, *gm(1, 3), -7, -7, -7], 16: [-7, -7, *gm(6, 3), -7, -7, -7]}
# The dtype, then what changes in UB and in GM, by offset.
CASES = {
    "count_in": (torch.int32, {8: gm(3, 16)}, {}),
    "count_out": (torch.int32, {}, {3: ub(8, 16)}),
    "under_a_block": (torch.int32, {}, {}),
    "bursts_in": (torch.int32, {0: gm(0, 8), 16: gm(24, 8), 32: gm(48, 8)}, {}),
    "bursts_out": (torch.int32, {}, {0: ub(0, 16), 24: ub(16, 16)}),
    "ub_to_ub": (torch.int32, {64: ub(0, 8) + ub(16, 8), 96: ub(0, 8)}, {}),
    "pad_both_sides": (torch.int32, PADDED, {}),
    "pad_short_params": (torch.int32, PADDED, {}),
    "pad_spills": (torch.int32, {0: gm(0, 7) + [-7] * 9 + gm(7, 7) + [-7] * 9}, {}),
    "pad_nothing": (torch.int32, {0: gm(0, 3) + [1000] * 5 + gm(3, 3) + [1003] * 5}, {}),
    "pad_out": (torch.int32, {}, {1: ub(0, 3), 6: ub(16, 3)}),
    "pad_out_short_params": (torch.int32, {}, {1: ub(0, 3), 6: ub(16, 3)}),
    "pad_in_64": (torch.int64, {0: [*gm(0, 3), 1 << 40]}, {}),
    "pad_out_64": (torch.int64, {}, {0: [0, 4]}),
    "pad_by_value": (torch.float32, {0: [*gm(0, 7), 2]}, {}),
    "pad_by_bits": (torch.float32, {0: [*gm(0, 7), 2]}, {}),
    "atomic_to_gm_only": (torch.int32, {0: gm(0, 8)}, {0: [*range(2000, 2016, 2), 5]}),
}


@pytest.fixture(scope="module")
def kernels(build):
    return build(SOURCE)


@pytest.mark.parametrize("name", CASES)
def test_moves_these_elements_and_no_others(kernels, launch, name):
    dtype, *changes = CASES[name]
    memories = [ub(0, 128), gm(0, 128)]
    results = launch(kernels[name], *(torch.tensor(memory, dtype=dtype) for memory in memories))
    for memory, changed in zip(memories, changes, strict=True):
        for offset, values in changed.items():
            memory[offset : offset + len(values)] = values
    assert [result.tolist() for result in results] == memories


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.int32, torch.int16, torch.int8])
def test_atomic_copies_lose_no_update(kernels, launch, dtype):
    # Sums stay small enough to be exact in any order.
    blocks = 250 if dtype in (torch.float16, torch.bfloat16) else 20000
    x = torch.randint(-1, 2, (blocks, 32))
    x[torch.randint(blocks, (32,)), range(32)] = torch.randint(-5, 6, (32,))
    threads = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        _, y = launch(kernels.atomics.of(dtype), x.to(dtype), torch.zeros(3, 32, dtype=dtype), blocks=blocks)
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(y, torch.stack([x.sum(0), x.amax(0), x.amin(0)]).to(dtype))


BURSTS, PADDING = "p.bursts, p.length, p.src_gap, p.dst_gap", "p.pads != 0, p.left, p.right"
COPIES = {
    "blocks in": f"DataCopy(dst, gm[p.first], {{{BURSTS}}})",
    "blocks out": f"DataCopy(gm[p.first], a, {{{BURSTS}}})",
    "blocks within": f"DataCopy(dst, a, {{{BURSTS}}})",
    "bytes in": f"DataCopyPad(dst, gm[p.first], {{{BURSTS}, 0}}, {{{PADDING}, AT(T, c).GetValue(0)}})",
    "bytes in, short": f"DataCopyPad(dst, gm[p.first], {{{BURSTS}}}, {{{PADDING}, AT(uint64_t, c).GetValue(0)}})",
    "bytes out": f"DataCopyPad(gm[p.first], a, {{{BURSTS}, 0}})",
    "bytes out, short": f"DataCopyPad(gm[p.first], a, {{{BURSTS}}})",
}
WIDTHS = ["int8_t", "half", "float", "int64_t"]


@pytest.fixture(scope="module")
def calls(build):
    return Statements(build, {(name, cxx): text for name, text in COPIES.items() for cxx in WIDTHS})


def draw_bursts(rng):
    return {name: between(rng, 0, 5) for name in ("first", "bursts", "length", "src_gap", "dst_gap")}


@pytest.mark.parametrize("cxx", WIDTHS)
@pytest.mark.parametrize("name", ["blocks in", "blocks out", "blocks within"])
def test_lengths_and_gaps_count_blocks(calls, name, cxx):
    for rng in seeded_rngs(20, name, cxx):
        local, memory, p = Ub.random_bytes(rng), Ub.random_bytes(rng), draw_bursts(rng)
        source, src = (memory, p["first"] * raw(cxx).itemsize) if name == "blocks in" else (local, A)
        target, dst = (memory, p["first"] * raw(cxx).itemsize) if name == "blocks out" else (local, 0)
        with calls.must_match((name, cxx), local, memory, a=A, **p):
            for burst in range(p["bursts"]):
                data = source.get(src + burst * (p["length"] + p["src_gap"]) * BLOCK, "u1", p["length"] * BLOCK)
                target.put(dst + burst * (p["length"] + p["dst_gap"]) * BLOCK, data)


@pytest.mark.parametrize("cxx", WIDTHS)
@pytest.mark.parametrize("name", ["bytes in", "bytes in, short"])
def test_each_burst_fills_a_slot_of_whole_blocks(calls, name, cxx):
    dtype = raw(cxx)
    size = dtype.itemsize
    for rng in seeded_rngs(40, name, cxx):
        local, memory, count = Ub.random_bytes(rng), Ub.random_bytes(rng), between(rng, 1, 70)
        p = {**draw_bursts(rng), "length": count * size, "src_gap": between(rng, 0, 9) * size}
        left, right = between(rng, 0, BLOCK // size), between(rng, 0, BLOCK // size)
        pads = left + right > 0 or pick(rng, False, True)
        with calls.must_match((name, cxx), local, memory, c=C, pads=pads, left=left, right=right, **p):
            for burst in range(p["bursts"]):
                data = memory.get(p["first"] * size + burst * (p["length"] + p["src_gap"]), dtype, count)
                filler = local.read(C, dtype) if left + right else data[0]
                slot = np.full(whole_blocks((left + count + right) * size) // size, filler)
                slot[left : left + count] = data
                local.put(burst * (slot.nbytes + p["dst_gap"] * BLOCK), slot)


@pytest.mark.parametrize("cxx", WIDTHS)
@pytest.mark.parametrize("name", ["bytes out", "bytes out, short"])
def test_exactly_the_bytes_of_each_burst_reach_gm(calls, name, cxx):
    for rng in seeded_rngs(20, name, cxx):
        local, memory, p = (
            Ub.random_bytes(rng),
            Ub.random_bytes(rng),
            {**draw_bursts(rng), "length": between(rng, 0, 200)},
        )
        with calls.must_match((name, cxx), local, memory, a=A, **p):
            for burst in range(p["bursts"]):
                data = local.get(A + burst * (whole_blocks(p["length"]) + p["src_gap"] * BLOCK), "u1", p["length"])
                memory.put(p["first"] * raw(cxx).itemsize + burst * (p["length"] + p["dst_gap"]), data)


# A copy to GM may write to any device memory, which belongs to other tests too.
@pytest.mark.parametrize("name", [name for name in COPIES if "out" not in name])
def test_bad_arguments_fault(calls, name):
    calls.assert_survives_bad_arguments((name, "float"), bursts=2, length=4, pads=True, left=1, right=1)
