"""Builds every known instance of a project's kernels, as the vendor's toolkit does, so that their mistakes show."""

import functools
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from ascendc import _runtime
from ascendc._errors import BuildError
from ascendc.compiler.build import parallel
from ascendc.compiler.build.toolchain import Variant
from ascendc.compiler.projects.build import BuiltOp, BuiltProject
from ascendc.compiler.projects.kernels import OpKernel


def build_all(project: BuiltProject) -> None:
    """Marks each op whose kernel does not build as failed."""
    jobs = [(op, combination) for op in project.ops.values() for combination in range(op.definition.combination_count)]
    build = functools.partial(_build, Variant(_runtime.host_variant()))
    # The front end is Python, so threads would take turns.
    results = parallel.run(build, jobs, f"building the kernels of {project.folder.name}", ProcessPoolExecutor)
    for (op, _), result in zip(jobs, results, strict=True):
        if isinstance(result, BuildError) and op.definition.name in project.ops:
            project.fail(op.definition.name, str(result))


def _build(variant: Variant, job: tuple[BuiltOp, int]) -> None:
    op, combination = job
    kernel = OpKernel(op.definition, op.kernel.unit(Path()), combination, variant)
    for key in kernel.tested_keys:
        kernel.build(key)
