"""What checking one op found, as a table and the details of each failure."""

import textwrap
from dataclasses import dataclass, field

import torch


@dataclass(frozen=True)
class Failure:
    smallest_input: str
    explanation: str
    command: str


@dataclass(frozen=True)
class Outcome:
    cases: int = 0
    failure: Failure | None = None
    note: str = "-"  # Why no case ran.

    def __str__(self) -> str:
        return "FAILED" if self.failure else f"{self.cases} ok" if self.cases else self.note


@dataclass
class Report:
    op_name: str
    outcomes: dict[tuple[str, torch.dtype], Outcome] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        outcomes = self.outcomes.values()
        return any(it.cases for it in outcomes) and not any(it.failure for it in outcomes)

    def __str__(self) -> str:
        sections = [self._table()]
        # One fault usually fails every dtype, and the later checks too.
        explained: set[str] = set()
        for (check, dtype), outcome in self.outcomes.items():
            if (failure := outcome.failure) and not {check, failure.explanation} & explained:
                explained |= {check, failure.explanation}
                lines = f"Smallest failing input: {failure.smallest_input}", failure.explanation
                details = "\n".join([*lines, f"Reproduce: {failure.command}"])
                sections.append(
                    f"{self.op_name} failed {check} in {dtype_name(dtype)}:\n{textwrap.indent(details, '  ')}"
                )
        if not self.passed and not explained:
            sections.append(f"{self.op_name} failed: no case ran.")
        return "\n\n".join(sections)

    def _table(self) -> str:
        checks = dict.fromkeys(check for check, _ in self.outcomes)
        dtypes = dict.fromkeys(dtype for _, dtype in self.outcomes)
        rows = [[self.op_name, *map(dtype_name, dtypes)]]
        rows += [[f"  {check}", *(str(self.outcomes.get((check, it), Outcome())) for it in dtypes)] for check in checks]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
