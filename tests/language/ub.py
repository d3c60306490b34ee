"""A NumPy model of UB and of how vector calls address it, and a way to hold a kernel's statement to that model."""

import contextlib
import re
import zlib
from typing import NamedTuple

import numpy as np
import pytest
import torch

import ascendc
from support import ENGINE

BLOCK, REPEAT, UB_BYTES = 32, 256, 192 * 1024
# An image has four regions, so that operands can be kept apart.
REGION = 8192
DST, A, B, C = range(0, 4 * REGION, REGION)

# NumPy has no bfloat16, so those are their bits.
DTYPES = {
    "half": np.dtype("f2"),
    "float": np.dtype("f4"),
    "bfloat16_t": np.dtype("u2"),
    **{f"{name}{bits}_t": np.dtype(f"{name}{bits}") for name in ("int", "uint") for bits in (8, 16, 32, 64)},
}
FLOATS, BITS = ["half", "float"], ["int16_t", "uint16_t"]
NUMBERS, INTEGERS = [*FLOATS, "int16_t", "int32_t"], [*BITS, "int32_t", "uint32_t"]
MOVABLE = [*FLOATS, "bfloat16_t", *INTEGERS]


def raw(cxx):
    """The type in which elements that only move are compared, so that a NaN must keep its bits."""
    return np.dtype(f"u{DTYPES[cxx].itemsize}")


def whole_blocks(size):
    return -(-size // BLOCK) * BLOCK


def trials(count, *topic):
    """One generator per trial, the same in every run."""
    return [np.random.default_rng([zlib.crc32(repr(topic).encode()), trial]) for trial in range(count)]


def pick(rng, *options):
    return options[rng.integers(len(options))]


def between(rng, low, high):
    """Either end is likelier than any number inside."""
    return int(pick(rng, low, high, *rng.integers(low, high + 1, 4)))


def edges(dtype):
    if dtype.kind != "f":
        return np.array([0, 1, np.iinfo(dtype).max, np.iinfo(dtype).min], dtype)
    info = np.finfo(dtype)
    return np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, info.max, info.min, info.tiny / 4], dtype)


def awkward(rng, dtype, count):
    if dtype.kind == "f":
        ordinary = (rng.standard_normal(count, np.float32) * 10).astype(dtype)
    else:
        ordinary = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
    return np.where(rng.random(count) < 0.2, rng.choice(edges(dtype), count), ordinary)


class Ub:
    """The start of UB. Addresses count bytes."""

    def __init__(self, contents):
        self.bytes = contents.view(np.uint8).copy()
        self._computed = []

    @classmethod
    def of_noise(cls, rng, size=4 * REGION):
        return cls(np.frombuffer(rng.bytes(size), np.uint8))

    @classmethod
    def of_numbers(cls, rng, dtype, size=4 * REGION):
        return cls(awkward(rng, dtype, size // dtype.itemsize))

    def read(self, addresses, dtype):
        return self.bytes.view(dtype)[addresses // np.dtype(dtype).itemsize]

    def write(self, addresses, values, ulps=0):
        """Of two writes to one address, the later stays. Where `values` has a NaN, any NaN will do."""
        self.bytes.view(values.dtype)[addresses // values.itemsize] = values
        if values.dtype.kind == "f":
            self._computed.append((addresses // values.itemsize, values.dtype, ulps))

    def get(self, start, dtype, count):
        return self.read(start + np.arange(count) * np.dtype(dtype).itemsize, dtype)

    def put(self, start, values, ulps=0):
        self.write(start + np.arange(values.size) * values.itemsize, values.ravel(), ulps)

    def bits(self, start, count):
        return np.unpackbits(self.bytes[start:], count=count, bitorder="little").astype(bool)

    def differences(self, actual):
        """The addresses at which `actual` is not this image."""
        actual = actual.copy()
        for indices, dtype, ulps in self._computed:
            wanted, found = self.bytes.view(dtype)[indices], actual.view(dtype)[indices]
            passes = np.isnan(wanted) & np.isnan(found)
            if ulps:
                passes |= np.abs(found.astype(float) - wanted) <= ulps * np.spacing(np.abs(wanted)).astype(float)
            actual.view(dtype)[indices[passes]] = wanted[passes]
        return np.flatnonzero(actual != self.bytes)


class Operand(NamedTuple):
    """Strides count blocks, from start to start."""

    start: int
    block: int = 1
    repeat: int = 8

    @classmethod
    def draw(cls, rng, start):
        return cls(start + BLOCK * between(rng, 0, 8), pick(rng, 1, 1, 1, 0, 2, 3), pick(rng, 8, 8, 0, 1, 4, 9, 24))

    def at(self, repeat, lanes, dtype):
        size = np.dtype(dtype).itemsize
        block, within = np.divmod(lanes, BLOCK // size)
        return self.start + BLOCK * (repeat * self.repeat + block * self.block) + within * size


def draw_target(rng, source):
    """Apart from the source, exactly on it, or a few blocks to either side of it."""
    nearby = Operand.draw(rng, source.start - 4 * BLOCK)
    return pick(rng, Operand.draw(rng, DST), Operand.draw(rng, DST), source, nearby)


AS_NUMBER, AS_WORDS, IN_REGISTER = range(3)
# How the mask is given, and whether the core is in counter mode.
FORMS = [(AS_NUMBER, False), (AS_WORDS, False), (AS_NUMBER, True), (IN_REGISTER, False), (IN_REGISTER, True)]


class Lanes(NamedTuple):
    """The lanes that are on in each repeat, and the arguments with which a `masked` statement asks for them."""

    on: list
    arguments: dict

    @classmethod
    def draw(cls, rng, width, has_register_form=True):
        form, counting = pick(rng, *FORMS[: 5 if has_register_form else 3])
        repeats = pick(rng, 0, 1, 1, 2, 2, 3, 4, 5, 6)
        if counting:
            mask = pick(rng, between(rng, 0, 6 * width), width * between(rng, 1, 5))
            on = [np.arange(min(width, mask - first)) for first in range(0, mask, width)]
        elif form == AS_NUMBER:
            mask = between(rng, 1, width)
            on = [np.arange(mask)] * repeats
        else:
            run = pick(rng, 1, 1, 8, 16)
            lanes = np.flatnonzero(np.repeat(rng.random(width // run) < pick(rng, 0.05, 0.5, 0.5, 0.95, 1), run))
            mask, on = sum(1 << int(lane) for lane in lanes), [lanes] * repeats
        return cls(on, {"form": form, "counting": counting, "low": mask, "high": mask >> 64, "repeats": repeats})


def masked(statement):
    """The statement in each form of its MASK. SETS stands where `, false` may follow the template arguments."""
    given = statement.replace(" SETS", "")
    text = (
        "uint64_t words[2] = {uint64_t(p.low), uint64_t(p.high)}; if (p.counting) SetMaskCount(); "
        f"if (p.form == {AS_NUMBER}) {given.replace(' MASK,', ' words[0],')}; "
        f"if (p.form == {AS_WORDS}) {given.replace(' MASK,', ' words,')}; "
    )
    if " SETS" in statement:
        from_register = statement.replace(" SETS", ", false").replace(" MASK,", " MASK_PLACEHOLDER,")
        text += f"if (p.form == {IN_REGISTER}) {{ SetVectorMask<T>(p.high, p.low); {from_register}; }}"
    return text


UNARY = "{p.dst_block, p.a_block, p.dst_repeat, p.a_repeat}"
BINARY = "{p.dst_block, p.a_block, p.b_block, p.dst_repeat, p.a_repeat, p.b_repeat}"
PLAIN = {"dst": Operand(DST), "a": Operand(A), "b": Operand(B), "c": C, "low": 32, "repeats": 2, "n": 128}
EXTREMES = [0, 1, -1, 3, 255, 256, 65535, 65536, UB_BYTES - BLOCK, UB_BYTES, 2**30, 2**31 - 1, 2**31, 2**32, 2**63]

# The time that a GPU kernel takes to build grows faster than its size.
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
    """One kernel that runs any one of many statements, each keyed by a name and its element type T.

    A statement has the tensors `dst`, `a`, `b`, `scratch` and `gm`, its integer arguments as `p.name`, and
    `AT(U, name)` for a tensor of U at the address that an argument gives.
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
            own = {key: it for key, it in self._numbers.items() if it // STATEMENTS_PER_KERNEL == part}
            cases = (
                f"CASE(Case{own[key]}, {key[-1]}, {text})" if key in own else ""
                for key, text in self._statements.items()
            )
            switch = (f"case {it}: Case{it}(*ub, p, memory); break;" for it in own.values())
            parts = {"fields": ", ".join(self._fields), "cases": "\n".join(cases), "switch": "\n".join(switch)}
            self._entries[part] = self._build(SOURCE.format(declarations=self._declarations, **parts)).run
        return self._entries[part]

    def _operands_of(self, key):
        found = re.findall(r"AT\(\w+, (\w+)\)|(?<![.\w])(dst|a|b)\b", self._statements[key])
        return sorted({"".join(names) for names in found})

    def _arguments_of(self, key):
        return sorted({*self._operands_of(key), *re.findall(r"\bp\.(\w+)", self._statements[key])})

    def run(self, key, ub, gm=None, **arguments):
        """The bytes of UB and of GM afterwards. An argument that is left out is 0."""
        for name, it in list(arguments.items()):
            if isinstance(it, Operand):
                arguments = {f"{name}_block": it.block, f"{name}_repeat": it.repeat, **arguments, name: it.start}
        words = np.array([int(arguments.get(name, 0)) % 2**64 for name in self._fields], np.uint64)
        image, words = (torch.from_numpy(it).npu() for it in (ub.bytes, words.view(np.uint8)))
        memory = image if gm is None else torch.from_numpy(gm.bytes).npu()
        self._entry_for(self._numbers[key])[1](image, memory, words, len(ub.bytes), self._numbers[key])
        return image.cpu().numpy(), None if gm is None else memory.cpu().numpy()

    @contextlib.contextmanager
    def must_match(self, key, ub, gm=None, **arguments):
        """Asserts that the statement does to every byte of the images what the body of the `with` does."""
        results = self.run(key, ub, gm, **arguments)
        with np.errstate(all="ignore"):
            yield
            for name, model, actual in zip(("UB", "GM"), (ub, gm), results, strict=True):
                wrong = [] if model is None else model.differences(actual)[:16]
                assert len(wrong) == 0, (
                    f"{key} with {arguments}: {name} at {wrong} has {actual[wrong]}, not {model.bytes[wrong]}"
                )

    def apply(self, key, *sources):
        """What a statement that computes `n` elements of dst from `a` and `b` gives, for arrays of any length."""
        dtype, results = sources[0].dtype, [sources[0][:0]]
        step = UB_BYTES // 2 // dtype.itemsize
        for first in range(0, len(sources[0]), step):
            parts = [it[first : first + step] for it in sources]
            count, pitch = len(parts[0]), whole_blocks(parts[0].nbytes)
            ub = Ub(np.concatenate([np.resize(it, pitch // dtype.itemsize) for it in parts]))
            results.append(self.run(key, ub, b=pitch, n=count)[0].view(dtype)[:count])
        return np.concatenate(results)

    def assert_faults(self, key, message, ub=None, **arguments):
        with pytest.raises(ascendc.KernelError, match=rf"kernel\.asc:{self._numbers[key] + 1}: {message}"):
            self.run(key, ub or Ub(np.zeros(4 * REGION, np.uint8)), **arguments)

    def assert_guarded(self, key, ub=None, **arguments):
        """Starting from sound arguments: no operand may lie past UB, and no values at all do worse than fault."""
        ub, sound = ub or Ub(np.zeros(4 * REGION, np.uint8)), {**PLAIN, **arguments}
        self.run(key, ub, **sound)

        def changed(changes):
            moved = {name: sound[name]._replace(start=it) for name, it in changes.items() if name in ("dst", "a", "b")}
            return {**sound, **changes, **moved}

        for operand in self._operands_of(key):
            self.assert_faults(key, r"\w+: UB overflow", ub, **changed({operand: UB_BYTES}))
            self.assert_faults(key, r"\w+: a LocalTensor has no buffer", ub, **changed({operand: 2**31}))
        names, faults = self._arguments_of(key), []
        for rng in trials(60, key):
            changes = {pick(rng, *names): pick(rng, *EXTREMES) for _ in range(between(rng, 1, 4))}
            if len(changes) > 1:
                # With a stride or a width of 0, billions of steps stay inside UB, and are merely slow.
                changes |= {name: changes[name] % 2**17 for name in ("low", "repeats", "rows") if name in changes}
            try:
                self.run(key, ub, **changed(changes))
            except ascendc.KernelError as error:
                faults.append(str(error))
        assert [it for it in faults if f"kernel.asc:{self._numbers[key] + 1}: " not in it] == []
