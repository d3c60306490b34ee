import pytest
import torch


def test_integers_sort_as_floats_with_minus_one_first():
    values, indices = torch.tensor([5, -1, 0, 1 << 24, -1], dtype=torch.int32).npu().view(torch.float32).sort()
    assert values.view(torch.int32).tolist() == [-1, -1, 0, 5, 1 << 24]
    assert indices.tolist() == [1, 4, 2, 0, 3]


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dim", [0, 1])
def test_other_floats_sort_as_on_the_cpu(dim, descending):
    special = [0.0, -0.0, torch.inf, -torch.inf, torch.nan, (torch.zeros(()) / 0).item(), 1e-45, -1e-45]
    x = torch.cat([torch.randn(8), torch.tensor(special)]).repeat(2)[torch.randperm(32)].view(4, 8).T
    results = [x.to(device).sort(stable=True, dim=dim, descending=descending) for device in ("npu", "cpu")]
    torch.testing.assert_close(*results, rtol=0, atol=0, equal_nan=True, check_device=False)


def test_a_sort_has_its_gradient():
    x = torch.tensor([3.0, 1.0, 2.0], device="npu", requires_grad=True)
    x.sort().values[0].backward()
    assert x.grad.tolist() == [0, 1, 0]
