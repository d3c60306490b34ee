import numpy as np
import pytest

from language.harness.addressing import BINARY, UNARY, Lanes, Operand
from language.harness.dtypes import DTYPES
from language.harness.memory import DST, UB_BYTES, A, B, Ub
from language.harness.sampling import between, seeded_rngs
from language.harness.statements import VALID_ARGUMENTS, Statements

DECLARATIONS = "#define RAW(tensor) (__ubuf__ typename decltype(tensor)::PrimType*)(tensor).GetPhyAddr()"
BINARY_CALLS = {
    "vadd": "Add",
    "vsub": "Sub",
    "vmul": "Mul",
    "vdiv": "Div",
    "vmax": "Max",
    "vmin": "Min",
    "vand": "And",
    "vor": "Or",
}
UNARY_CALLS = {
    "vabs": "Abs",
    "vexp": "Exp",
    "vln": "Ln",
    "vsqrt": "Sqrt",
    "vrsqrt": "Rsqrt",
    "vrec": "Reciprocal",
    "vrelu": "Relu",
    "vnot": "Not",
}
WITH_SCALAR = {"vadds": "Adds", "vmuls": "Muls", "vmaxs": "Maxs", "vmins": "Mins"}
GROUPED = {
    "vcgadd": "BlockReduceSum",
    "vcgmax": "BlockReduceMax",
    "vcgmin": "BlockReduceMin",
    "vcpadd": "PairReduceSum",
}
CASTS = {
    "vconv_f162f32": ("half", "float", "NONE"),
    "vconv_bf162f32": ("bfloat16_t", "float", "NONE"),
    "vconv_s322f32": ("int32_t", "float", "NONE"),
    "vconv_f322f16": ("float", "half", "NONE"),
    "vconv_f322f16r": ("float", "half", "RINT"),
    "vconv_f322bf16r": ("float", "bfloat16_t", "RINT"),
    "vconv_f322s32r": ("float", "int32_t", "RINT"),
}
REPEATS, REDUCING = "MASK_PLACEHOLDER, p.repeats", "p.dst_block, p.a_block, p.a_repeat"
BURSTS, GAPS = "p.repeats, p.length", "p.src_gap, p.dst_gap"


def spellings():
    """Each raw name, a type, its arguments, and the call that it stands for."""
    types = {"vand": "uint16_t", "vor": "uint16_t", "vnot": "uint16_t"}
    for name, call in BINARY_CALLS.items():
        arguments = f"RAW(dst), RAW(a), RAW(b), p.repeats, {BINARY[1:-1]}"
        yield name, types.get(name, "float"), arguments, f"{call}<T, false>(dst, a, b, {REPEATS}, {BINARY})"
    for name, call in UNARY_CALLS.items():
        arguments = f"RAW(dst), RAW(a), p.repeats, {UNARY[1:-1]}"
        yield name, types.get(name, "float"), arguments, f"{call}<T, false>(dst, a, {REPEATS}, {UNARY})"
    for name, call in WITH_SCALAR.items():
        arguments = f"RAW(dst), RAW(a), 3, p.repeats, {UNARY[1:-1]}"
        yield name, "float", arguments, f"{call}<T, false>(dst, a, 3, {REPEATS}, {UNARY})"
    for name, (source, to, mode) in CASTS.items():
        call = f"Cast<{to}, T, false>(AT({to}, dst), a, RoundMode::CAST_{mode}, {REPEATS}, {UNARY})"
        yield name, source, f"RAW(AT({to}, dst)), RAW(a), p.repeats, {UNARY[1:-1]}", call
    reduced = f"RAW(dst), RAW(a), p.repeats, {REDUCING}"
    for name, call in GROUPED.items():
        yield name, "float", reduced, f"{call}<T, false>(dst, a, p.repeats, MASK_PLACEHOLDER, {REDUCING})"
    yield "vcadd", "float", f"{reduced}, p.mode", f"WholeReduceSum<T, false>(dst, a, {REPEATS}, {REDUCING})"
    for name, call, orders in [
        ("vcmax", "WholeReduceMax", ["VALUE_INDEX", "ONLY_VALUE"]),
        ("vcmin", "WholeReduceMin", ["INDEX_VALUE", "ONLY_INDEX"]),
    ]:
        for cxx, order in zip(["half", "float"], orders, strict=True):
            named = f"{call}<T, false>(dst, a, {REPEATS}, {REDUCING}, ReduceOrder::ORDER_{order})"
            yield name, cxx, f"{reduced}, {order}", named
    strides = "p.dst_block, p.dst_repeat"
    yield (
        "vector_dup",
        "half",
        f"RAW(dst), 3, p.repeats, {UNARY[1:-1]}",
        f"Duplicate<T, false>(dst, 3, {REPEATS}, {strides})",
    )
    yield "vbrcb", "uint32_t", f"RAW(dst), RAW(a), {strides}, p.repeats", f"Brcb(dst, a, p.repeats, {{{strides}}})"
    for name, to, source in [("gm_to_ubuf", "dst", "gm"), ("ubuf_to_gm", "gm", "a"), ("ubuf_to_ubuf", "dst", "a")]:
        pointers = ", ".join("memory" if side == "gm" else f"RAW({side})" for side in (to, source))
        yield (
            f"copy_{name}",
            "half",
            f"{pointers}, 0, {BURSTS}, {GAPS}",
            f"DataCopy({to}, {source}, {{{BURSTS}, {GAPS}}})",
        )
    for bits in (8, 16, 32):
        cxx, size = f"uint{bits}_t", f"{BURSTS} * 4"
        call = f"DataCopyPad(dst, gm, {{{size}, {GAPS}, 0}}, {{false, 2, 3, 0}})"
        yield f"copy_gm_to_ubuf_align_b{bits}", cxx, f"RAW(dst), memory, 0, {size}, 2, 3, {GAPS}", call
        call = f"DataCopyPad(gm, a, {{{size}, {GAPS}, 0}})"
        yield f"copy_ubuf_to_gm_align_b{bits}", cxx, f"memory, RAW(a), 0, {size}, 0, 0, {GAPS}", call


@pytest.fixture(scope="module")
def calls(build):
    register = "if (p.counting) set_mask_count(); set_vector_mask(p.high, p.low)"
    statements = {
        (name, cxx): f"{register}; if (p.is_raw) {name}({arguments}); else {call}"
        for name, cxx, arguments, call in spellings()
    }
    statements["get_imm", "int32_t"] = "vector_dup((__ubuf__ T*)get_imm(p.n), 7, 1, 1, 1, 8, 8)"
    statements["gm as ub", "int32_t"] = "vector_dup((__ubuf__ T*)memory, 7, 1, 1, 1, 8, 8)"
    statements["set_atomic_none", "int32_t"] = "SetAtomicAdd<T>(); set_atomic_none(); DataCopy(gm, a, 8)"
    return Statements(build, statements, DECLARATIONS)


@pytest.mark.parametrize(("name", "cxx"), [row[:2] for row in spellings()])
def test_a_raw_name_does_what_its_call_does(calls, name, cxx):
    changes = 0
    for rng in seeded_rngs(15, name):
        ub, gm = Ub.random_numbers(rng, DTYPES[cxx]), Ub.random_bytes(rng)
        arguments = {"dst": Operand.draw(rng, DST), "a": Operand.draw(rng, A), "b": Operand.draw(rng, B)}
        arguments |= Lanes.draw(rng, 64).arguments | {
            field: between(rng, 0, 5) for field in ("length", "src_gap", "dst_gap")
        }
        raw, named = (
            np.concatenate(calls.run((name, cxx), ub, gm, is_raw=is_raw, **arguments)) for is_raw in (True, False)
        )
        assert np.array_equal(raw, named), arguments
        changes += not np.array_equal(raw, np.concatenate([ub.bytes, gm.bytes]))
    assert changes > 0


def test_an_immediate_is_an_address_in_ub(calls):
    ub = Ub.random_bytes(*seeded_rngs(1))
    with calls.must_match(("get_imm", "int32_t"), ub, n=96):
        ub.put(96, np.full(64, 7, "i4"))


def test_atomic_mode_can_be_switched_off(calls):
    ub, gm = map(Ub.random_bytes, seeded_rngs(2))
    with calls.must_match(("set_atomic_none", "int32_t"), ub, gm):
        gm.put(0, ub.bytes[:32])


def test_faults_cite_the_raw_call(calls):
    calls.assert_faults(("get_imm", "int32_t"), r"\w+: UB overflow", n=UB_BYTES - 32)
    calls.assert_faults(("gm as ub", "int32_t"), r"\w+: a LocalTensor has no buffer")
    calls.assert_faults(("vcadd", "float"), "vcadd: the accumulator register", is_raw=True, mode=1, **VALID_ARGUMENTS)


@pytest.mark.parametrize("name", ["vadd", "vabs", "vmuls", "vconv_f322f16", "vcgmax"])
def test_bad_arguments_fault(calls, name):
    calls.assert_survives_bad_arguments((name, "float"), is_raw=True)
