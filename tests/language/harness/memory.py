"""A NumPy model of the bytes of UB."""

import numpy as np

from language.harness.sampling import random_values

BLOCK, REPEAT, UB_BYTES = 32, 256, 192 * 1024
# By default a test uses four regions at the start of UB: one for the target, and one for each of three sources.
REGION = 8192
DST, A, B, C = range(0, 4 * REGION, REGION)


def whole_blocks(size):
    """Rounds a number of bytes up to whole blocks."""
    return -(-size // BLOCK) * BLOCK


class Ub:
    """An image of the start of UB, or of a tensor in GM. Addresses count bytes.

    `read` and `write` take an address for each element. `get` and `put` take the start of contiguous elements.
    """

    def __init__(self, contents):
        self.bytes = contents.view(np.uint8).copy()
        self._computed = []

    @classmethod
    def random_bytes(cls, rng, size=4 * REGION):
        return cls(np.frombuffer(rng.bytes(size), np.uint8))

    @classmethod
    def random_numbers(cls, rng, dtype, size=4 * REGION):
        return cls(random_values(rng, dtype, size // dtype.itemsize))

    def read(self, addresses, dtype):
        return self.bytes.view(dtype)[addresses // np.dtype(dtype).itemsize]

    def write(self, addresses, values, ulps=0):
        """The kernel may miss floats by `ulps`, and may give any NaN for a NaN. The last write to an address wins."""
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
        """The addresses at which the bytes `actual` differ from this image by more than `write` allowed."""
        actual = actual.copy()
        for indices, dtype, ulps in self._computed:
            wanted, found = self.bytes.view(dtype)[indices], actual.view(dtype)[indices]
            passes = np.isnan(wanted) & np.isnan(found)
            if ulps:
                passes |= np.abs(found.astype(float) - wanted) <= ulps * np.spacing(np.abs(wanted)).astype(float)
            actual.view(dtype)[indices[passes]] = wanted[passes]
        return np.flatnonzero(actual != self.bytes)
