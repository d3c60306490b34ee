"""Mutant schemata: a copy of ops/ that holds every mutant at once, each behind a switch that is read at run time.

The sources are formatted, so patterns and bracket counting are enough to find the sites.
"""

import collections
import contextlib
import ctypes
import dataclasses
import functools
import os
import re
import shutil
from unittest import mock

import ascendc
from ascendc.compiler.build.toolchain import CHECKED_DEFINES
from ascendc.library._folders import load_op_folder, op_folders

SYNCHRONISATION = {"SetFlag", "WaitFlag", "PipeBarrier", "AllocTensor", "EnQue", "DeQue", "FreeTensor"}
# The calls that a Matmul object needs besides its operands and its product.
MATMUL_CALLS = {"SetSysWorkspace", "SetOrgShape", "SetTail", "End"}
EVENT_LOOKUP = {"GetTPipePtr", "FetchEventID"}
MOST_MUTANTS = 2048
# Far more than any sound run of the test takes.
MOST_LOOP_PASSES = 1_000_000

CALL = re.compile(r"\b([A-Z]\w*)(?:<[\w:, ]*>)?\(")
FUNCTION = re.compile(r"__aicore__ [^(]*?(void )?(\w+)\(")
# Macros whose arguments must stay as they are written.
NO_NUMBERS = ("KERNEL_TASK_TYPE_DEFAULT", "REGIST_MATMUL_OBJ")
LAST_TEMPLATE_ARGUMENT = re.compile(r", \w+>")
OPERAND = r"[\w.]+(?: [-+*] [\w.]+)*"
BOUND = re.compile(rf"{OPERAND} [<>]=? {OPERAND}")

SWITCHES = f"""
#pragma once
#include "kernel_operator.h"

namespace mutation {{

extern "C" const char* Environment(const char*) __asm__("getenv");
extern "C" long long Number(const char*) __asm__("atoll");

struct Switches {{
  int64_t mutant, passes_left;
  bool is_reached[{MOST_MUTANTS}];
}};

inline Switches& switches = *reinterpret_cast<Switches*>(Number(Environment("MUTATION_SWITCHES")));

inline bool Is(int64_t mutant) {{
  switches.is_reached[mutant] = true;
  return switches.mutant == mutant;
}}

inline void CountPass() {{
  if (--switches.passes_left < 0) throw 0;
}}

template <class Tensor>
Tensor Unbound(Tensor*) {{ return {{}}; }}

template <class A, class B>
auto Min(int64_t keeps_a, int64_t keeps_b, A a, B b) {{
  using Result = decltype(min(a, b));
  return Is(keeps_a) ? Result(a) : Is(keeps_b) ? Result(b) : min(a, b);
}}

// An integer is a site only where the change gives another value. Anything else is passed on, and is no site.
template <class Value>
decltype(auto) Changed(int64_t one_less, int64_t doubled, Value&& value) {{
  using Plain = std::decay_t<Value>;
  if constexpr (std::is_integral_v<Plain> && !std::is_same_v<Plain, bool>) {{
    return Plain(Is(one_less) ? value - 1 : value != 0 && Is(doubled) ? 2 * value : value);
  }} else {{
    return static_cast<Value&&>(value);
  }}
}}

template <class Bursts>
Bursts RoundedUp(int64_t mutant, Bursts bursts) {{
  if (Is(mutant)) bursts.blockLen = (bursts.blockLen + 31) / 32 * 32;
  return bursts;
}}

}}
"""


class Switches(ctypes.Structure):
    _fields_ = (
        ("mutant", ctypes.c_int64),
        ("passes_left", ctypes.c_int64),
        ("is_reached", ctypes.c_bool * MOST_MUTANTS),
    )


def squeezed(text):
    return " ".join(text.split())


class Source:
    """One source file, and the edits that insert its mutants. The edits keep every line number."""

    def __init__(self, path, root):
        self.path, self.name = path, path.relative_to(root).as_posix().removesuffix("/kernel.asc")
        self.text = re.sub(r"//.*", "", path.read_text())
        self.edits = []

    def closing(self, opening):
        depth = 0
        for at in range(opening, len(self.text)):
            depth += (self.text[at] in "([{") - (self.text[at] in ")]}")
            if depth == 0:
                return at
        raise ValueError(f"{self.path} has an unclosed bracket.")

    def parts(self, opening, separator, end=None):
        """The spans into which `separator` cuts the inside of a bracket, or the text from `opening` to `end`."""
        end, start, at = end or self.closing(opening), opening + 1, opening + 1
        while at < end:
            if self.text[at] == separator and not LAST_TEMPLATE_ARGUMENT.match(self.text, at):
                yield start, at
                start = at + 1
            at = self.closing(at) + 1 if self.text[at] in "([{" else at + 1
        yield start, end

    @functools.cached_property
    def functions(self):
        """For each function: its name, whether it is void, and its span from the parameters' end to the body's end."""
        found = []
        for head in FUNCTION.finditer(self.text):
            start = self.closing(head.end() - 1)
            found.append((head[2], bool(head[1]), start, self.closing(self.text.index(" {", start) + 1)))
        return found

    def function_at(self, at):
        return next((name for name, _, start, end in self.functions if start < at < end), None)

    def wrap(self, start, end, before, after):
        self.edits += [(start, 0, before), (end, 0, after)]

    def write(self):
        text = self.text
        for at, length, new in sorted(self.edits, key=lambda edit: edit[:2])[::-1]:
            text = text[:at] + new + text[at + length :]
        # With no list of instantiations, only those that are launched get built.
        text = re.sub(r"#pragma ascendc instantiate.*", "", text)
        self.path.write_text(f'#include "switches.h"\n#line 1\n{text}')


def synchronising_names(sources):
    """The calls that synchronise: the language's, and each void function that calls only those, such as Fence."""
    names = SYNCHRONISATION | MATMUL_CALLS
    procedures = [
        (name, set(CALL.findall(source.text, start, end)) - EVENT_LOOKUP)
        for source in sources
        for name, is_void, start, end in source.functions
        if is_void
    ]
    while wrappers := {name for name, calls in procedures if calls and calls <= names} - names:
        names |= wrappers
    return names


def remove_calls(source, names, new_mutant):
    for call in CALL.finditer(source.text):
        if call[1] not in names or source.function_at(call.start()) is None:
            continue
        declared, target = re.search(
            r"(?:(?<=> )(\w+) = )?((?:\w+ = )?(?:\w+(?:\.|->))*(?:template )?)\Z", source.text[: call.start()]
        ).groups()
        start, end = call.start() - len(target), source.closing(call.end() - 1) + 1
        switch = f"mutation::Is({new_mutant(start, f'no {source.text[start:end]}')})"
        if declared:
            source.wrap(start, end, f"{switch} ? mutation::Unbound(&{declared}) : ", "")
        else:
            source.wrap(start, end, f"{switch} ? void() : void(", ")")


def remove_minima(source, new_mutant):
    """Either operand may be the one that guards a tail, so each is dropped in turn."""
    for call in re.finditer(r"\bmin\(", source.text):
        operands = [source.text[start:end].strip() for start, end in source.parts(call.end() - 1, ",")]
        first, second = (new_mutant(call.start(), f"{kept} for min({', '.join(operands)})") for kept in operands)
        source.edits.append((call.start(), len(call[0]), f"mutation::Min({first}, {second}, "))


def remove_conditions(source, new_mutant):
    def force(term, value):
        number = new_mutant(term.start(), f"{value} for {term[0]}")
        source.wrap(*term.span(), f"(mutation::Is({number}) ? {value} : ", ")")

    # Bounds that skip a pass of a loop.
    for guard in re.finditer(r"\bif \((.*)\) (?:continue|break);", source.text):
        for term in BOUND.finditer(source.text, *guard.span(1)):
            force(term, "false")
    # Bounds that end a loop before another does.
    for loop in re.finditer(r"\bfor \([^;]*;([^;]*&&[^;]*);", source.text):
        if len(terms := list(BOUND.finditer(source.text, *loop.span(1)))) > 1:
            for term in terms:
                force(term, "true")
    # Conditions that keep a tile of another size off a short cut.
    for term in re.finditer(rf"\w+\.(?:width|rows) (?:==|<=|>=) {OPERAND}", source.text):
        if source.text.endswith("&& ", 0, term.start()) or source.text.startswith(" &&", term.end()):
            force(term, "true")


def remove_exact_lengths(source, new_mutant):
    for call in re.finditer(r"\bDataCopyPad\(", source.text):
        target, _, bursts, *_ = source.parts(call.end() - 1, ",")
        number = new_mutant(call.start(), f"whole blocks in DataCopyPad to {source.text[slice(*target)]}")
        source.wrap(*bursts, f"mutation::RoundedUp({number},", ")")


def change_numbers(source, new_mutant):
    """Makes each integer one less, and doubles it, if it is an argument, an index, a field or a variable's value."""
    spans = []
    for bracket in re.finditer(r"(\w*|>)[(\[]|(\bTile \w+|(?<=\()|(?<=, )|return )\{", source.text):
        if bracket[1] not in ("", "if", "for", "sizeof", *NO_NUMBERS) or bracket[0] == "[":
            spans += source.parts(bracket.end() - 1, ",")
    for declaration in re.finditer(r"^ *(?:const )?u?int\d+_t(?= \w+ = )", source.text, re.M):
        parts = source.parts(declaration.end(), ",", source.text.index(";", declaration.end()))
        spans += [(source.text.index("=", start) + 1, end) for start, end in parts]
    for start, end in sorted(spans):
        text = source.text[start:end].strip()
        if source.function_at(start) and text and not re.match(r'[{"]', text):
            line = source.text.count("\n", 0, start)
            place = f"in `{source.text.splitlines()[line].strip()}`"
            less, doubled = (new_mutant(start, f"{change} {place}") for change in (f"({text}) - 1", f"({text}) * 2"))
            source.wrap(start, end, f"mutation::Changed({less}, {doubled}, ", ")")


def bound_loops(source):
    for loop in re.finditer(r"\bfor \([^;]*;|\bwhile \(", source.text):
        source.edits.append((loop.end(), 0, "mutation::CountPass(), "))


@dataclasses.dataclass
class Run:
    """What one call of an op did."""

    reached: set = dataclasses.field(default_factory=set)
    is_endless: bool = False


class Schemata:
    """Builds the mutated copy. `ops` holds its ops by folder name, and `mutants` describes each mutant, by number."""

    def __init__(self, original, root, left_out=(), changes_numbers=()):
        """`left_out` names ops. `changes_numbers` has patterns of the files whose integers get mutants too."""
        shutil.copytree(original, root, ignore=shutil.ignore_patterns("__pycache__", "prebuilt", *left_out))
        self.mutants, self._seen, self._switches = [], collections.Counter(), Switches()
        sources = [Source(path, root) for path in sorted([*root.rglob("*.h"), *root.glob("*/*.asc")])]
        names = synchronising_names(sources)
        for source in sources:
            new_mutant = functools.partial(self._new_mutant, source)
            bound_loops(source)
            remove_calls(source, names, new_mutant)
            remove_minima(source, new_mutant)
            remove_conditions(source, new_mutant)
            remove_exact_lengths(source, new_mutant)
            if any(map(source.path.match, changes_numbers)):
                change_numbers(source, new_mutant)
            source.write()
        (root / "switches.h").write_text(SWITCHES)
        self.ops = {folder.name: self._load(folder) for folder in op_folders(root)}

    def _new_mutant(self, source, at, change):
        # Named without a line number, so that the name outlasts edits nearby.
        name = f"{source.name}, {source.function_at(at)}: {squeezed(change)}"
        self._seen[name] += 1
        self.mutants.append(name if self._seen[name] == 1 else f"{name} #{self._seen[name]}")
        assert len(self.mutants) <= MOST_MUTANTS
        return len(self.mutants) - 1

    def _load(self, folder):
        script = folder / "op.py"
        script.write_text(script.read_text().replace('"ascendc_ops::', '"mutants::'))
        # Built as checked from the start, a kernel needs no second build.
        load = functools.partial(ascendc.load, defines=CHECKED_DEFINES, include_dirs=[folder.parent])
        with mock.patch("ascendc.load", load), self.running(None):
            (op,) = load_op_folder(folder)
        return op

    @contextlib.contextmanager
    def running(self, mutant):
        """Switches on the mutant of that name, or none."""
        switches, run = self._switches, Run()
        switches.mutant = -1 if mutant is None else self.mutants.index(mutant)
        switches.passes_left = MOST_LOOP_PASSES
        ctypes.memset(switches.is_reached, 0, MOST_MUTANTS)
        os.environ["MUTATION_SWITCHES"] = str(ctypes.addressof(switches))
        try:
            yield run
        finally:
            del os.environ["MUTATION_SWITCHES"]
            run.reached = {
                name for name, is_reached in zip(self.mutants, switches.is_reached, strict=False) if is_reached
            }
            run.is_endless = switches.passes_left < 0
