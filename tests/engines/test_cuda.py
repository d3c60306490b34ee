"""What is particular to the cuda engine. The rest of the suite runs on it too, with ASCENDC_ENGINE=cuda."""

import signal
import threading

import pytest
import torch

import ascendc
from support import capture, run_python

on_cuda = pytest.mark.only_on("cuda")

SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;
__global__ __aicore__ void count(GM_ADDR x, int times) {
  TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, 4096);
  LocalTensor<int> ub = buffer.Get<int>();
  volatile __gm__ int* counter = (__gm__ int*)x + GetBlockIdx();
  Duplicate(ub, 0, 1024);
  for (int at = 0; at < times; ++at) Adds(ub, ub, 1, 1024), *counter += ub(1023) - at;
}
struct Tiling { int length, step; };
__global__ __aicore__ void add_step(GM_ADDR x, int reserved, GM_ADDR tiling) {
  GET_TILING_DATA_WITH_STRUCT(Tiling, data, tiling);
  TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, reserved);
  LocalTensor<int> ub = buffer.Get<int>();
  GlobalTensor<int> gm; gm.SetGlobalBuffer((__gm__ int*)x);
  DataCopy(ub, gm, data.length);
  Adds(ub, ub, data.step, data.length);
  DataCopy(gm, ub, data.length);
}
__global__ __aicore__ void await_last_block(GM_ADDR x, int is_released) {
  GlobalTensor<int> flag; flag.SetGlobalBuffer((__gm__ int*)x);
  if (GetBlockIdx() == GetBlockNum() - 1) flag.SetValue(0, is_released);
  while (flag.GetValue(0) == 0) continue;
}
"""


@pytest.fixture(scope="module")
def kernels(load_source):
    return load_source(SOURCE)


def zeros(count):
    return torch.zeros(count, dtype=torch.int32, device="npu")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_it_says_so():
    done = run_python("import ascendc_ops", check=False, ASCENDC_ENGINE="cuda")
    assert "ASCENDC_ENGINE=cuda needs an NVIDIA GPU" in done.stderr


def test_a_raw_update_happens_once(kernels):
    counters = zeros(300)
    kernels.count[300](counters, 1000)
    assert counters.unique().tolist() == [1000]


def test_repeated_launches_in_a_graph_keep_their_own_tiling_and_tensors(kernels):
    """On the cuda engine, the third of each is specialised."""
    first, second = zeros(4096), zeros(4096)

    def launch_all():
        for step in (1, 100):
            for x in (first, second, first, second, first):
                kernels.add_step[1](x, 16384, kernels.struct("Tiling")(length=4096, step=step))

    graph, _ = capture(launch_all)
    graph.replay()
    assert (first.unique().tolist(), second.unique().tolist()) == ([303], [202])


@on_cuda
def test_ub_ends_after_the_last_buffer(kernels):
    with pytest.raises(ascendc.KernelError, match=r"kernel\.asc:16: DataCopy: .* past the last buffer.*=scalar"):
        kernels.add_step[1](zeros(4096), 32, kernels.struct("Tiling")(length=4096, step=1))


@on_cuda
def test_a_fault_shows_at_the_next_wait_and_the_device_goes_on(tmp_path):
    (tmp_path / "kernel.asc").write_text('#include "kernel_operator.h"\n__global__ void stop() { AscendC::Trap(); }')
    code = """
        import pytest, torch, ascendc
        stop, x, graph = ascendc.load("kernel.asc").stop, torch.ones(2, device="npu"), torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            stop[500]()
        for launch in (stop[500], graph.replay):
            for wait in (torch.npu.synchronize, x.cpu, x[0].item):
                launch()
                with pytest.raises(ascendc.KernelError, match="kernel.asc:2: Trap"):
                    wait()
        assert (x + x).tolist() == [2, 2]
    """
    run_python(code, cwd=tmp_path, ASCEND_LAUNCH_BLOCKING="0")


@on_cuda
@pytest.mark.parametrize("needs_the_host", [lambda x: torch.normal(x, x), torch.linalg.eigh, torch.linalg.eigvals])
def test_the_device_still_works_after_cuda_refuses_a_capture(needs_the_host):
    x = torch.eye(3, device="npu")
    with pytest.raises(RuntimeError, match="cannot be captured on the cuda engine"):
        capture(lambda: needs_the_host(x))
    needs_the_host(x)
    assert torch.rand(100, device="npu").unique().numel() > 90
    torch.npu.empty_cache()
    reserved = torch.npu.memory_reserved()
    torch.empty(1 << 30, dtype=torch.uint8, device="npu")
    torch.npu.empty_cache()
    assert torch.npu.memory_reserved() == reserved


@on_cuda
def test_tensors_move_to_and_from_cuda():
    x = torch.arange(4, device="cuda")
    assert (x.to("npu") * 2).to("cuda").tolist() == [0, 2, 4, 6]


@on_cuda
def test_what_needs_the_host_engine_says_so():
    with pytest.raises(NotImplementedError, match="checker needs the host engine"), ascendc.check():
        pass
    assert "checker needs the host engine" in run_python("import ascendc_ops", check=False, ASCENDC_CHECK="1").stderr
    with pytest.raises(ascendc.GraphError, match="ASCENDC_ENGINE=host"):
        torch.npu.ExternalEvent()
    with pytest.raises(ascendc.GraphError, match="ASCENDC_ENGINE=host"):
        capture(lambda: torch.npu.graph_task_group_begin(torch.npu.current_stream()))


@on_cuda
def test_ctrl_c_ends_a_poll_and_the_device_goes_on(kernels):
    flag = zeros(8)
    kernels.await_last_block[2](zeros(8), 1)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        kernels.await_last_block[2](flag, 0)
    kernels.await_last_block[2](flag, 1)
    assert flag[0].item() == 1


@on_cuda
@pytest.mark.slow
def test_polling_for_a_block_that_cannot_start_is_an_error(kernels):
    with pytest.raises(ascendc.KernelError, match=r"at most platform\(\)\.vector_cores"):
        kernels.await_last_block[20000](zeros(8), 1)
    kernels.await_last_block[ascendc.platform().vector_cores](flag := zeros(8), 1)
    assert flag[0].item() == 1
