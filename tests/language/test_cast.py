import numpy as np
import pytest
import torch

import ascendc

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
SOURCE = """
constexpr RoundMode kModes[] = {RoundMode::CAST_NONE, RoundMode::CAST_RINT, RoundMode::CAST_FLOOR, RoundMode::CAST_CEIL,
                                RoundMode::CAST_ROUND, RoundMode::CAST_TRUNC, RoundMode::CAST_ODD};
#define PAIR(From, To, from_bytes, to_bytes) \\
  __global__ __aicore__ void From##_to_##To(GM_ADDR x, GM_ADDR y, int mode, uint32_t n, bool in_place) { \\
    TPipe pipe; \\
    Stage<From> src(x + GetBlockIdx() * from_bytes, from_bytes); \\
    Stage<To> dst(y + GetBlockIdx() * to_bytes, to_bytes); \\
    Cast<To, From>(in_place ? (*src).ReinterpretCast<To>() : *dst, *src, kModes[mode], n); \\
  }
PAIR(half, int4b_t, 8192, 2048)
PAIR(int4b_t, half, 2048, 8192)
"""


@pytest.fixture(scope="module")
def kernels(build):
    pairs = (f"PAIR({a}, {b}, {TILE * TYPES[a].itemsize}, {TILE * TYPES[b].itemsize})\n" for a, b in PAIRS)
    return build(SOURCE + "".join(pairs))


def sources(dtype):
    """Every value of a short type. For a long one: ties, their neighbours, and values of every size."""
    patterns = torch.arange(1 << 16)
    if dtype.itemsize <= 2:
        return patterns.to(torch.int16 if dtype.itemsize == 2 else torch.int8).view(dtype)
    if dtype == torch.float32:
        ties = torch.cat([patterns << 16, (patterns << 16) + 0x8000, (patterns << 12) + 0x38000000])
        return torch.cat([ties - 1, ties, ties + 1]).to(torch.int32).view(dtype)
    bits = 8 * dtype.itemsize
    spread = torch.randint(-(1 << bits - 1), (1 << bits - 1) - 1, (1 << 16,)) >> patterns % bits
    ties = torch.randint(-(1 << 25), 1 << 25, (1 << 16,)) << patterns % (bits - 25)
    spread[:2] = torch.tensor([torch.iinfo(dtype).min, torch.iinfo(dtype).max])
    return torch.cat([spread, ties - 1, ties, ties + 1]).to(dtype)


def to_whole(x, mode):
    down = np.trunc(x)
    away = down + np.sign(x)
    return np.copysign(
        {
            "FLOOR": np.floor(x),
            "CEIL": np.ceil(x),
            "TRUNC": down,
            "ROUND": np.where(np.abs(x - down) >= 0.5, away, down),
            "ODD": np.where((x != down) & (down % 2 == 0), away, down),
        }.get(mode, np.rint(x)),
        x,
    )


@np.errstate(all="ignore")
def model(source, dtype, mode):
    # A long double holds every int64 exactly.
    x = (source.double() if source.is_floating_point() else source).numpy().astype(np.longdouble)
    if not dtype.is_floating_point:
        info = torch.iinfo(dtype)
        whole = np.clip(np.nan_to_num(to_whole(x, mode)), np.longdouble(info.min), np.longdouble(info.max))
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
            with pytest.raises(ascendc.KernelError, match=rf"kernel.asc:\d+: Cast: .* with CAST_{mode}. {remedy}"):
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
