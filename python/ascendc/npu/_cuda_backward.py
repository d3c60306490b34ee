"""Explains the assertion that backward through a CUDA tensor hits, since torch's one accelerator is then the npu."""

import functools
from typing import Any

import torch

_ASSERTION = "opt_ready_stream && opt_parent_stream"


def install_error_message() -> None:
    run_backward = torch.autograd._engine_run_backward

    @functools.wraps(run_backward)
    def run_and_explain(*args: Any, **kwargs: Any) -> Any:
        try:
            return run_backward(*args, **kwargs)
        except RuntimeError as error:
            if _ASSERTION not in str(error):
                raise
            raise RuntimeError(
                "torch cannot run backward through CUDA tensors in a process that has the npu. Move the tensors to "
                "the npu, or train on CUDA in a process that does not bring it up."
            ) from error

    torch.autograd._engine_run_backward = run_and_explain
