"""Helpers that compare a line of AscendC with a NumPy model of what it should do to memory.

A typical test builds its statements once, and then runs each on random inputs:

    calls = Statements(build, {("Abs", "float"): "Abs(dst, a, p.n)"})
    for rng in seeded_rngs(10, "Abs"):
        ub = Ub.random_numbers(rng, DTYPES["float"])
        with calls.must_match(("Abs", "float"), ub, dst=DST, a=A, n=100):  # Runs the kernel on a copy of `ub`.
            ub.put(DST, np.abs(ub.get(A, "f4", 100)))  # The model. Every other byte must stay as it was.

    dtypes      C++ element types and their NumPy dtypes
    sampling    repeatable random inputs
    memory      the model of UB
    addressing  the model of masks and strides, for the repeat forms of calls
    statements  builds and runs the kernel
"""
