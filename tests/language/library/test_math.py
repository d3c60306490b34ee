import itertools

import numpy as np
import pytest
import torch

from language.harness.dtypes import BITS, DTYPES, FLOATS
from language.harness.memory import DST, A, B, C, Ub
from language.harness.sampling import between, edge_values, pick, seeded_rngs
from language.harness.statements import Statements
from support import NATIVE_ULPS

BETA = 1.5


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def from_torch(function):
    return lambda x: function(torch.from_numpy(x)).numpy()


# The model, and the most that a float result may be off, in units of the last place. Sin, Cos, Tan and Log are in
# test_element_functions.py.
UNARY_ROUTINES = {
    "Asin": (np.arcsin, 0.51),
    "Acos": (np.arccos, 0.51),
    "Atan": (np.arctan, 0.51),
    "Sinh": (np.sinh, 0.51),
    "Cosh": (np.cosh, 0.51),
    "Tanh": (np.tanh, 1.4),
    "Asinh": (np.arcsinh, 0.51),
    "Acosh": (np.arccosh, 0.51),
    "Atanh": (np.arctanh, 0.51),
    "Log2": (np.log2, 0.51),
    "Log10": (np.log10, 0.51),
    "Erf": (from_torch(torch.special.erf), 1.4),
    "Erfc": (from_torch(torch.special.erfc), 4.5),
    "Sign": (lambda x: (x > 0).astype(float) - (x < 0), 0),
    "Floor": (np.floor, 0),
    "Ceil": (np.ceil, 0),
    "Trunc": (np.trunc, 0),
    "Round": (np.rint, 0),
    "Frac": (lambda x: x - np.trunc(x), 0),
    "Sigmoid": (sigmoid, 2.3),
}
# Each activation is x * sigmoid(gate(x)). Below zero, the exponential magnifies the gate's rounding error. The number
# is how many more units in the last place are allowed for each 1 by which the gate is negative.
GATED = {
    "Silu": (lambda x: x, 0.5),
    "Swish": (lambda x: BETA * x, 1),
    "Gelu": (lambda x: 2 * np.sqrt(2 / np.pi) * (x + 0.044715 * x**3), 3),
    "FasterGelu": (lambda x: 1.702 * x, 1.2),
}
BINARY_ROUTINES = {
    "Fmod": (np.fmod, 0),
    "Hypot": (np.hypot, 0.51),
    "Power": (np.power, 0.51),
    "ReGlu": (lambda a, b: a * np.where(b <= 0, 0, b), 0.5),
}
SCALAR = "AT(T, c).GetValue(0)"
# Other ways to call a routine, on floats that are small whole numbers. The scalar is `c`.
OVERLOADS = {
    "Frac(dst, a, p.n)": lambda a, b, c: a - a,
    "Sign<T, true>(dst, a, scratch, p.n)": lambda a, b, c: np.sign(a),
    "a.SetSize(p.n); Sign(dst, a)": lambda a, b, c: np.sign(a),
    "a.SetSize(p.n); Sign(dst, a, scratch)": lambda a, b, c: np.sign(a),
    "a.SetSize(p.n); Fmod(dst, a, b, scratch)": lambda a, b, c: np.fmod(a, b),
    f"Power(dst, a, {SCALAR}, p.n)": lambda a, b, c: a**c,
    f"a.SetSize(p.n); Power(dst, a, {SCALAR})": lambda a, b, c: a**c,
    f"Power(dst, {SCALAR}, a, scratch, p.n)": lambda a, b, c: c**a,
    f"ClampMin(dst, a, {SCALAR}, p.n)": lambda a, b, c: np.maximum(a, c),
    f"ClampMax(dst, a, scratch, {SCALAR}, p.n)": lambda a, b, c: np.minimum(a, c),
}


@pytest.fixture(scope="module")
def calls(build):
    texts = {name: f"{name}(dst, a, p.n)" for name in [*UNARY_ROUTINES, *GATED]}
    texts |= {name: f"{name}(dst, a, b, p.n)" for name in [*BINARY_ROUTINES, "GeGLU"]}
    texts |= {"Swish": f"Swish(dst, a, p.n, {BETA})", "SwiGLU": f"SwiGLU<T, false>(dst, a, b, {BETA}f, p.n)"}
    statements = {(name, cxx): text for name, text in texts.items() for cxx in FLOATS}
    statements |= {(text, "float"): text for text in OVERLOADS}
    statements |= {("Xor", cxx): "Xor(dst, a, b, p.n)" for cxx in BITS}
    statements |= {("Power", "int32_t"): texts["Power"], ("ReGlu", "bfloat16_t"): texts["ReGlu"]}
    return Statements(build, statements)


def samples(cxx, rng):
    """Every half. Of floats: some of every size, and many where functions change most."""
    if cxx == "half":
        return np.arange(1 << 16, dtype="u2").view("f2")
    count = 1 << 17
    anywhere = np.frombuffer(rng.bytes(4 * count), "f4")
    spread = [rng.uniform(-limit, limit, count) for limit in (1, 4, 12, 110)]
    near_one = rng.choice([-1, 1], 4096) * (1 + np.arange(-2048, 2048) * 2.0**-24)
    ties = np.arange(-2048, 2048) / 2
    return np.concatenate(
        [edge_values(DTYPES[cxx]), anywhere, *spread, near_one, ties, [0.49999997, 8388607.5]], dtype="f4"
    )


def pairs(cxx, rng):
    """Every pair of edge values, samples against samples, and samples against whole numbers."""
    x = samples(cxx, rng)
    special = np.concatenate([edge_values(x.dtype), [0.5, -0.5, 2, -2, 3, -3]], dtype=x.dtype)
    left, right = np.array(list(itertools.product(special, repeat=2))).T
    wholes = rng.integers(-9, 10, len(x)).astype(x.dtype)
    return np.concatenate([left, x, x]), np.concatenate([right, rng.permutation(x), wholes])


@np.errstate(all="ignore")
def assert_within(actual, model, arguments, limit):
    exact = model(*(argument.astype(float) * 1 for argument in arguments))  # The product makes every NaN a quiet one.
    nearest, info = exact.astype(actual.dtype), np.finfo(actual.dtype)
    is_special = ~np.isfinite(nearest) | (exact == 0)
    same = (actual == nearest) & (np.signbit(actual) == np.signbit(nearest)) | np.isnan(actual) & np.isnan(nearest)
    unit = np.maximum(np.ldexp(float(info.eps) / 2, np.frexp(exact)[1]), float(info.smallest_subnormal))
    ulps = np.where(is_special, np.where(same, 0, np.inf), np.nan_to_num(np.abs(actual - exact) / unit, nan=np.inf))
    worst = (ulps - limit).argmax()
    assert (ulps <= limit).all(), (
        f"of {[argument[worst] for argument in arguments]}: {actual[worst]}, not {exact[worst]}"
    )


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("name", [*UNARY_ROUTINES, *BINARY_ROUTINES])
def test_accuracy_and_special_values(calls, name, cxx):
    (model, limit), [rng] = (UNARY_ROUTINES | BINARY_ROUTINES)[name], seeded_rngs(1)
    arguments = pairs(cxx, rng) if name in BINARY_ROUTINES else [samples(cxx, rng)]
    native = NATIVE_ULPS if name in ("Tanh", "Erf", "Erfc", "Sigmoid") else 0
    limit = limit + native if cxx == "float" else min(limit, 0.501) + native / 2**13
    assert_within(calls.apply((name, cxx), *arguments), model, arguments, limit)


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize("name", GATED)
@np.errstate(all="ignore")
def test_accuracy_of_activations(calls, name, cxx):
    (gate, growth), x = GATED[name], samples(cxx, *seeded_rngs(1))
    limit = 3 + growth * np.nan_to_num(-gate(x.astype(float))).clip(0, 110) if cxx == "float" else 0.501
    limit += NATIVE_ULPS / (1 if cxx == "float" else 2**13)
    assert_within(calls.apply((name, cxx), x), lambda x: x * sigmoid(gate(x)), [x], limit)


@pytest.mark.parametrize("cxx", FLOATS)
@pytest.mark.parametrize(("name", "activation"), [("GeGLU", "Gelu"), ("SwiGLU", "Swish")])
@np.errstate(all="ignore")
def test_a_gated_unit_multiplies_by_the_activation_of_its_second_source(calls, assert_same, name, activation, cxx):
    a, b = pairs(cxx, *seeded_rngs(1))
    expected = (a * calls.apply((activation, "float"), b.astype("f4"))).astype(a.dtype)
    assert_same(torch.from_numpy(calls.apply((name, cxx), a, b)), torch.from_numpy(expected))


@pytest.mark.parametrize("text", OVERLOADS)
def test_each_overload_computes_the_first_elements_only(calls, text):
    for rng in seeded_rngs(8, text):
        ub, count, dst = Ub(rng.choice(np.array([1, 2, 3, 4, 5], "f4"), 8192)), between(rng, 0, 300), pick(rng, DST, A)
        ub.put(A, rng.choice(np.array([-2, 1, 2, 4], "f4"), count))
        with calls.must_match((text, "float"), ub, dst=dst, a=A, b=B, c=C, n=count):
            operands = ub.get(A, "f4", count), ub.get(B, "f4", count), ub.read(C, "f4")
            ub.put(dst, OVERLOADS[text](*(operand.astype(float) for operand in operands)).astype("f4"))


@pytest.mark.parametrize("cxx", BITS)
def test_xor(calls, cxx):
    a, b = Ub.random_bytes(*seeded_rngs(1)).bytes.view(DTYPES[cxx]).reshape(2, -1)
    assert np.array_equal(calls.apply(("Xor", cxx), a, b), a ^ b)


def test_an_integer_power_wraps_and_a_negative_one_gives_the_whole_part(calls):
    cases = list(itertools.product([*range(-5, 6), 46341, -(2**31), 2**31 - 1], [*range(-3, 35), 2**31 - 1]))
    expected = [pow(x, y, 2**32) if y >= 0 else int(x**y) % 2**32 if x else 0 for x, y in cases]
    assert calls.apply(("Power", "int32_t"), *np.array(cases, "i4").T).view("u4").tolist() == expected


def test_reglu_takes_bfloat16(calls):
    a, b = torch.randn(2, 4096).bfloat16()
    actual = calls.apply(("ReGlu", "bfloat16_t"), a.view(torch.int16).numpy(), b.view(torch.int16).numpy())
    assert torch.equal(torch.from_numpy(actual).view(torch.bfloat16), a * b.relu())


@pytest.mark.parametrize("name", ["Tanh", "Swish", "Power", "SwiGLU"])
def test_bad_arguments_fault(calls, name):
    calls.assert_survives_bad_arguments((name, "half"))
