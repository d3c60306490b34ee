"""`check_op`, which runs every check on an op. It needs only the op's reference and its samples."""

import inspect
import math
import os
import shlex
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ascendc import engines
from ascendc._accuracy.comparison import summary
from ascendc._errors import BuildError, GraphError, KernelError
from ascendc.library._checking import check as checker
from ascendc.library._declaration import Op
from ascendc.library._folders import find_op_folders, load_op_folder
from ascendc.testing import _eager_checks, _graph_checks
from ascendc.testing._case import Case, Mismatch, NotApplicable
from ascendc.testing._op_under_test import OpUnderTest, Shape, seeded
from ascendc.testing._report import Outcome, Report, dtype_name, explain

_SMALL: list[Shape] = [(0,), (0, 16), (3, 0), (1,), (1, 1), (7,), (3, 5), (2, 3, 17), (5, 32)]
_TILE_EDGES: list[Shape] = [(edge + step,) for edge in (32, 256, 1024, 2048, 4096, 8192) for step in (-1, 0, 1)]
_LARGE: list[Shape] = [(49, 33), (5, 1025), (97, 130), (257, 512), (2, 70_001), (1_000_003,)]
# No two sizes are equal, since Dynamo would assume that they always are.
_FOR_GRAPHS: list[Shape] = [(11, 48), (13, 80), (17, 112)]
_EVERY_SHAPE = sorted([*_SMALL, *_TILE_EDGES, *_LARGE], key=math.prod)


class _Check(NamedTuple):
    run: Callable[[Case], None]
    shapes: Sequence[Shape]
    every_dtype: bool = True  # The checks that trace take seconds, and tracing barely depends on the dtype.


CHECKS = {
    "values": _Check(_eager_checks.values, _EVERY_SHAPE),
    "views": _Check(_eager_checks.views, [(7,), (3, 5), (2, 3, 17), (5, 32), (5, 1025)]),
    "opcheck": _Check(_eager_checks.opcheck, _FOR_GRAPHS[:1], every_dtype=False),
    "meta": _Check(_eager_checks.meta, [(1,), (7,), (3, 5), (2, 3, 17), (5, 32)]),
    "gradients": _Check(_eager_checks.gradients, [(7,), (3, 5), (2, 3, 17), (5, 32), (5, 1025)]),
    "replay": _Check(_graph_checks.replay, _FOR_GRAPHS[:2]),
    "make_graphed_callables": _Check(_graph_checks.graphed_callables, _FOR_GRAPHS[:1]),
    "npugraph_ex": _Check(_graph_checks.npugraph_ex, _FOR_GRAPHS, every_dtype=False),
}


def check_op(
    op: Any,
    *,
    reference: Callable[..., Any] | None = None,
    samples: Callable[..., Iterable[Any]] | None = None,
    dtypes: Iterable[torch.dtype] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Report:
    """Tests an op's values, views, schema, Meta kernel, gradients and graph capture, all under the checker.

    `op` is one of our declarations, or any `torch.ops` overload given `reference`, `samples` and `dtypes`. Raises
    `AssertionError` with the report if a check fails, and otherwise returns the report, which prints as a table.
    """
    __tracebackhide__ = True
    tested = OpUnderTest(op, reference, samples, dtypes, rtol, atol)
    has_defaults = isinstance(op, Op) and all(option is None for option in (reference, samples, dtypes, rtol, atol))
    source = Path(inspect.getfile(inspect.unwrap(op))) if has_defaults else None
    report = run_checks(tested, source.parent if source and source.name == "op.py" else None)
    if not report.passed:
        raise AssertionError(f"\n{report}")
    return report


def find_ops(path: str | os.PathLike[str] = ".") -> list[Op]:
    """Imports each `ops/*/op.py` of a project, without installing it, and returns the ops that they declare."""
    ops = [op for folder in find_op_folders(Path(path)) for op in load_op_folder(folder)]
    if not ops:
        raise FileNotFoundError(f"{Path(path).absolute()} has no ops/*/op.py that declares an op with @ascendc.op.")
    return ops


def run_checks(
    op: OpUnderTest,
    folder: Path | None,
    checks: Collection[str] = CHECKS,
    shapes: Sequence[Shape] = (),
    on_step: Callable[[str], object] = str,
) -> Report:
    """`folder` is the op's folder if `ascendc test` can reproduce a failure from there, and otherwise None."""
    report = Report(op.name)
    for name in checks:
        for dtype in op.dtypes if CHECKS[name].every_dtype else op.dtypes[:1]:
            on_step(f"{op.name}: {name}, {dtype_name(dtype)}")
            with seeded(0), checker(engines.current().can_observe):
                report.outcomes[name, dtype] = _run_check(op, name, dtype, shapes, folder)
    return report


def _run_check(op: OpUnderTest, name: str, dtype: torch.dtype, shapes: Sequence[Shape], folder: Path | None) -> Outcome:
    def failure(case: object, explanation: str, needed: Sequence[Shape]) -> Outcome:
        command = _command(op, name, dtype, needed, folder)
        return Outcome(passed, f"Smallest failing input: {case}\n{explanation}\nReproduce: {command}")

    check, usual = CHECKS[name].run, shapes or CHECKS[name].shapes
    compiled: dict[str, Callable[..., Any]] = {}
    # The samples may yield nothing for all of the usual shapes. The check then tries others until one case has run.
    fallback = [] if shapes else [shape for shape in _EVERY_SHAPE if min(shape) > 1 and shape not in usual]
    passed, note, tried, inputs = 0, "", [], set()
    for shape in (*usual, *fallback):
        if shape not in usual and (passed or note):
            break
        tried.append(shape)
        case: Case | str = f"the samples for shape {list(shape)}"
        try:
            for position, arguments in enumerate(op.samples(dtype, shape)):
                case = Case(op, dtype, shape, position, arguments, compiled)
                try:
                    check(case)
                    passed, note = passed + 1, case.note or note
                    inputs.add((position, summary(arguments)))
                except NotApplicable as reason:
                    note = note if passed else str(reason)
        except Exception as error:
            explanation = explain(error)
            if name == "values" and not isinstance(error, Mismatch | BuildError | GraphError | KernelError):
                explanation += "\nIf the op is not meant for this shape, have the samples yield nothing for it."
            needed = tried if name == "npugraph_ex" else [shape]  # Showing a recompilation takes two shapes.
            return failure(case, explanation, needed)
    if not passed and (not note or name == "values"):
        explanation = f"No case ran. For some shape, the samples must yield a {dtype_name(dtype)} tensor from make()."
        return failure("none", explanation, [])
    if name == "values" and passed:
        ignores_shape = passed > len(inputs) == len({position for position, _ in inputs})
        note = "all of one shape" if ignores_shape else ""
    return Outcome(passed, note=note)


def _command(op: OpUnderTest, name: str, dtype: torch.dtype, shapes: Sequence[Shape], folder: Path | None) -> str:
    if folder is None:
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
        return shlex.join(["pytest", test] if test else sys.orig_argv)
    place = os.path.relpath(folder) if folder.is_relative_to(Path.cwd()) else str(folder)
    words = ["ascendc", "test", place, "--op", op.name, "--check", name, "--dtype", dtype_name(dtype)]
    return shlex.join([*words, *(word for shape in shapes for word in ("--shape", "x".join(map(str, shape))))])
