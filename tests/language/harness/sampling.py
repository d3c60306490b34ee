"""Random inputs that are the same in every run, and that favour edge cases."""

import zlib

import numpy as np


def seeded_rngs(count, *topic):
    """`count` generators, seeded from `topic`, which may be any values that tell this test from others."""
    return [np.random.default_rng([zlib.crc32(repr(topic).encode()), index]) for index in range(count)]


def pick(rng, *options):
    return options[rng.integers(len(options))]


def between(rng, low, high):
    """An integer from `low` to `high` inclusive. Each end is likelier than any number in between."""
    return int(pick(rng, low, high, *rng.integers(low, high + 1, 4)))


def edge_values(dtype):
    if dtype.kind != "f":
        return np.array([0, 1, np.iinfo(dtype).max, np.iinfo(dtype).min], dtype)
    info = np.finfo(dtype)
    return np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, info.max, info.min, info.tiny / 4], dtype)


def random_values(rng, dtype, count):
    """Random values, of which about a fifth are edge values."""
    if dtype.kind == "f":
        ordinary = (rng.standard_normal(count, np.float32) * 10).astype(dtype)
    else:
        ordinary = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
    return np.where(rng.random(count) < 0.2, rng.choice(edge_values(dtype), count), ordinary)
