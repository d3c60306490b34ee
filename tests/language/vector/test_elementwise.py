import functools
import itertools

import numpy as np
import pytest

from language.harness.addressing import BINARY, UNARY, Lanes, Operand, draw_target, masked
from language.harness.dtypes import BITS, DTYPES, FLOATS, INTEGERS, NUMBERS
from language.harness.memory import BLOCK, DST, REGION, REPEAT, UB_BYTES, A, B, C, Ub
from language.harness.sampling import between, edge_values, pick, random_values, seeded_rngs
from language.harness.statements import Statements


def larger(a, b):
    return np.where((a > b) | np.isnan(a), a, b)


def smaller(a, b):
    return np.where((a < b) | np.isnan(a), a, b)


def relu(x):
    return np.where(x <= 0, 0, x)


ONE, TWO, SCALAR = "a", "a, b", "a, AT(T, c).GetValue(0)"
# Every test below runs for each row. A row has the call's element types, its sources, and a NumPy model. The model gets
# the target's old values (d) and the sources (a, b), as float32 or int64. For a call with one source, it ignores b.
CALLS = {
    "Add": (NUMBERS, TWO, lambda d, a, b: a + b),
    "Sub": (NUMBERS, TWO, lambda d, a, b: a - b),
    "Mul": (NUMBERS, TWO, lambda d, a, b: a * b),
    "Div": (FLOATS, TWO, lambda d, a, b: a / b),
    "Max": (NUMBERS, TWO, lambda d, a, b: larger(a, b)),
    "Min": (NUMBERS, TWO, lambda d, a, b: smaller(a, b)),
    "And": (BITS, TWO, lambda d, a, b: a & b),
    "Or": (BITS, TWO, lambda d, a, b: a | b),
    "AddRelu": ([*FLOATS, "int16_t"], TWO, lambda d, a, b: relu(wrapped(a + b))),
    "SubRelu": ([*FLOATS, "int16_t"], TWO, lambda d, a, b: relu(wrapped(a - b))),
    "MulAddDst": (FLOATS, TWO, lambda d, a, b, product: d + product(a, b)),
    "FusedMulAdd": (FLOATS, TWO, lambda d, a, b, product: product(a, d) + b),
    "FusedMulAddRelu": (FLOATS, TWO, lambda d, a, b, product: relu(product(a, d) + b)),
    "Adds": (NUMBERS, SCALAR, lambda d, a, b: a + b),
    "Muls": (NUMBERS, SCALAR, lambda d, a, b: a * b),
    "Maxs": (NUMBERS, SCALAR, lambda d, a, b: larger(a, b)),
    "Mins": (NUMBERS, SCALAR, lambda d, a, b: smaller(a, b)),
    "LeakyRelu": (FLOATS, SCALAR, lambda d, a, b: np.where(a >= 0, a, a * b)),
    "ShiftLeft": (INTEGERS, SCALAR, lambda d, a, b: a << b),
    "ShiftRight": (INTEGERS, SCALAR, lambda d, a, b: a >> b),
    "Axpy": (FLOATS, SCALAR, lambda d, a, b, product: d + product(a, b)),
    "Not": (BITS, ONE, lambda d, a, b: ~a),
    "Abs": (FLOATS, ONE, lambda d, a, b: np.abs(a)),
    "Sqrt": (FLOATS, ONE, lambda d, a, b: np.sqrt(a)),
    "Rsqrt": (FLOATS, ONE, lambda d, a, b: 1 / np.sqrt(a)),
    "Reciprocal": (FLOATS, ONE, lambda d, a, b: 1 / a),
    "Relu": ([*FLOATS, "int32_t"], ONE, lambda d, a, b: relu(a)),
    # These are not exact. Their count form, whose accuracy test_element_functions.py bounds, is the model.
    "Exp": (FLOATS, ONE, None),
    "Ln": (FLOATS, ONE, None),
}
ACCUMULATING = ["Axpy", "MulAddDst"]
# A call, the type of its target, and that of its sources.
CASES = [(name, cxx, cxx) for name, (types, _, _) in CALLS.items() for cxx in types]
CASES += [(name, "float", "half") for name in ACCUMULATING]


def has_register_form(name, cxx):
    """Whether to test `isSetMask = false`. It doubles a call's build time, so most calls get it in one type only."""
    return name in ("Add", *ACCUMULATING) or cxx == CALLS[name][0][-1]


def wrapped(x):
    return x if x.dtype.kind == "f" else x.astype(np.int16)


@pytest.fixture(scope="module")
def calls(build, request):
    """Builds only the calls whose tests are selected, so that `-k NAME` is quick. Tests with no `name` use Add."""
    tests = [item for item in request.session.items if item.module is request.module and "name" in item.fixturenames]
    selected = {"Add", *(item.callspec.params["name"] for item in tests)}
    statements = {
        ("loose scalars", "half"): "Adds(dst, a, -3.0, 16); Muls(dst, dst, 2, 16); Mins(dst, dst, 2.5f, 16)",
    }
    for name, to, cxx in (case for case in CASES if case[0] in selected):
        sources, types = CALLS[name][1], f"{to}, T" if name in ACCUMULATING else "T"
        strides, sets = BINARY if sources == TWO else UNARY, " SETS" if has_register_form(name, cxx) else ""
        statements["count", name, to, cxx] = f"{name}(AT({to}, dst), {sources}, p.n)"
        statements["repeats", name, to, cxx] = masked(
            f"{name}<{types}{sets}>(AT({to}, dst), {sources}, MASK, p.repeats, {strides})"
        )
    return Statements(build, statements)


def draw_image(rng, name, to, cxx):
    """A random image for this call, with the scalar operand at C."""
    ub = Ub.random_numbers(rng, DTYPES[cxx])
    ub.put(DST, random_values(rng, DTYPES[to], REGION // DTYPES[to].itemsize))
    if name.startswith("Shift"):
        ub.put(C, np.array(between(rng, 0, 33), DTYPES[cxx]))
    return Ub(ub.bytes)


def compute(calls, ub, name, to, cxx, dst, a, b):
    """Applies the model to the elements at these addresses. All reads come before the write."""
    _, sources, model = CALLS[name]
    operands = ub.read(dst, DTYPES[to]), ub.read(a, DTYPES[cxx]), ub.read(C if sources == SCALAR else b, DTYPES[cxx])
    if name in ACCUMULATING or name.startswith("FusedMulAdd"):  # They round the product before they add.
        model = functools.partial(model, product=lambda x, y: (x * y).astype(DTYPES[to]).astype("f4"))
    if model is None:
        ub.write(dst, calls.apply(("count", name, to, cxx), operands[1]))
    else:
        ub.write(
            dst, model(*(operand.astype("f4" if cxx in FLOATS else "i8") for operand in operands)).astype(DTYPES[to])
        )


@pytest.mark.parametrize(("name", "to", "cxx"), [case for case in CASES if CALLS[case[0]][2]])
@pytest.mark.slow(but_one_in=30)
def test_the_count_form_computes_the_first_elements_only(calls, name, to, cxx):
    pairs = np.array(list(itertools.product(edge_values(DTYPES[cxx]), repeat=2)))
    for rng, count in zip(seeded_rngs(8, name, cxx), [0, 1, 37, 128, 257, 613, 613, 2048], strict=True):
        ub, lanes = draw_image(rng, name, to, cxx), np.arange(count)
        ub.put(A, pairs[:, 0])
        ub.put(B, pairs[:, 1])
        dst = pick(rng, DST, A, B) if to == cxx else DST
        with calls.must_match(("count", name, to, cxx), ub, dst=dst, a=A, b=B, c=C, n=count):
            offsets = lanes * DTYPES[cxx].itemsize
            compute(calls, ub, name, to, cxx, dst + lanes * DTYPES[to].itemsize, A + offsets, B + offsets)


@pytest.mark.parametrize(("name", "to", "cxx"), CASES)
@pytest.mark.slow
def test_repeats_run_in_order_and_each_is_read_before_it_is_written(calls, name, to, cxx):
    for rng in seeded_rngs(30, name, to, cxx):
        ub = draw_image(rng, name, to, cxx)
        lanes = Lanes.draw(rng, REPEAT // DTYPES[to].itemsize, has_register_form(name, cxx))
        a, b = Operand.draw(rng, A), Operand.draw(rng, B)
        dst = draw_target(rng, pick(rng, a, b)) if to == cxx else Operand.draw(rng, DST)
        with calls.must_match(("repeats", name, to, cxx), ub, dst=dst, a=a, b=b, c=C, **lanes.arguments):
            for repeat, on in enumerate(lanes.on):
                sources = a.at(repeat, on, DTYPES[cxx]), b.at(repeat, on, DTYPES[cxx])
                compute(calls, ub, name, to, cxx, dst.at(repeat, on, DTYPES[to]), *sources)


@pytest.mark.slow
def test_a_repeat_stride_of_zero_accumulates_255_rows(calls):
    ub, total = Ub(np.arange(256 * 64, dtype="i4")), Operand(0, repeat=0)
    operands = {"dst": total, "a": total, "b": Operand(REPEAT)}
    with calls.must_match(("repeats", "Add", "int32_t", "int32_t"), ub, low=64, repeats=255, **operands):
        ub.put(0, ub.get(0, "i4", 256 * 64).reshape(256, 64).sum(0, dtype="i4"))


@pytest.mark.parametrize(("form", "arguments"), [("count", {"n": 40001}), ("repeats", {"counting": 1, "low": 40001})])
@pytest.mark.slow
def test_a_count_is_not_limited_to_255_repeats(calls, form, arguments):
    ub = Ub(np.arange(UB_BYTES // 4, dtype="i4"))
    with calls.must_match(
        (form, "Add", "int32_t", "int32_t"), ub, **dict.fromkeys(["dst", "a", "b"], Operand(0)), **arguments
    ):
        ub.put(0, 2 * ub.get(0, "i4", 40001))


@pytest.mark.slow
def test_a_scalar_may_be_of_another_type(calls):
    ub = Ub(np.arange(32, dtype="f2"))
    with calls.must_match(("loose scalars", "half"), ub):
        ub.put(0, np.minimum((ub.get(0, "f2", 16) - 3) * 2, 2.5))


@pytest.mark.parametrize("cxx", ["int16_t", "int32_t"])
@pytest.mark.slow
def test_an_operand_may_reach_the_last_block_of_ub_and_no_further(calls, cxx):
    key, dtype = ("repeats", "Add", cxx, cxx), DTYPES[cxx]
    for rng in seeded_rngs(100, cxx):
        lanes, moved = Lanes.draw(rng, REPEAT // dtype.itemsize), pick(rng, "dst", "a", "b")
        operands = {"dst": Operand.draw(rng, DST), "a": Operand.draw(rng, A), "b": Operand.draw(rng, B)}
        reached = [at for repeat, on in enumerate(lanes.on) for at in operands[moved].at(repeat, on, dtype)]
        if not reached:
            continue
        start = operands[moved].start + UB_BYTES - BLOCK - max(reached) // BLOCK * BLOCK
        ub, operands[moved] = Ub.random_bytes(rng, UB_BYTES), operands[moved]._replace(start=start)
        with calls.must_match(key, ub, **operands, **lanes.arguments):
            for repeat, on in enumerate(lanes.on):
                compute(calls, ub, *key[1:], *(operand.at(repeat, on, dtype) for operand in operands.values()))
        operands[moved] = operands[moved]._replace(start=start + BLOCK)
        calls.assert_faults(key, "Add: UB overflow", **operands, **lanes.arguments)


@pytest.mark.parametrize("form", ["count", "repeats"])
@pytest.mark.parametrize("name", ["Add", "FusedMulAdd", "Muls", "Abs", *ACCUMULATING])
@pytest.mark.slow
def test_bad_arguments_fault(calls, form, name):
    calls.assert_survives_bad_arguments((form, name, "half", "half"))
    calls.assert_survives_bad_arguments((form, name, "float", "float"), counting=True)
