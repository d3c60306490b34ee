import pytest

import ascendc
from ascendc.compiler.frontend import preprocessor
from ascendc.compiler.toolkit import driver

BUILDS = [ascendc.load, lambda path: driver.run([str(path), "-fsyntax-only"])]
REREADS_ITSELF = f'// {"x" * 10**6}\n#if __INCLUDE_LEVEL__ < 40\n#include "k.asc"\n#include "k.asc"\n#endif'


def doubling(count, seed):
    return "\n".join([f"#define A0 {seed}", *(f"#define A{n + 1} A{n} A{n}" for n in range(count)), ""])


@pytest.mark.parametrize("build", BUILDS)
def test_headers_that_include_each_other_are_refused(write, build):
    texts = {"common.h": '#include "a.h"\n#include "b.h"', "a.h": '#include "common.h"', "b.h": '#include "common.h"'}
    for name, text in texts.items():
        write(name, text)
    with pytest.raises(ascendc.BuildError, match=r"\.h:1: .* include each other .* `#pragma once`"):
        build(source := write("k.asc", '#include "common.h"'))
    for name, text in texts.items():
        write(name, f"#pragma once\n{text}")
    assert driver.run([str(source), "-MM", "-o", str(source.with_suffix(".d"))]) == 0


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (doubling(14, "x" * 1000) + "A14", "at most 8 MiB"),
        (doubling(40, "x" * 1000) + "A40", "at most 64 MiB"),
    ],
    ids=["large", "endless"],
)
def test_a_macro_that_expands_hugely_is_refused(write, build, text, limit):
    with pytest.raises(ascendc.BuildError, match=f"{limit}.* Write a loop"):
        build(write("k.asc", text))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "value", "text", "message"),
    [
        ("MAX_MEMORY_BYTES", 128 << 20, "#define D(x) x x\n" + "D(" * 40 + "1" + ")" * 40, "of memory"),
        ("MAX_CPU_SECONDS", 1, REREADS_ITSELF, "at most 1 s"),
    ],
    ids=["memory", "time"],
)
def test_work_that_gives_no_text_is_limited_too(write, monkeypatch, limit, value, text, message):
    monkeypatch.setattr(preprocessor, limit, value)
    with pytest.raises(ascendc.BuildError, match=f"expands too much.*{message}"):
        ascendc.load(write("k.asc", text))
