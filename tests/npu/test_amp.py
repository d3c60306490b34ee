"""Autocast, the gradient scaler and optimizers on the npu."""

import copy

import pytest
import torch
import torch.nn.functional as F

pytestmark = pytest.mark.torch_internals


@pytest.mark.parametrize("low", [torch.float16, torch.bfloat16])
def test_each_autocast_policy(low):
    full = torch.randn(4, 4, device="npu")
    half = full.to(low)
    with torch.npu.amp.autocast(dtype=low):
        assert torch.npu.is_autocast_enabled()
        assert torch.equal(F.linear(full, full), F.linear(half, half))
        assert torch.einsum("ij,jk->ik", full, full).dtype == low
        assert half.exp().dtype == F.layer_norm(half, [4]).dtype == torch.float32
        assert (half.sum().dtype, half.sum(dtype=low).dtype) == (torch.float32, low)
        assert (half.addcmul(half, full).dtype, half.addcmul(half, half).dtype) == (torch.float32, low)
        assert (half.relu().dtype, (full.double() @ full.double()).dtype) == (low, torch.float64)
        assert (full.cpu() @ full.cpu()).dtype == torch.float32


def test_the_grad_scaler_skips_an_overflowing_step():
    weight = torch.nn.Parameter(torch.ones(1, 1, device="npu"))
    optimizer, scaler = torch.optim.SGD([weight], lr=1), torch.npu.amp.GradScaler()
    for expected in (1, 0):  # 65536 overflows float16, and half of it does not.
        optimizer.zero_grad()
        with torch.autocast("npu"):
            loss = F.linear(torch.ones(1, device="npu"), weight).sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        assert (weight.item(), scaler.get_scale()) == (expected, 32768)


@pytest.mark.parametrize("is_fused", [False, True])
def test_a_scaler_that_is_not_dynamic_keeps_its_scale_and_skips_nothing(is_fused):
    weight = torch.nn.Parameter(torch.ones(1, device="npu"))
    optimizer, scaler = torch.optim.SGD([weight], lr=1, fused=is_fused), torch.npu.amp.GradScaler()
    scaler.load_state_dict(torch.npu.amp.GradScaler(8.0, 2.0, 0.5, 1, False).state_dict())
    for factor, expected in ((1, 0), (torch.inf, -torch.inf)):
        optimizer.zero_grad()
        scaler.scale(weight * factor).backward()
        assert weight.grad.item() == 8 * factor
        scaler.step(optimizer)
        scaler.update()
        assert (weight.item(), scaler.get_scale()) == (expected, 8)
    assert not torch.npu.amp.GradScaler(8.0, 2.0, 0.5, 1, True, False).is_enabled()


@pytest.mark.parametrize("options", [{"foreach": False}, {"foreach": True}, {"fused": True}, {"capturable": True}])
def test_adamw_matches_the_cpu(options):
    on_cpu, x = torch.nn.Linear(4, 4), torch.randn(8, 4)
    on_npu = copy.deepcopy(on_cpu).npu()
    for model, given, chosen in ((on_cpu, x, {}), (on_npu, x.npu(), options)):
        optimizer = torch.optim.AdamW(model.parameters(), **chosen)
        for _ in range(3):
            optimizer.zero_grad()
            model(given).square().sum().backward()
            optimizer.step()
    torch.testing.assert_close(on_npu.state_dict(), on_cpu.state_dict(), check_device=False)
