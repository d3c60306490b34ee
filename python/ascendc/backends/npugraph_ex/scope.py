"""Scopes that give hints to a card's scheduler. They change no value, so here they only check their arguments."""

import contextlib

import torch

__all__ = ["deterministic", "limit_core_num"]


def limit_core_num(
    op_aicore_num: int, op_vectorcore_num: int, stream: torch.Stream | None = None
) -> contextlib.AbstractContextManager[None]:
    for name, count in (("op_aicore_num", op_aicore_num), ("op_vectorcore_num", op_vectorcore_num)):
        if not isinstance(count, int) or count < 0:
            raise ValueError(f"{name} must be a number of cores, but got {count!r}.")
    return contextlib.nullcontext()


def deterministic(level: int) -> contextlib.AbstractContextManager[None]:
    if not isinstance(level, int) or level < 0:
        raise ValueError(f"level must be an int of at least 0, but got {level!r}.")
    return contextlib.nullcontext()
