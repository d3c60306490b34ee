"""docs/fidelity.md says what the headers do."""

import re

import pytest

import ascendc
from ascendc.compiler.build import diagnostics, toolchain
from support import REPOSITORY, run_command

SCOPES = ("AscendC", "global", "LocalTensor", "GlobalTensor", "TPipe", "TBuf", "TQueBind")
UNVERIFIED, UNSUPPORTED = "unverified", "unsupported"


@pytest.fixture(scope="module")
def headers():
    includes = [f"-I{folder}" for folder in toolchain.LANGUAGE_INCLUDES]
    text = run_command(
        *toolchain.compiler(), "-E", "-xc++", *includes, toolchain.LANGUAGE_HEADER.parent / "lib/matmul_intf.h"
    )
    regions = re.split(r'^# \d+ "(.*)".*$', text, flags=re.M)
    return "".join(body for file, body in zip(regions[1::2], regions[2::2], strict=True) if "csrc/language" in file)


def declared_calls(text):
    """The functions that a kernel can name: those declared directly in a public namespace or class."""
    calls, scopes, head = set(), ["global"], []
    for word in re.findall(r'"(?:[^"\\]|\\.)*"|[\w:]+|\S', text):
        if word == "(" and scopes[-1] in SCOPES and not {"(", "=", "operator"} & set(head[-3:]) and head:
            is_public = head[-1][0].isupper() or scopes[-1] == "global"
            if is_public and re.fullmatch(r"[A-Za-z]\w+", head[-1]) and head[-1] not in (*SCOPES, "static_assert"):
                calls.add(head[-1])
        if word in "({":
            named = re.search(r"\b(?:namespace|class) ([\w:]+)$", " ".join(head)) if word == "{" else None
            scopes.append(named[1].split("::")[-1] if named else None)
        elif word in ")}":
            scopes.pop()
        head = [] if word in ";{}" else [*head, word]
    return calls


@pytest.fixture(scope="module")
def rows():
    table = re.findall(r"^\| `(\w+)` \| (\w+) \|(.*?)\|(.*)\|$", (REPOSITORY / "docs/fidelity.md").read_text(), re.M)
    assert len({name for name, *_ in table}) == len(table), "a call has two rows"
    return {name: (status, re.findall(r"`(\w+)`", types), note.strip()) for name, status, types, note in table}


def test_every_call_has_its_row(headers, rows):
    refused = set(diagnostics.REASONS)
    assert not declared_calls(headers) - rows.keys(), "Add a row for each of these calls to docs/fidelity.md."
    assert {name for name, (status, _, _) in rows.items() if status == UNSUPPORTED} == refused
    assert {name for name, (status, _, _) in rows.items() if status != UNSUPPORTED} == declared_calls(headers) - refused


def test_a_row_says_what_is_unverified(rows):
    assert {status for status, _, _ in rows.values()} == {"supported", UNVERIFIED, UNSUPPORTED}
    assert [name for name, (status, _, note) in rows.items() if status != "supported" and not note] == []


def test_a_row_lists_the_types_that_compile(headers, rows):
    required = re.findall(r'kIsOneOf<T, ([^>]*)>,\s*"On an A2, " "(\w+)"', headers)
    assert len(required) > 100
    for name in {name for _, name in required} & rows.keys():
        of_any_form = {cxx for types, call in required if call == name for cxx in re.findall(r"\w+", types)}
        assert set(rows[name][1]) == of_any_form, name


def test_an_unsupported_name_is_a_worded_error(build):
    with pytest.raises(ascendc.BuildError) as caught:
        build("".join(f"void use_{name}() {{ AscendC::{name}(); }}\n" for name in diagnostics.REASONS))
    for name, reason in diagnostics.REASONS.items():
        assert f"{name} {reason}." in str(caught.value)


def test_the_wording_survives_each_way_of_naming(build):
    with pytest.raises(ascendc.BuildError) as caught:
        build("TBufPool<TPosition::VECIN> p;\nvoid f(LocalTensor<float> t) { t.SetShapeInfo({}); RmsNorm<half>(t); }")
    for name in ("TBufPool", "SetShapeInfo", "RmsNorm"):
        caught.match(f"{name} is not supported")
