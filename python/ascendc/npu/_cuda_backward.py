"""Explains why a backward pass through CUDA tensors fails in a process that has the npu."""

import functools
from typing import Any

import torch


def explain_cuda_backward() -> None:
    """Backward through a CUDA tensor fails an assertion, because torch's one accelerator is the npu."""
    run_backward = torch.autograd._engine_run_backward

    @functools.wraps(run_backward)
    def run_and_explain(*args: Any, **kwargs: Any) -> Any:
        try:
            return run_backward(*args, **kwargs)
        except RuntimeError as error:
            if "opt_ready_stream && opt_parent_stream" not in str(error):
                raise
            raise RuntimeError(
                "torch cannot run backward through CUDA tensors in a process that has the npu. Move the tensors to "
                "the npu, or train on CUDA in a process that does not bring it up."
            ) from error

    torch.autograd._engine_run_backward = run_and_explain
