"""Mutants of the ops that use the cube unit, each run through `check_op`'s values check on the op's own samples.

benchmarks/cube_mutants.py runs them all.
"""

import itertools
import re
import warnings

import torch

import ascendc
from ascendc import _paths
from ascendc.library._folders import shipped_op_names
from ascendc.testing._case import Case, Mismatch
from ascendc.testing._check_op import CHECKS
from ascendc.testing._op_under_test import OpUnderTest
from checker.mutation import Schemata

CUBE_OPS = ("linear", "flash_attention")
OWN_FILES = ("linear/*", "flash_attention/*", "products.h")
DTYPE = torch.float16  # Every further dtype would cost a build.
# Some of check_op's shapes. A survivor runs through every one, and more shapes could only catch more.
SHAPES = [(3, 0), (1,), (3, 5), (2, 3, 17), (255,), (49, 33), (5, 1025), (97, 130), (257, 512)]

ALLOCATION = r"(InitBuffer\(|Floats\(pipe|\w\(pipe, )"
# Each reason has patterns of the mutants that it covers. They would compute the same on the chip.
HARMLESS = {
    "InitBuffer rounds a size up to whole blocks, which undoes the change.": [rf"\) - 1 in `.*{ALLOCATION}"],
    "The buffer is larger than it needs to be, and still fits UB.": [rf"\) \* 2 in `.*{ALLOCATION}"],
    "The tiles or their rows get another size that fits, and the rest of the kernel follows it.": [
        r"\(kLengthUnit\) \* 2 in `pitch_",
        r"\(tiling.M\) - 1",
        r"\(Capacity.*\) - 1 in `const uint32_t tile_rows",
        r"linear: \(Reader<float>::kBytesPerElement.* in `const uint32_t tile_rows",
    ],
    "It also works on the unused rows of a tile, within their buffers. Nothing reads the results.": [
        r"(Weigh|Accumulate): (kRows for min|\(queries_ - row\) \* 2)"
    ],
    "Any count of visible keys from the tile's width up means no mask.": [r"\(uint64_t{keys}\) \* 2"],
    "M and Kb are pitches only of transposed operands.": [
        r"\(tile_queries\) .* in `values.SetOrgShape",
        r"\(kKeys\) .* in `values.SetOrgShape.* #2$",
    ],
    "Every product has been waited for, and public kernels leave End out too.": [r"no \w+\.End\(\)"],
}
# Survivors that are harmful, or may be. They count as failures.
MISSED = {
    "The checker assumes that a request to the cube core waits for the core's copies out. That is unverified.": [
        r"Weigh: no Fence<HardEvent::MTE3_S>",
        r"linear: no Fence<HardEvent::MTE2_S>",
    ],
    "The buffers fit UB, but nothing checks that they leave the maths library its scratch space.": [
        r"\(Capacity.*\) \* 2 in `const uint32_t tile_rows"
    ],
    "The maximum skips one lane in 64. That shows only if its score is far above all the others.": [
        r"\(kStrip\) - 1 in `WholeReduceMax"
    ],
    "It takes 2**32 queries for the count to wrap.": [r"query \+ 1 - key for min"],
}


def reason_for(mutant, reasons):
    return next((reason for reason, found in reasons.items() if any(re.search(each, mutant) for each in found)), None)


class Trial:
    """Builds the mutants, and runs the ops unchanged to learn which cases reach which. A false alarm raises."""

    def __init__(self, root, ops=CUBE_OPS, shapes=SHAPES):
        self._schemata = Schemata(_paths.OPS, root, {*shipped_op_names()} - {*ops}, OWN_FILES)
        self.cases = []
        for op in map(OpUnderTest, self._schemata.ops.values()):
            for shape in shapes:
                for position, arguments in enumerate(op.samples(DTYPE, shape)):
                    case = Case(op, DTYPE, shape, position, arguments, {})
                    catcher, trace = self._run(case, None, strict=True)
                    assert (catcher, trace.is_endless) == (None, False), f"A false alarm from {catcher}, on {case}."
                    self.cases.append((case, trace.reached))
        reached = set().union(*(sites for _, sites in self.cases))
        self.mutants = [mutant for mutant in self._schemata.mutants if mutant in reached]

    def catcher_of(self, mutant):
        """What catches the mutant in its first failing case, or None. A warning counts only if no case fails."""
        found = None
        for strict, case in itertools.product((False, True), (case for case, sites in self.cases if mutant in sites)):
            catcher, trace = self._run(case, mutant, strict)
            if trace.is_endless:  # The harness ended the loop, which is no credit to the checker.
                continue
            if catcher in ("a kernel error", "a wrong value"):
                return "the checker's strict mode" if strict else catcher
            found = found or catcher
        return found

    def _run(self, case, mutant, strict):
        catcher = None
        with (
            warnings.catch_warnings(record=True) as warned,
            ascendc.check(strict=strict),
            self._schemata.running(mutant) as trace,
        ):
            warnings.simplefilter("always", ascendc.CheckWarning)
            try:
                CHECKS["values"].run(case)
            except ascendc.KernelError:
                catcher = "a kernel error"
            except Mismatch:
                catcher = "a wrong value"
        has_warned = any(warning.category is ascendc.CheckWarning for warning in warned)
        return catcher or ("only a warning" if has_warned else None), trace
