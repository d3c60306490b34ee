"""The results of checking one op, which print as a table followed by the details of each failure."""

import textwrap
import traceback
from dataclasses import dataclass, field

import torch

from ascendc._errors import BuildError, KernelError
from ascendc._user_code import is_user_frame
from ascendc.testing._case import Mismatch

_MAX_EXPLANATION_LINES = 30


@dataclass(frozen=True)
class Outcome:
    cases: int = 0
    failure: str = ""  # The details, if the check failed.
    note: str = ""  # What was left out, and why.

    def __str__(self) -> str:
        if self.failure:
            return "FAILED"
        return ", ".join(filter(None, [f"{self.cases} ok" if self.cases else "", self.note])) or "-"


@dataclass
class Report:
    op_name: str
    outcomes: dict[tuple[str, torch.dtype], Outcome] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        outcomes = self.outcomes.values()
        return any(outcome.cases for outcome in outcomes) and not any(outcome.failure for outcome in outcomes)

    def __str__(self) -> str:
        sections = [self._table()]
        # Only the first failure of each check is explained, and none after a failure of "values". One fault usually
        # fails every dtype, and wrong values fail the later checks too.
        explained: set[str] = set()
        for (check, dtype), outcome in self.outcomes.items():
            if outcome.failure and not {check, "values"} & explained:
                explained.add(check)
                details = textwrap.indent(outcome.failure, "  ")
                sections.append(f"{self.op_name} failed {check} in {dtype_name(dtype)}:\n{details}")
        if not self.passed and not explained:
            sections.append(f"{self.op_name} failed: no case ran.")
        return "\n\n".join(sections)

    def _table(self) -> str:
        checks = dict.fromkeys(check for check, _ in self.outcomes)
        dtypes = dict.fromkeys(dtype for _, dtype in self.outcomes)
        rows = [[self.op_name, *map(dtype_name, dtypes)]]
        for check in checks:
            rows.append([f"  {check}", *(str(self.outcomes.get((check, dtype), Outcome())) for dtype in dtypes)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def explain(error: Exception) -> str:
    """Describes an error, with the innermost line of the user's code that led to it."""
    if isinstance(error, Mismatch | BuildError | KernelError):
        return str(error)
    frames = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if is_user_frame(frame)]
    lines = f"{type(error).__name__}: {error}".splitlines()[:_MAX_EXPLANATION_LINES]
    return "\n".join([*lines, *(line.rstrip() for line in traceback.StackSummary.extract(frames[-1:]).format())])
