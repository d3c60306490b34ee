"""What bringing the device up does, and does not do, to the rest of the process."""

import pytest
import torch

from support import run_python

pytestmark = pytest.mark.torch_internals


def test_nothing_happens_unasked():
    run_python("""
        import importlib.util, sys
        import ascendc
        assert "torch" not in sys.modules
        import torch
        ascendc.op, ascendc.load, ascendc.platform()
        assert not hasattr(torch, "npu")
        assert importlib.util.find_spec("torch_npu") is None

        import ascendc.npu
        assert torch.npu is ascendc.npu
        assert not hasattr(torch.ops.ascendc_ops, "ascendc_add")
        import ascendc_ops
        x = torch.ones(1, device="npu")
        assert torch.ops.ascendc_ops.ascendc_add(x, x).item() == 2
        assert "torch._dynamo" not in sys.modules
    """)


@pytest.mark.parametrize(
    "imports", ["torch._inductor.compile_fx, ascendc.npu", "ascendc.npu, torch._inductor.compile_fx"]
)
@pytest.mark.slow
def test_the_compile_backends_are_registered_in_either_order(imports):
    run_python(f"""
        import torch, {imports}
        assert "npugraph_ex" in torch.compiler.list_backends()
        assert "npu" in torch._inductor.codegen.common.custom_backend_passes
    """)


@pytest.mark.slow
def test_looking_for_dynamo_or_inductor_registers_nothing_until_the_import():
    run_python("""
        import importlib.util, sys, torch, ascendc.npu
        for module, registration in [
            ("torch._dynamo", "ascendc.backends._registration"),
            ("torch._inductor.compile_fx", "ascendc.backends._inductor.registration"),
        ]:
            assert importlib.util.find_spec(module) is not None
            assert module not in sys.modules and registration not in sys.modules
            importlib.import_module(module)
            assert registration in sys.modules
    """)


def test_the_npu_is_torchs_accelerator():
    assert torch.accelerator.current_accelerator().type == "npu"
    assert torch.accelerator.device_count() == torch.npu.device_count()
    torch.ones(1 << 22, device="npu")
    reserved = torch.accelerator.memory_reserved()
    torch.accelerator.empty_cache()
    assert torch.accelerator.memory_reserved() < reserved


@pytest.mark.slow
def test_a_backward_pass_before_the_import():
    done = run_python("""
        import torch
        torch.ones(1, requires_grad=True).sum().backward()
        import ascendc.npu
        x = torch.ones(2, device="npu", requires_grad=True)
        (x * 3).sum().backward()
        assert x.grad.tolist() == [3, 3]
    """)
    assert torch.cuda.is_available() or "before the first backward" in done.stderr


@pytest.mark.only_on("host")
@pytest.mark.slow
def test_a_forked_child_runs_forward_and_refuses_backward():
    run_python("""
        import os, torch, ascendc_ops
        x = torch.ones(1 << 20, device="npu", requires_grad=True)
        torch.ops.ascendc_ops.ascendc_add(x, x).sum().backward()
        if os.fork() == 0:
            y = torch.ops.ascendc_ops.ascendc_add(x, x).abs()[-1]
            try:
                y.backward()
            except RuntimeError as error:
                os._exit(0 if y.item() == 2 and "fork" in str(error) else 1)
            os._exit(2)
        assert os.wait()[1] == 0
        assert [int(batch) for batch in torch.utils.data.DataLoader(range(3), num_workers=1)] == [0, 1, 2]
    """)


@pytest.mark.slow
def test_collectives_refuse_npu_tensors(tmp_path):
    done = run_python(
        f"""
        import torch, ascendc.npu
        torch.distributed.init_process_group("gloo", "file://{tmp_path}/store", rank=0, world_size=1)
        torch.distributed.all_reduce(torch.ones(1, device="npu"))
        """,
        check=False,
        GLOO_SOCKET_IFNAME="lo",
    )
    assert done.returncode == 1
    assert "npu" in done.stderr.split("Error: ")[1]


@pytest.mark.slow
def test_exit_with_a_live_graph_and_an_open_capture():
    run_python("""
        import torch, ascendc.npu
        x = torch.ones(3, device="npu")
        finished, unfinished = torch.npu.NPUGraph(), torch.npu.NPUGraph()
        with torch.npu.graph(finished):
            y = x + torch.rand_like(x)
        torch.npu.set_stream(torch.npu.Stream())
        unfinished.capture_begin()
        z = x * 2
    """)


@pytest.mark.slow
def test_exit_straight_after_a_backward_pass():
    # One core and no forced switch of the GIL keep the autograd thread behind the main one.
    run_python("""
        import os, sys, torch, ascendc_ops
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        sys.setswitchinterval(100)
        x = torch.ones(4, device="npu", requires_grad=True)
        torch.ops.ascendc_ops.ascendc_add(x, x).sum().backward()
    """)


@pytest.mark.slow
def test_a_seed_set_before_the_import_counts():
    done = run_python("import torch; torch.manual_seed(7); import ascendc.npu; print(torch.npu.initial_seed())")
    assert done.stdout.split() == ["7"]


@pytest.mark.parametrize(
    ("variable", "remedy"),
    [("ASCENDC_ENGINE", "host"), ("ASCENDC_SOC", "Ascend910B4"), ("ASCENDC_ISA", "portable")],
)
@pytest.mark.slow
def test_a_bad_setting_names_the_choices(variable, remedy):
    last_line = run_python("import ascendc.npu", check=False, **{variable: "bogus"}).stderr.splitlines()[-1]
    assert f"{variable}=bogus" in last_line
    assert remedy in last_line


@pytest.mark.slow
def test_another_backend_is_left_alone():
    code = "import torch; torch.utils.rename_privateuse1_backend('other'); import ascendc.npu"
    assert "already registered 'other'" in run_python(code, check=False).stderr
