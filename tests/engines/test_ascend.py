"""The ascend engine, with `ascendc run` standing in for the vendor's compiler and torch_npu."""

import shlex

import pytest

from support import ASCENDC, ascendc_command, run_python

ON_ASCEND = {"ASCENDC_ENGINE": "ascend"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vendor") / "demo"
    ascendc_command("new", folder, "--sample", "reduction")
    return folder


@pytest.mark.slow
def test_an_op_folder_passes_its_checks_through_bisheng(project, tmp_path):
    log, spy = tmp_path / "log", tmp_path / "bisheng"
    real = f"{ascendc_command('env', 'ASCEND_HOME_PATH').strip()}/bin/bisheng"
    spy.write_text(f'#!/bin/sh\necho "$@" >> {shlex.quote(str(log))}\nexec {shlex.quote(real)} "$@"\n')
    spy.chmod(0o700)
    script = f"PATH={shlex.quote(str(tmp_path))}:$PATH {shlex.join(ASCENDC)} test --dtype float16"
    assert ascendc_command("run", "sh", "-c", script, cwd=project, **ON_ASCEND).endswith("1 passed, 0 failed\n")
    calls = log.read_text().splitlines()
    assert len(calls) == 2
    assert all(call.startswith("-x asc --npu-arch=dav-2201 -shared -fPIC -std=c++17 ") for call in calls)


def test_every_kind_of_argument_the_stream_and_faults(tmp_path):
    (tmp_path / "kernel.asc").write_text("""#include "kernel_operator.h"
        enum class Mode : int8_t { kOff, kOn };
        namespace ns { struct Pair { int16_t a; double b; }; }
        __global__ __aicore__ void mix(__gm__ float* out, ns::Pair pair, Mode mode, half h, GM_ADDR data) {
          out[0] = pair.a + pair.b + float(h) + data[1] + BIAS;
          if (mode == Mode::kOff) AscendC::TBuf<>().Get<float>();
        }""")
    code = """
        import pytest, torch, ascendc
        kernels = ascendc.load("kernel.asc", defines={"BIAS": 10000})
        out, pair = torch.zeros(1, device="npu"), kernels.struct("Pair")(a=1, b=20.0)
        assert (ascendc.platform().blocks, ascendc.platform().name) == (48, "Ascend910B1")
        graph = torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            kernels.mix[1](out, pair, 1, 0.5, bytes([0, 200]))
        assert out.item() == 0
        graph.replay()
        assert out.item() == 10221.5
        with pytest.raises(ascendc.KernelError, match="kernel.asc:6"):
            kernels.mix[1](out, pair, 0, 0.5, bytes(2))
        kernels = ascendc.load("kernel.asc", defines={"BIAS": 10000})
        with open("kernel.asc", "a") as file:
            file.write("// Edited.")
        with pytest.raises(ascendc.BuildError, match="has changed since it was loaded"):
            kernels.mix[1]
    """
    run_python(code, launcher=[*ASCENDC, "run"], cwd=tmp_path, **ON_ASCEND)


@pytest.mark.parametrize(("has_card", "engine"), [(True, "ascend"), (False, "host")])
@pytest.mark.slow
def test_a_torch_npu_that_reports_a_device_is_left_in_charge(has_card, engine, tmp_path):
    (tmp_path / "torch_npu.py").write_text(
        f"import types; npu = types.SimpleNamespace(is_available=lambda: {has_card})"
    )
    code = f"""
        import sys, torch, ascendc

        @ascendc.op("demo::same", dtypes=[torch.float32])
        def same(x: torch.Tensor) -> torch.Tensor:
            return torch.empty_like(x)

        sdk_owns_device = {engine == "host"}
        assert ("ascendc.npu" in sys.modules) == hasattr(torch, "npu") == sdk_owns_device
        assert ("npugraph_ex" in torch.compiler.list_backends()) == sdk_owns_device
    """
    run_python(code, cwd=tmp_path, ASCENDC_ENGINE="")


@pytest.mark.slow
def test_the_engine_says_what_it_lacks():
    assert "needs torch_npu" in run_python("import ascendc_ops", check=False, **ON_ASCEND).stderr
