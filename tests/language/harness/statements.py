"""Builds lines of AscendC into one kernel, runs them, and compares the memory that they leave with a model."""

import contextlib
import re

import numpy as np
import pytest
import torch

import ascendc
from language.harness.addressing import Operand
from language.harness.memory import BLOCK, DST, REGION, UB_BYTES, A, B, C, Ub, whole_blocks
from language.harness.sampling import between, pick, seeded_rngs
from support import ENGINE

# Arguments with which most statements run without a fault.
VALID_ARGUMENTS = {"dst": Operand(DST), "a": Operand(A), "b": Operand(B), "c": C, "low": 32, "repeats": 2, "n": 128}
EXTREMES = [0, 1, -1, 3, 255, 256, 65535, 65536, UB_BYTES - BLOCK, UB_BYTES, 2**30, 2**31 - 1, 2**31, 2**32, 2**63]

# A GPU kernel's build time grows faster than its size, so there the statements are split over several kernels.
STATEMENTS_PER_KERNEL = 6 if ENGINE == "cuda" else 1 << 30

SOURCE = """
struct Arguments {{ int64_t {fields}; }};
#define AT(U, field) scratch[p.field].ReinterpretCast<U>()
#define CASE(name, Type, ...) \\
  __attribute__((noinline)) __aicore__ void name(LocalTensor<uint8_t> scratch, const Arguments& p, GM_ADDR memory) {{ \\
    using T = Type; \\
    [[maybe_unused]] LocalTensor<T> dst = AT(T, dst), a = AT(T, a), b = AT(T, b); \\
    GlobalTensor<T> gm; \\
    gm.SetGlobalBuffer((__gm__ T*)memory); \\
    __VA_ARGS__; \\
  }}
{declarations}
#line 1
{cases}
__global__ __aicore__ void run(GM_ADDR image, GM_ADDR memory, GM_ADDR arguments, uint32_t bytes, int32_t number) {{
  TPipe pipe;
  Stage<uint8_t> ub(image, bytes);
  const Arguments p = *(__gm__ Arguments*)arguments;
  switch (number) {{
{switch}
  }}
}}
"""


class Statements:
    """One kernel that runs any one of many statements.

    `statements` maps a key to C++ text. A key is a tuple whose last item names the element type, which the text sees as
    `T`. The text can use:

        dst, a, b     LocalTensor<T>s, at the addresses given by the arguments of the same names
        AT(U, name)   a LocalTensor<U> at the address given by the argument `name`
        p.name        the integer argument `name`
        scratch, gm   a LocalTensor<uint8_t> over the whole image, and a GlobalTensor<T>

    An argument that is an Operand also sets `p.<name>_block` and `p.<name>_repeat`.
    """

    def __init__(self, build, statements, declarations=""):
        self._statements = statements
        self._numbers = {key: number for number, key in enumerate(statements)}
        self._fields = sorted({"dst", "a", "b"}.union(*map(self._arguments_of, statements)))
        self._build, self._declarations, self._entries = build, declarations, {}
        self._entry_for(0)

    def _entry_for(self, number):
        part = number // STATEMENTS_PER_KERNEL
        if part not in self._entries:
            own = {key: case for key, case in self._numbers.items() if case // STATEMENTS_PER_KERNEL == part}
            cases = (
                f"CASE(Case{own[key]}, {key[-1]}, {text})" if key in own else ""
                for key, text in self._statements.items()
            )
            switch = (f"case {case}: Case{case}(*ub, p, memory); break;" for case in own.values())
            parts = {"fields": ", ".join(self._fields), "cases": "\n".join(cases), "switch": "\n".join(switch)}
            self._entries[part] = self._build(SOURCE.format(declarations=self._declarations, **parts)).run
        return self._entries[part]

    def _operands_of(self, key):
        found = re.findall(r"AT\(\w+, (\w+)\)|(?<![.\w])(dst|a|b)\b", self._statements[key])
        return sorted({"".join(names) for names in found})

    def _arguments_of(self, key):
        return sorted({*self._operands_of(key), *re.findall(r"\bp\.(\w+)", self._statements[key])})

    def run(self, key, ub, gm=None, **arguments):
        """Runs a statement on copies of the images, and returns the bytes of UB and GM. An omitted argument is 0."""
        for name, value in list(arguments.items()):
            if isinstance(value, Operand):
                arguments = {
                    f"{name}_block": value.block,
                    f"{name}_repeat": value.repeat,
                    **arguments,
                    name: value.start,
                }
        words = np.array([int(arguments.get(name, 0)) % 2**64 for name in self._fields], np.uint64)
        image, words = (torch.from_numpy(array).npu() for array in (ub.bytes, words.view(np.uint8)))
        memory = image if gm is None else torch.from_numpy(gm.bytes).npu()
        self._entry_for(self._numbers[key])[1](image, memory, words, len(ub.bytes), self._numbers[key])
        return image.cpu().numpy(), None if gm is None else memory.cpu().numpy()

    @contextlib.contextmanager
    def must_match(self, key, ub, gm=None, **arguments):
        """The body of the `with` models the statement by changing the images. Asserts that every byte then matches."""
        results = self.run(key, ub, gm, **arguments)
        with np.errstate(all="ignore"):
            yield
            for name, model, actual in zip(("UB", "GM"), (ub, gm), results, strict=True):
                wrong = [] if model is None else model.differences(actual)[:16]
                assert len(wrong) == 0, (
                    f"{key} with {arguments}: {name} at {wrong} has {actual[wrong]}, not {model.bytes[wrong]}"
                )

    def apply(self, key, *sources):
        """Runs a statement that computes `p.n` elements of dst from `a` and `b`, on arrays of any length."""
        dtype, results = sources[0].dtype, [sources[0][:0]]
        step = UB_BYTES // 2 // dtype.itemsize
        for first in range(0, len(sources[0]), step):
            parts = [source[first : first + step] for source in sources]
            count, pitch = len(parts[0]), whole_blocks(parts[0].nbytes)
            ub = Ub(np.concatenate([np.resize(part, pitch // dtype.itemsize) for part in parts]))
            results.append(self.run(key, ub, b=pitch, n=count)[0].view(dtype)[:count])
        return np.concatenate(results)

    def assert_faults(self, key, message, ub=None, **arguments):
        """Asserts that the statement raises a KernelError that cites the statement's line."""
        with pytest.raises(ascendc.KernelError, match=rf"kernel\.asc:{self._numbers[key] + 1}: {message}"):
            self.run(key, ub or Ub(np.zeros(4 * REGION, np.uint8)), **arguments)

    def assert_survives_bad_arguments(self, key, ub=None, **arguments):
        """Varies valid arguments. An operand outside UB must fault, and extreme values may fault but never crash."""
        ub, valid = ub or Ub(np.zeros(4 * REGION, np.uint8)), {**VALID_ARGUMENTS, **arguments}
        self.run(key, ub, **valid)

        def changed(changes):
            moved = {
                name: valid[name]._replace(start=start) for name, start in changes.items() if name in ("dst", "a", "b")
            }
            return {**valid, **changes, **moved}

        for operand in self._operands_of(key):
            self.assert_faults(key, r"\w+: UB overflow", ub, **changed({operand: UB_BYTES}))
            self.assert_faults(key, r"\w+: a LocalTensor has no buffer", ub, **changed({operand: 2**31}))
        names, faults = self._arguments_of(key), []
        for rng in seeded_rngs(60, key):
            changes = {pick(rng, *names): pick(rng, *EXTREMES) for _ in range(between(rng, 1, 4))}
            if len(changes) > 1:
                # With a stride or a width of 0, billions of steps stay inside UB, and are merely slow.
                changes |= {name: changes[name] % 2**17 for name in ("low", "repeats", "rows") if name in changes}
            try:
                self.run(key, ub, **changed(changes))
            except ascendc.KernelError as error:
                faults.append(str(error))
        assert [fault for fault in faults if f"kernel.asc:{self._numbers[key] + 1}: " not in fault] == []
