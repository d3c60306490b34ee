"""torch's autograd serves one accelerator. Once that is the npu, backward through a CUDA tensor fails an assertion."""

import functools
from typing import Any

import torch

_ASSERTION = "opt_ready_stream && opt_parent_stream"


def explain_its_failure() -> None:
    run_backward = torch.autograd._engine_run_backward

    @functools.wraps(run_backward)
    def explaining(*args: Any, **kwargs: Any) -> Any:
        try:
            return run_backward(*args, **kwargs)
        except RuntimeError as error:
            if _ASSERTION not in str(error):
                raise
            raise RuntimeError(
                "torch cannot run backward through CUDA tensors in a process that has the npu. Move the tensors to "
                "the npu, or train on CUDA in a process that does not bring it up."
            ) from error

    torch.autograd._engine_run_backward = explaining
