import numpy as np
import pytest

from language.harness.memory import Ub
from language.harness.sampling import seeded_rngs
from language.harness.statements import Statements


def digits(word):
    """The lowest first."""
    return f"{word:064b}"[::-1]


MODELS = {
    "ScalarGetSFFValue<1>(word)": lambda word, bit: digits(word).find("1"),
    "ScalarGetSFFValue<0>(word)": lambda word, bit: digits(word).find("0"),
    "sff1(word)": lambda word, bit: digits(word).find("1"),
    "sff0(word)": lambda word, bit: digits(word).find("0"),
    "ScalarGetCountOfValue<1>(word)": lambda word, bit: digits(word).count("1"),
    "ScalarGetCountOfValue<0>(word)": lambda word, bit: digits(word).count("0"),
    "ScalarCountLeadingZero(word)": lambda word, bit: 64 - word.bit_length(),
    "sbitset1(word, bit)": lambda word, bit: word | 1 << bit,
    "sbitset0(word, bit)": lambda word, bit: word & ~(1 << bit),
}
LOOP = "for (int i = 0; i < p.n; ++i) {{ const T word = a.GetValue(i), bit = b.GetValue(i); dst.SetValue(i, {}); }}"


@pytest.fixture(scope="module")
def calls(build):
    return Statements(build, {(call, "uint64_t"): LOOP.format(call) for call in MODELS})


@pytest.mark.parametrize("call", MODELS)
def test_on_runs_of_bits_and_on_noise(calls, call):
    [rng] = seeded_rngs(1)
    runs = np.array([2**high - 2**low for high in range(65) for low in range(high + 1)], "u8")
    words = np.concatenate([runs, ~runs, Ub.random_bytes(rng).bytes.view("u8")])
    bits = rng.integers(64, size=len(words), dtype="u8")
    expected = [MODELS[call](*pair) % 2**64 for pair in zip(words.tolist(), bits.tolist(), strict=True)]
    assert calls.apply((call, "uint64_t"), words, bits).tolist() == expected
