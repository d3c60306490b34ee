"""The error for a backward pass through CUDA tensors."""

import pytest
import torch

pytestmark = [pytest.mark.torch_internals, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]


def test_backward_through_cuda_names_the_cause_and_the_remedy():
    x = torch.ones(2, device="cuda", requires_grad=True)
    with pytest.raises(RuntimeError, match="Move the tensors to the npu"):
        (x * 3).sum().backward()
    x = x.detach().to("npu").requires_grad_()
    (x * 3).sum().backward()
    assert x.grad.tolist() == [3, 3]
