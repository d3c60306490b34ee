import itertools

import numpy as np
import pytest
import torch

import ascendc
from language.harness.addressing import UNARY, Lanes, Operand, draw_target, masked
from language.harness.dtypes import DTYPES, FLOATS
from language.harness.memory import DST, REGION, REPEAT, A, C, Ub
from language.harness.sampling import between, pick, random_values, seeded_rngs
from language.harness.statements import VALID_ARGUMENTS, Statements
from support import ENGINE

TYPES = {
    "float": torch.float32,
    "half": torch.float16,
    "bfloat16_t": torch.bfloat16,
    "int64_t": torch.int64,
    "int32_t": torch.int32,
    "int16_t": torch.int16,
    "int8_t": torch.int8,
    "uint8_t": torch.uint8,
}
MODES = ["NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"]
NONE, FIVE = MODES[:1], MODES[1:6]
PAIRS = {
    ("float", "half"): MODES,
    **{("float", to): FIVE for to in ("bfloat16_t", "float", "int64_t", "int32_t", "int16_t")},
    **{("half", to): FIVE for to in ("int32_t", "int16_t")},
    **{("half", to): NONE + FIVE for to in ("int8_t", "uint8_t")},
    **{(source, "float"): NONE for source in ("half", "bfloat16_t", "int16_t")},
    **{(source, "half"): NONE for source in ("int8_t", "uint8_t")},
    ("bfloat16_t", "int32_t"): FIVE,
    ("int16_t", "half"): NONE + FIVE,
    ("int32_t", "float"): NONE + FIVE,
    ("int32_t", "int64_t"): NONE,
    ("int32_t", "int16_t"): NONE,
    ("int64_t", "int32_t"): NONE,
    ("int64_t", "float"): FIVE,
}
TILE = 4096
MODE = f"""
__aicore__ inline RoundMode Mode(int64_t number) {{
  {" ".join(f"if (number == {number}) return RoundMode::CAST_{name};" for number, name in enumerate(MODES))}
  return static_cast<RoundMode>(number);
}}
"""
SOURCE = """
#define PAIR(From, To, from_bytes, to_bytes) \\
  __global__ __aicore__ void From##_to_##To(GM_ADDR x, GM_ADDR y, int mode, uint32_t n, bool in_place) { \\
    TPipe pipe; \\
    Stage<From> src(x + GetBlockIdx() * from_bytes, from_bytes); \\
    Stage<To> dst(y + GetBlockIdx() * to_bytes, to_bytes); \\
    Cast<To, From>(in_place ? (*src).ReinterpretCast<To>() : *dst, *src, Mode(mode), n); \\
  }
PAIR(half, int4b_t, 8192, 2048)
PAIR(int4b_t, half, 2048, 8192)
"""


@pytest.fixture(scope="module")
def kernels(build):
    pairs = (f"PAIR({a}, {b}, {TILE * TYPES[a].itemsize}, {TILE * TYPES[b].itemsize})\n" for a, b in PAIRS)
    return build(MODE + SOURCE + "".join(pairs))


NIBBLE_PAIRS, SCALED = [("half", "int4b_t"), ("int4b_t", "half")], ("int32_t", "half")
SCALAR_CASTS = [("half", "ODD"), *(("int32_t", mode) for mode in FIVE)]


@pytest.fixture(scope="module")
def calls(build):
    statements = {
        (source, target): masked(
            f"Cast<T, {source} SETS>(dst, AT({source}, a), Mode(p.mode), MASK, p.repeats, {UNARY})"
        )
        for source, target in [*PAIRS, *NIBBLE_PAIRS, SCALED]
    }
    scale = "SetDeqScale(AT(half, c).GetValue(0))"
    statements["scaled repeats", "half"] = f"{scale}; {statements[SCALED]}"
    statements["scaled", "half"] = f"{scale}; Cast(dst, AT(int32_t, a), RoundMode::CAST_NONE, p.n)"
    for target, mode in SCALAR_CASTS:
        value = f"ScalarCast<float, T, RoundMode::CAST_{mode}>(AT(float, a).GetValue(i))"
        statements["scalar", mode, target] = f"for (int i = 0; i < p.n; ++i) dst.SetValue(i, {value})"
    for cxx in FLOATS:
        factors = "AT(float, c).GetValue(0), AT(float, c).GetValue(1)"
        statements["quantise", cxx] = f"AscendQuant(AT(int8_t, dst), a, scratch, {factors}, p.n)"
        statements["quantise all", cxx] = f"a.SetSize(p.n); AscendQuant(AT(int8_t, dst), a, {factors})"
    return Statements(build, statements, MODE)


def sources(dtype):
    """Every value of a short type. For a long one: ties, their neighbours, and values of every size."""
    patterns = torch.arange(1 << 16)
    if dtype.itemsize <= 2:
        return patterns.to(torch.int16 if dtype.itemsize == 2 else torch.int8).view(dtype)
    if dtype == torch.float32:
        ties = torch.cat([patterns << 16, (patterns << 16) + 0x8000, (patterns << 12) + 0x38000000])
        # Halfway between subnormal halves, and between whole numbers.
        halfway = torch.cat([(patterns[:TILE] - TILE // 2) * 2.0**-25, patterns - 32767.5])
        ties = torch.cat([ties, ties[2 << 16 :] + (1 << 31), halfway.view(torch.int32)])
        return torch.cat([ties - 1, ties, ties + 1]).to(torch.int32).view(dtype)
    bits = 8 * dtype.itemsize
    spread = torch.randint(-(1 << bits - 1), (1 << bits - 1) - 1, (1 << 16,)) >> patterns % bits
    ties = torch.randint(-(1 << 25), 1 << 25, (1 << 16,)) << patterns % (bits - 25)
    spread[:2] = torch.tensor([torch.iinfo(dtype).min, torch.iinfo(dtype).max])
    return torch.cat([spread, ties - 1, ties, ties + 1]).to(dtype)


def to_whole(x, mode):
    down = np.trunc(x)
    away = down + np.sign(x)
    if mode == "ROUND":
        return np.where(np.abs(x - down) >= 0.5, away, down)
    if mode == "ODD":
        return np.where((x != down) & (down % 2 == 0), away, down)
    return {"FLOOR": np.floor, "CEIL": np.ceil, "TRUNC": np.trunc}.get(mode, np.rint)(x)


@np.errstate(all="ignore")
def model(source, dtype, mode):
    # A long double holds every int64 exactly, but is slow.
    exact = np.longdouble if torch.int64 in (source.dtype, dtype) else np.float64
    x = (source.double() if source.is_floating_point() else source).numpy().astype(exact)
    if not dtype.is_floating_point:
        info = torch.iinfo(dtype)
        whole = np.clip(np.nan_to_num(to_whole(x, mode)), exact(info.min), exact(info.max))
        return torch.from_numpy(whole.astype(np.int64)).to(dtype)
    if dtype == source.dtype:
        return torch.from_numpy(to_whole(x, mode).astype(np.float32))
    info = torch.finfo(dtype)
    step = np.maximum(np.ldexp(0.5, np.frexp(x)[1]), info.tiny) * info.eps
    y = to_whole(x / step, mode) * step
    stops_short = {"TRUNC": True, "ODD": True, "FLOOR": x > 0, "CEIL": x < 0}.get(mode, False)
    y = np.where(np.isfinite(x) & stops_short, np.clip(y, info.min, info.max), y)
    return torch.from_numpy(y.astype(np.float64)).to(dtype)


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_each_mode_rounds_as_named_or_is_refused(kernels, launch, assert_same, source, target):
    entry, x = kernels[f"{source}_to_{target}"], sources(TYPES[source])
    y = torch.zeros(len(x), dtype=TYPES[target])
    for number, mode in enumerate(MODES):
        if mode in PAIRS[source, target]:
            assert_same(launch(entry, x, y, number, TILE, False, blocks=len(x) // TILE)[1], model(x, y.dtype, mode))
        else:
            remedy = f"Use one of: CAST_{PAIRS[source, target][0]}"
            message = "To keep the values, copy them" if source == target else f"with CAST_{mode}. {remedy}"
            with pytest.raises(ascendc.KernelError, match=rf"kernel.asc:\d+: Cast: .* {message}"):
                launch(entry, x, y, number, TILE, False)


@pytest.mark.parametrize("target", ["half", "bfloat16_t", "int32_t", "int16_t"])
def test_an_odd_count_in_place_or_not(kernels, launch, target):
    entry, x, y = kernels[f"float_to_{target}"], torch.randn(TILE) * 100, torch.ones(TILE, dtype=TYPES[target])
    expected = model(x[:1001], y.dtype, "RINT")
    assert torch.equal(launch(entry, x, y, 1, 1001, False)[1], torch.cat([expected, y[1001:]]))
    assert torch.equal(launch(entry, x, y, 1, 1001, True)[0].view(y.dtype)[:1001], expected)


@pytest.mark.parametrize("mode", NONE + FIVE)
def test_int4_packs_the_low_nibble_first(kernels, launch, mode):
    x, count = (torch.randint(-40, 40, (TILE,)) / 4).half(), TILE - 3
    whole = torch.cat([model(x[:count], torch.int8, mode).clamp(-8, 7), torch.full((3,), -1)])
    ones = torch.full((TILE // 2,), 255, dtype=torch.uint8)
    _, packed = launch(kernels.half_to_int4b_t, x, ones, MODES.index(mode), count, False)
    assert packed.tolist() == (whole[::2] % 16 + whole[1::2] % 16 * 16).tolist()
    _, unpacked = launch(kernels.int4b_t_to_half, packed, x, 0, count, False)
    assert unpacked.tolist() == whole[:count].tolist() + x[count:].tolist()


@pytest.mark.parametrize("mode", NONE + FIVE)
def test_every_half_saturates_to_a_nibble(kernels, launch, mode):
    x = sources(torch.float16)
    whole, y = model(x, torch.int8, mode).long().clamp(-8, 7), torch.zeros(len(x) // 2, dtype=torch.uint8)
    _, packed = launch(kernels.half_to_int4b_t, x, y, MODES.index(mode), TILE, False, blocks=len(x) // TILE)
    assert torch.equal(packed.long(), whole[::2] % 16 + whole[1::2] % 16 * 16)


def converted(values, source, target, mode):
    """The model, on arrays of the types in DTYPES."""
    result = model(torch.from_numpy(values).view(TYPES[source]), TYPES[target], mode)
    if target == "bfloat16_t":
        nan = 0x7FFF if ENGINE == "cuda" else 0x7FC0  # Numpy has no bfloat16, so its NaN is compared by the bits.
        return torch.where(result.isnan(), nan, result.view(torch.int16)).numpy().view("u2")
    return result.numpy()


@pytest.mark.parametrize(("source", "target"), PAIRS)
@pytest.mark.slow
def test_a_repeat_has_the_lanes_of_the_wider_type(calls, source, target):
    from_type, to_type = DTYPES[source], DTYPES[target]
    for mode in PAIRS[source, target]:
        for rng in seeded_rngs(15, source, target, mode):
            ub, a = Ub.random_numbers(rng, from_type), Operand.draw(rng, A)
            lanes = Lanes.draw(rng, REPEAT // max(from_type.itemsize, to_type.itemsize))
            # A later repeat must not read the bits of a NaN that an earlier one made, since those are not specified.
            dst = draw_target(rng, a) if len(lanes.on) == 1 or "int" in target else Operand.draw(rng, DST)
            with calls.must_match((source, target), ub, dst=dst, a=a, mode=MODES.index(mode), **lanes.arguments):
                for repeat, on in enumerate(lanes.on):
                    values = ub.read(a.at(repeat, on, from_type), from_type)
                    ub.write(dst.at(repeat, on, to_type), converted(values, source, target, mode))


def nibbles_at(operand, repeat, lanes):
    """The bytes that hold these lanes, and each lane's shift within its byte."""
    return operand.at(repeat, lanes // 2, "u1"), lanes % 2 * 4


@pytest.mark.parametrize("mode", NONE + FIVE)
@pytest.mark.slow
def test_a_lane_that_is_off_keeps_its_nibble(calls, mode):
    for rng in seeded_rngs(30, mode):
        ub, lanes = Ub((rng.integers(-40, 40, 2 * REGION) / 4).astype("f2")), Lanes.draw(rng, 128)
        dst, a = Operand.draw(rng, DST), Operand.draw(rng, A)
        ub.put(DST, Ub.random_bytes(rng, REGION).bytes)
        with calls.must_match(("half", "int4b_t"), ub, dst=dst, a=a, mode=MODES.index(mode), **lanes.arguments):
            for repeat, on in enumerate(lanes.on):
                wholes = converted(ub.read(a.at(repeat, on, "f2"), "f2"), "half", "int8_t", mode).clip(-8, 7)
                for address, shift, whole in zip(*nibbles_at(dst, repeat, on), wholes, strict=True):
                    ub.bytes[address] = int(ub.bytes[address]) & ~(15 << shift) | int(whole) % 16 << shift


@pytest.mark.slow
def test_nibbles_widen_under_a_mask(calls):
    for rng in seeded_rngs(60):
        ub, lanes, dst, a = Ub.random_bytes(rng), Lanes.draw(rng, 128), Operand.draw(rng, DST), Operand.draw(rng, A)
        with calls.must_match(("int4b_t", "half"), ub, dst=dst, a=a, **lanes.arguments):
            for repeat, on in enumerate(lanes.on):
                addresses, shifts = nibbles_at(a, repeat, on)
                nibbles = ub.bytes[addresses] >> shifts & 15
                ub.write(dst.at(repeat, on, "f2"), np.where(nibbles < 8, nibbles, nibbles - 16).astype("f2"))


@pytest.mark.slow
def test_int32_reaches_half_through_a_scale(calls):
    for rng in seeded_rngs(40):
        # The products are exact in float, so they are rounded once.
        values, scale = (
            rng.integers(-8192, 8192, REGION, "i4"),
            np.float16(rng.standard_normal() * pick(rng, 1e-6, 1, 20)),
        )
        ub, lanes, dst, a = Ub(values), Lanes.draw(rng, 64), Operand.draw(rng, DST), Operand.draw(rng, A)
        ub.put(C, scale)
        with calls.must_match(("scaled", "half"), ub, dst=DST, a=A, c=C, n=1001):
            ub.put(DST, (ub.get(A, "i4", 1001) * float(scale)).astype("f2"))
        with calls.must_match(("scaled repeats", "half"), ub, dst=dst, a=a, c=C, **lanes.arguments):
            for repeat, on in enumerate(lanes.on):
                ub.write(dst.at(repeat, on, "f2"), (ub.read(a.at(repeat, on, "i4"), "i4") * float(scale)).astype("f2"))


@pytest.mark.slow
def test_a_scale_does_not_outlive_its_launch(calls):
    calls.run(("scaled", "half"), Ub(np.ones(64, "f2")))
    calls.assert_faults(SCALED, "Cast: .*Call SetDeqScale first", **VALID_ARGUMENTS)


@pytest.mark.parametrize(("target", "mode"), SCALAR_CASTS)
@pytest.mark.slow
def test_a_scalar_rounds_as_a_tensor_does(calls, target, mode):
    [rng] = seeded_rngs(1)
    values = np.concatenate([random_values(rng, DTYPES["float"], 1024), np.arange(-512, 512, dtype="f4") / 4])
    ub = Ub.random_bytes(rng)
    ub.put(A, values)
    with calls.must_match(("scalar", mode, target), ub, dst=DST, a=A, n=len(values)):
        ub.put(DST, converted(values, "float", target, mode))


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("name", ["quantise", "quantise all"])
@pytest.mark.slow
def test_quantising_computes_in_half_and_saturates(calls, name, cxx):
    for rng in seeded_rngs(10, name, cxx):
        ub, count, factors = (
            Ub.random_numbers(rng, DTYPES[cxx]),
            between(rng, 0, 2000),
            rng.standard_normal(2, "f4") * 5,
        )
        ub.put(C, factors)
        with calls.must_match((name, cxx), ub, dst=DST, a=A, c=C, n=count):
            scale, offset = factors.astype("f2")
            scaled = ub.get(A, DTYPES[cxx], count).astype("f2") * scale + offset
            ub.put(DST, converted(scaled, "half", "int8_t", "RINT"))


@pytest.mark.parametrize(
    "pair", [("float", "half"), ("int8_t", "half"), ("int32_t", "int64_t"), *NIBBLE_PAIRS], ids=" ".join
)
@pytest.mark.slow
def test_bad_arguments_fault(calls, pair):
    calls.assert_survives_bad_arguments(pair)
    calls.assert_survives_bad_arguments(pair, counting=True)


@pytest.mark.slow
def test_the_repeat_form_refuses_a_missing_mode_too(calls):
    calls.assert_faults(("float", "bfloat16_t"), "Cast: .* with CAST_NONE. Use one of: CAST_RINT", **VALID_ARGUMENTS)


# A missing pair, its remedy, and the types on that route.
MISSING_PAIRS = [
    ("int32_t", "int32_t", "Copy the tensor with DataCopy", None),
    ("uint32_t", "float", "ReinterpretCast an unsigned one", None),
    ("int8_t", "int32_t", "Go through half", ["half"]),
    ("float", "int8_t", "round to a whole number while in float", ["float", "half"]),
    ("int32_t", "uint8_t", "Go through float and then half", ["float", "half"]),
    ("int16_t", "int32_t", "Go through float", ["float"]),
    ("int64_t", "int16_t", "Go through float", ["float"]),
    ("half", "bfloat16_t", "Go through float", ["float"]),
    ("bfloat16_t", "half", "Go through float", ["float"]),
]


@pytest.mark.slow
def test_each_missing_pair_has_a_remedy_of_its_own(build):
    for source, target, remedy, _ in MISSING_PAIRS[:6]:
        with pytest.raises(ascendc.BuildError, match=remedy):
            build(f"__global__ void f() {{ Cast(LocalTensor<{target}>(), LocalTensor<{source}>(), {{}}, 8); }}")


@pytest.mark.slow
@pytest.mark.parametrize(("source", "target", "route"), [(a, b, route) for a, b, _, route in MISSING_PAIRS if route])
def test_the_suggested_steps_give_what_the_missing_cast_would(kernels, launch, assert_same, source, target, route):
    values = x = sources(TYPES[source])
    for pair in itertools.pairwise([source, *route, target]):
        mode = MODES.index("RINT" if "RINT" in PAIRS[pair] else "NONE")
        y = torch.zeros(len(x), dtype=TYPES[pair[1]])
        values = launch(kernels["_to_".join(pair)], values, y, mode, TILE, False, blocks=len(x) // TILE)[1]
    assert_same(values, model(x, TYPES[target], "RINT"))
