"""Finds the ops that the options of `test` and `bench` choose."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ascendc.library import _folders
from ascendc.testing._op_under_test import OpUnderTest
from ascendc.testing._report import dtype_name, explain


@dataclass
class Selection:
    """Iterates over the chosen ops. One that does not load is reported, and the rest still run."""

    path: Path
    op_names: list[str]
    dtype_names: list[str]
    problems: int = 0

    def __iter__(self) -> Iterator[tuple[OpUnderTest, Path]]:
        wanted, found = set(self.op_names), set()
        for folder in _folders.find_op_folders(self.path):
            try:
                ops = _folders.load_op_folder(folder)
            except Exception as error:
                self.report(f"{folder / 'op.py'} did not load. {explain(error)}")
                continue
            if not ops:
                self.report(f"{folder / 'op.py'} declares no op with @ascendc.op.")
            for op in ops:
                names = {op.name, op.name.split("::")[1]}
                found |= names
                if (not wanted or wanted & names) and (chosen := self._with_chosen_dtypes(op)):
                    yield chosen, folder
        if not found and not self.problems:
            self.report(
                f"No op was found: {self.path.absolute()} has no ops/*/op.py. Start one with `ascendc new`. For an op "
                "that C++ registers, call ascendc.testing.check_op from pytest."
            )
        elif wanted - found:
            known = ", ".join(sorted(name for name in found if "::" in name))
            self.report(f"There is no op named {min(wanted - found)!r}. The ops are: {known}.")

    def _with_chosen_dtypes(self, declaration: object) -> OpUnderTest | None:
        try:
            op = OpUnderTest(declaration)
        except TypeError as error:
            self.report(str(error))
            return None
        declared = {dtype_name(dtype): dtype for dtype in op.dtypes}
        chosen = [name.removeprefix("torch.") for name in self.dtype_names or declared]
        if unknown := [name for name in chosen if name not in declared]:
            self.report(f"{op.name} does not declare {unknown[0]}. Its dtypes are: {', '.join(declared)}.")
            return None
        op.dtypes = tuple(declared[name] for name in chosen)
        return op

    def report(self, problem: str) -> None:
        self.problems += 1
        print(f"{problem}\n", flush=True)
