"""Switches that choose among the vendor's kernels and layouts. Scripts set them, but they change no result here."""

allow_internal_format = False


def set_compile_mode(jit_compile: bool = False) -> None:
    """Accepted, and has no effect."""
