"""Prints expressions and checks as the body of a C++ function."""

import collections
import itertools
import math
import os
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence

import torch

from ascendc.compiler.frontend.dtype_macros import CODES
from ascendc.export.interface import Names
from ascendc.export.tracing import expressions as ex
from ascendc.export.tracing.expressions import Expression
from ascendc.export.tracing.paths import Exit, Gap, Refusal
from ascendc.launch.values import CXX_TYPES

MARK = "TODO(export)"
WIDTH = 120
TYPES = {
    "bool": "bool",
    "int": "int64_t",
    "float": "double",
    "text": "std::string",
    "shape": "Sizes",
    "dtype": "ge::DataType",
}

# Operators in one group bind equally. Bitwise ones come first so that they are always in parentheses.
_GROUPS = (("&", "|", "^"), ("?",), ("||",), ("&&",), ("==", "!=", "<", "<=", ">", ">="), ("+", "-"), ("*", "/", "%"))
_BINDING = {op: level for level, group in enumerate(_GROUPS) for op in group}
_ATOM = len(_GROUPS)
_LONG = 48  # An expression that is used twice gets a variable if its text is longer.
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def dtype_name(dtype: torch.dtype) -> str:
    return CODES[CXX_TYPES[dtype]][0]


def literal(value: object) -> str:
    if isinstance(value, str):
        plain = (
            chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in os.fsencode(value)
        )
        return '"' + "".join(plain).replace("\\042", '\\"').replace("\\134", "\\\\") + '"'
    if isinstance(value, torch.dtype):
        return f"ge::{dtype_name(value)}"
    if isinstance(value, float) and not math.isfinite(value):
        return "NAN" if math.isnan(value) else "-INFINITY" if value < 0 else "INFINITY"
    if isinstance(value, list):
        return f"{{{', '.join(map(literal, value))}}}"
    limits = {-(2**63): "INT64_MIN", 2**63 - 1: "INT64_MAX", 2**32 - 1: "UINT32_MAX", 2**31 - 1: "INT32_MAX"}
    return limits[value] if type(value) is int and value in limits else repr(value).lower()


def comment(text: str) -> list[str]:
    """A backslash at the end would make the next line part of the comment."""
    return [re.sub(r"(\\|\?\?/)$", r"\1 .", f"// {line}".rstrip()) for line in text.splitlines()]


def wrapped(line: str) -> str:
    """Breaks a long statement after commas and operators, and a long string between words."""
    indent = " " * (len(line) - len(line.lstrip()))
    if len(line) <= WIDTH or line.lstrip().startswith(("//", "#")):
        return line

    def unbreakable(string: re.Match[str]) -> str:
        pieces = textwrap.wrap(
            string[0][1:-1], WIDTH - 30, drop_whitespace=False, break_long_words=False, break_on_hyphens=False
        )
        return " ".join('"' + piece.replace(" ", "\0") + '"' for piece in pieces or [""])

    text = _STRING.sub(unbreakable, line)
    text = indent + re.sub(r'(?<![,"&|?:=+])[ ]', "\0", text.lstrip())
    lines = textwrap.wrap(
        text, WIDTH, subsequent_indent=f"{indent}    ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(lines).replace("\0", " ")


def block(head: str, lines: Iterable[str], tail: str = "}") -> list[str]:
    return [f"{head} {{", *(f"  {line}" if line and not line.startswith("#") else line for line in lines), tail]


def source(lines: Iterable[str]) -> str:
    return "".join(f"{wrapped(line)}\n" for line in lines)


class Body:
    """Declares each symbol and each named value just before its first use."""

    def __init__(
        self,
        readers: Mapping[Expression, str],
        names: Mapping[Expression, str],
        roots: Iterable[Expression],
        taken: Iterable[str] = (),
    ) -> None:
        """`readers` has the C++ that reads each symbol. `roots` are all the expressions that will be printed."""
        self.lines: list[str] = []
        self.known: dict[Expression, str] = {}  # The variables so far.
        self._readers, self._wanted, self._names = readers, names, Names(taken)
        listed = list(roots)
        self._uses = collections.Counter([*listed, *(each for node in ex.walk(*listed) for each in node.operands)])

    def text(self, expression: Expression, binding: int = 0) -> str:
        """Adds parentheses if the expression binds more loosely than `binding`."""
        if expression not in self.known:
            text = self._readers[expression] if expression.op == "symbol" else self._computed(expression)
            name = expression.value if expression.op == "symbol" else self._wanted.get(expression)
            if name is None and (self._uses[expression] < 2 or len(text) <= _LONG or expression.is_constant):
                return f"({text})" if _BINDING.get(expression.op, _ATOM) < binding else text
            self.known[expression] = self._names.new(
                name or {"bool": "condition", "shape": "sizes"}.get(expression.kind, "value")
            )
            self.lines.append(f"const {TYPES[expression.kind]} {self.known[expression]} = {text};")
        return self.known[expression]

    def assign(self, name: str, expression: Expression) -> None:
        """Sets a variable that exists, with no other in between."""
        is_plain = expression in self.known or expression.op == "symbol"
        text = self.text(expression) if is_plain else self._computed(expression)
        self.lines.append(f"{name} = {text};")
        self.known.setdefault(expression, name)

    def _computed(self, expression: Expression) -> str:
        op, operands = expression.op, expression.operands
        if expression.is_constant:
            return literal(expression.value)
        if op == "?":
            tighter = _BINDING["?"] + 1
            condition, first, second = (
                self.text(*pair) for pair in zip(operands, (tighter, tighter, tighter - 1), strict=True)
            )
            return f"{condition} ? {first} : {second}"
        if op in _BINDING:
            level = _ATOM if op in "&|^" else _BINDING[op]
            # Compilers warn about && inside || and about chained comparisons, unless they are in parentheses.
            inner = (
                [level + (each.op != op) for each in operands]
                if op in ("||", "&&")
                else [level + (expression.kind == "bool"), level + 1]
            )
            inner = [
                min(_ATOM, each + (op == "||" and operand.op == "&&"))
                for each, operand in zip(inner, operands, strict=True)
            ]
            left, right = map(self.text, operands, inner)
            # Literals and conditionals of literals are of type int, whose arithmetic could overflow.
            if expression.kind == "int" and not any(map(self._is_wide, operands)):
                left = f"int64_t{{{left}}}"
            return f"{left} {op} {right}"
        if op in ("!", "negative"):
            text = self.text(operands[0], _ATOM)
            return f"!{text}" if op == "!" else f"-({text})" if text.startswith("-") else f"-{text}"
        listed = ", ".join(map(self.text, operands))
        return f"Sizes{{{listed}}}" if op == "{}" else f"{op}({listed})"

    def _is_wide(self, expression: Expression) -> bool:
        return expression in self.known or expression.op not in ("constant", "?")

    def add_exits(self, exits: Sequence[tuple[Expression, Exit]], no_launch: str = "") -> None:
        for ending, group in itertools.groupby(exits, key=lambda pair: pair[1]):
            condition = ex.FALSE
            for test, _ in group:
                # Only an overflow's own check keeps the code after it from computing that overflow.
                if any(each.op.endswith("Overflows") for each in ex.walk(condition)):
                    self._add_exit(condition, ending, no_launch)
                    condition = ex.FALSE
                condition = ex.either(condition, test)
            self._add_exit(condition, ending, no_launch)

    def _add_exit(self, condition: Expression, ending: Exit, no_launch: str) -> None:
        test, lines = self.text(condition), [f"return {no_launch};"]
        if isinstance(ending, Refusal):
            pieces = [literal(piece) if isinstance(piece, str) else self.text(piece) for piece in ending.message]
            lines = [f"return FAIL({', '.join(pieces)});"]
        elif isinstance(ending, Gap):
            message = literal(f"This case was not translated from Python. {ending}. Write it at the {MARK} here.")
            lines = [
                *comment(f"{MARK}: {ending}." + f"\n    {ending.code}" * bool(ending.code)),
                f"return FAIL({message});",
            ]
        if condition is ex.TRUE:
            self.lines += lines
        elif len(lines) == 1 and len(test) + len(lines[0]) < WIDTH - 8:
            self.lines.append(f"if ({test}) {lines[0]}")
        else:
            self.lines += block(f"if ({test})", lines)
