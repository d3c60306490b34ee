import contextlib
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ascendc import BuildError
from ascendc.compiler.frontend import (
    conditionals,
    configs,
    constants,
    device_code,
    dialect,
    dtype_macros,
    template_calls,
)
from ascendc.compiler.frontend.launches import rewrite_launches
from ascendc.compiler.frontend.outline import outline
from ascendc.compiler.frontend.tokens import Tokens

pytestmark = pytest.mark.slow

GLOBAL = " ".join(dialect.GLOBAL)
PIECES = [
    *"()[]{}<>,;:=*#'\"\\\n",
    *("<<<", ">>>", "::", "k", "T", "1", "算", "void", "struct", "typedef", "using", "namespace", "template", "enum"),
    *("public", "operator", "return", "alignas", "__attribute__", 'extern "C"', "[aicore]", 'R"(', ')"', GLOBAL),
    *("k<<<1>>>(x)", f"{GLOBAL} void k(", "struct S {", "typedef struct {", "\n#pragma ascendc instantiate "),
]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=HealthCheck)


def texts(pieces):
    def nest(inner):
        return st.tuples(st.sampled_from(["{}", "({})", "{{{}}}", "[{}]"]), st.lists(inner).map(" ".join)).map(
            lambda pair: pair[0].format(pair[1])
        )

    return st.lists(st.recursive(st.sampled_from(pieces), nest, max_leaves=8), max_size=12).map(" ".join)


def tokens_of(text):
    return Tokens(f'# 1 "kernel.asc"\n{text}')


def read(text):
    tokens = constants.supply(dialect.translate(tokens_of(text)))
    outline(tokens)
    dtype_macros.needed(tokens, [])
    return rewrite_launches(tokens)


@seeded
@given(texts(PIECES))
def test_any_text_is_refused_or_keeps_its_lines(text):
    with contextlib.suppress(BuildError):
        assert read(text).count("\n") == text.count("\n") + 1


@seeded
@given(texts([piece for piece in PIECES if "<" not in piece] + ["a < b", "a << b"]))
def test_text_without_launches_is_unchanged(text):
    tokens = tokens_of(text)
    assert rewrite_launches(tokens) == tokens.text


@seeded
@given(texts([*PIECES, "?", "k ? k : k", "k<k>(k)", "template <const T& k> void k(", "static", "k(k)"]))
def test_rewriting_expressions_keeps_the_lines(text):
    with contextlib.suppress(BuildError):
        tokens = tokens_of(f"struct OtherArm {{}}; half {text}")
        rewritten = conditionals.allow_half(template_calls.declare(configs.pass_by_address(tokens)), ())
        assert rewritten.text.count("\n") == tokens.text.count("\n")


def lines_run(text, read=read):
    count, previous = 0, sys.gettrace()

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        with contextlib.suppress(BuildError):
            read(text)
    finally:
        sys.settrace(previous)
    return count


@pytest.mark.parametrize(
    ("start", "opening", "closing", "end"),
    [
        ("", "(", "", ""),
        ("", "[ [", "", ""),
        ("", "alignas(", "", ";"),
        ("", "namespace a {", "}", ""),
        ("", "struct a {", "};", ""),
        ("struct S { int ", "a <", "", "; };"),
        ("S() : ", "a{1},", "", "b{1} {}"),
        ("", "k<<<", "", "1>>>(x)"),
        ("", "k<<<(", ")>>>(x)", ""),
        ("", "enum ", "", ""),
        ("", "enum {", "}", ""),
        ("", GLOBAL, "", ""),
    ],
)
def test_work_grows_no_faster_than_the_text(start, opening, closing, end):
    small, large = (lines_run(start + opening * count + closing * count + end) for count in (400, 800))
    assert large < 3 * small


@pytest.mark.parametrize("declaration", ["enum E {{ {} }};", "const int {};"])
def test_finding_the_device_code_grows_no_faster_than_a_declaration(declaration):
    def work(count):
        text = declaration.format(",\n".join(f"c{n} = {n}" for n in range(count))) + f"{GLOBAL} void k() {{ c1; }}"
        return lines_run(text, lambda text: device_code.extract(tokens_of(text)))

    assert work(400) < 2.5 * work(200)
