"""The options with which `test` and `bench` choose ops, dtypes and shapes."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ascendc.testing._op_under_test import OpUnderTest


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=Path, default=Path(), help="a project, or one op's folder (default: .)")
    parser.add_argument("--op", action="append", help="only this op; may be repeated, like the next ones")
    parser.add_argument("--dtype", action="append", help="only this dtype, such as float16")
    parser.add_argument("--shape", action="append", type=_shape, help="this shape, such as 3x33, for the usual ones")


class Selection:
    """Iterates over the chosen ops. One that does not load is reported, and the rest still run."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self.problems = 0

    def __iter__(self) -> Iterator[tuple["OpUnderTest", Path]]:
        from ascendc.library import _registry
        from ascendc.testing._report import explain

        path, wanted, found = self._arguments.path, set(self._arguments.op or ()), set()
        for folder in _registry.find_op_folders(path):
            try:
                ops = _registry.load_op_folder(folder)
            except Exception as error:
                self._report(f"{folder / 'op.py'} did not load. {explain(error)}")
                continue
            if not ops:
                self._report(f"{folder / 'op.py'} declares no op with @ascendc.op.")
            for op in ops:
                names = {op.name, op.name.split("::")[1]}
                found |= names
                if (not wanted or wanted & names) and (chosen := self._with_chosen_dtypes(op)):
                    yield chosen, folder
        if not found and not self.problems:
            self._report(
                f"No op was found: {path.absolute()} has no ops/*/op.py. Start one with `ascendc new`. For an op that "
                "C++ registers, call ascendc.testing.check_op from pytest."
            )
        elif wanted - found:
            known = ", ".join(sorted(name for name in found if "::" in name))
            self._report(f"There is no op named {min(wanted - found)!r}. The ops are: {known}.")

    def _with_chosen_dtypes(self, declaration: object) -> "OpUnderTest | None":
        from ascendc.testing._op_under_test import OpUnderTest
        from ascendc.testing._report import dtype_name

        try:
            op = OpUnderTest(declaration)
        except TypeError as error:
            self._report(str(error))
            return None
        declared = {dtype_name(dtype): dtype for dtype in op.dtypes}
        chosen = [name.removeprefix("torch.") for name in self._arguments.dtype or declared]
        if unknown := [name for name in chosen if name not in declared]:
            self._report(f"{op.name} does not declare {unknown[0]}. Its dtypes are: {', '.join(declared)}.")
            return None
        op.dtypes = tuple(declared[name] for name in chosen)
        return op

    def _report(self, problem: str) -> None:
        self.problems += 1
        print(f"{problem}\n", flush=True)


def _shape(text: str) -> tuple[int, ...]:
    sizes = text.replace(",", "x").split("x")
    if not all(size.strip().isdecimal() for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape. Write one as 3x33.")
    return tuple(map(int, sizes))
