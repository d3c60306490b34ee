"""A script that was written for CUDA runs under transfer_to_npu."""

import pytest

from support import ASCENDC, run_python

pytestmark = [pytest.mark.slow, pytest.mark.torch_internals, pytest.mark.only_on("host")]

CUDA_SCRIPT = """
    import io, torch, torch_npu
    from torch_npu.contrib import transfer_to_npu
    from torch.testing import assert_close

    assert torch.cuda.is_available() and torch.cuda.device_count() == 2
    assert torch.cuda.get_device_capability() == torch.cuda.get_device_capability("cuda:1") == (0, 0)
    device, ones = torch.device("cuda", 1), torch.ones(2)
    with torch.device("cuda:1"):
        by_default = torch.ones(2)
    torch.save(ones, saved := io.BytesIO())
    made = [
        by_default, torch.ones(2, device="cuda:1"), torch.ones(2, device=1), torch.ones_like(ones, device=device),
        ones.to(device), ones.to(1), ones.cuda(1), ones.cuda(device), ones.new_ones(2, device=device),
        torch.nn.Linear(2, 2).to("cuda:1").bias, torch.nn.Linear(2, 2).cuda(1).bias,
        torch.nn.Linear(2, 2, device=device).bias, torch.load(io.BytesIO(saved.getvalue()), map_location="cuda:1"),
        torch.rand(2, device=device, generator=torch.Generator(device)), torch.fft.fftfreq(2, device=device),
        torch.load(io.BytesIO(saved.getvalue()), map_location=lambda storage, _: storage.cuda(1)),
    ]
    assert [(str(x.device), x.is_cuda) for x in made] == [("npu:1", True)] * len(made), made
    assert not ones.is_cuda and isinstance(torch.default_generator, torch.Generator)
    with torch.cuda.device(device):
        assert torch.npu.current_device() == 1

    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    assert torch.distributed.get_backend() == "hccl"
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh()).cuda()
    parallel = torch.nn.parallel.DistributedDataParallel(model, device_ids=[0])
    optimizer, scaler = torch.optim.AdamW(model.parameters()), torch.amp.GradScaler("cuda", 4)
    before = model[0].bias.clone()
    for x in torch.utils.data.DataLoader(torch.randn(8, 4), batch_size=4, pin_memory=True):
        with torch.autocast("cuda"):
            y = torch.utils.checkpoint.checkpoint(parallel, x.cuda(non_blocking=True), use_reentrant=False)
        assert y.dtype == torch.float16
        scaler.scale(y.sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert not torch.equal(model[0].bias, before)

    class InFloat32(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
        def forward(ctx, x):
            return x @ x

    def squared(x):
        return x @ x if torch.is_autocast_enabled("cuda") else None

    with torch.autocast("cuda", torch.bfloat16):
        square = torch.ones(2, 2, device="cuda")
        assert torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda") == torch.bfloat16
        assert InFloat32.apply(square.half()).dtype == torch.float32
        assert torch.compile(squared, backend="aot_eager", fullgraph=True)(square).dtype == torch.bfloat16
    assert not torch.is_autocast_enabled("cuda")

    x, graph = torch.zeros(3, 4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        y = model(x)
    x.normal_()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        graph.replay()
    torch.cuda.synchronize()
    assert_close(y, model(x))
    assert "aten::tanh.out" in {event.name for event in profile.events()}

    def step(x):
        return model(x.to("cuda")) + torch.ones(4, device="cuda") if x.is_cuda else -x

    for backend in ("npugraph_ex", "inductor"):
        assert_close(torch.compile(step, backend=backend, fullgraph=True)(x), step(x))
    assert torch.jit.script(step) is step
"""


def test_a_cuda_script_runs_unchanged():
    run_python(CUDA_SCRIPT, launcher=[*ASCENDC, "run"], GLOO_SOCKET_IFNAME="lo")
