"""C++ element types by name, and their NumPy dtypes. Tests call such a name `cxx`."""

import numpy as np

# NumPy has no bfloat16, so its bits stand in for that type.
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
    """The unsigned dtype of the same size. Moved data is compared in this dtype, so a NaN must keep its bits."""
    return np.dtype(f"u{DTYPES[cxx].itemsize}")
