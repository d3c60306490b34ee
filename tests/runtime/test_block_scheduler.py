"""A kernel that crashes or never ends becomes an exception, and the process goes on."""

import contextlib
import signal
import threading

import pytest
import torch

import ascendc
from runtime.signalling import signalled
from support import capture, run_python, source_file

pytestmark = pytest.mark.only_on("host")

CRASHES = {
    "null": ("*(volatile int*)nothing", "raw pointer that is null"),
    "wild": ("*(volatile int*)(nothing + (1ll << 45))", r"raw pointer that is invalid \(0x200000000000\)"),
    "in the C library": ('printf("%s", (char*)nothing + 8)', "raw pointer"),
    "huge array": ("huge(one)", "overflowed its stack"),
    "recursion": ("recurse(flags, one)", "overflowed its stack"),
    "array overrun": ("overrun(one)", "past the end of a local array"),
    "trap": ("(__builtin_trap(), 0)", "reached a trap"),
    "abort": ("(__builtin_abort(), 0)", "aborted"),
    "assert": ("(assert(one == 2), 0)", r"kernel.asc:\d+: assert: one == 2 is false"),
    "quotient": ("INT32_MIN / -one", r"kernel.asc:\d+: integer division of the lowest"),
    "remainder": ("INT32_MIN % -one", r"kernel.asc:\d+: integer division of the lowest"),
    "long quotient": ("INT64_MIN / -int64_t{one}", r"kernel.asc:\d+: integer division of the lowest"),
    "long remainder": ("INT64_MIN % -int64_t{one}", r"kernel.asc:\d+: integer division of the lowest"),
}
LOOPS = {
    "no call": "while (*(volatile int*)flags.GetPhyAddr() == 0) continue",
    "polling": "while (flags.GetValue(0) == 0) PipeBarrier<PIPE_ALL>()",
    "copying": "while (*(volatile int*)flags.GetPhyAddr() == 0) DataCopy(tile, tile[8192], 8192)",
}
SOURCE = f"""
#include "kernel_operator.h"
using namespace AscendC;

__attribute__((noinline)) int huge(int one) {{
  volatile int values[40'000'000];
  return values[one] = 1;
}}

__attribute__((noinline)) int recurse(const GlobalTensor<int>& flags, int depth) {{
  const volatile int kept = depth == 0 ? 0 : flags.GetValue(0) + recurse(flags, depth + 1);
  return kept;
}}

__attribute__((noinline)) int overrun(int one) {{
  int values[8];
  int* volatile start = values;
  for (volatile int *next = start, *end = next + (one << 20); next != end; ++next) *next = -1;
  return 0;
}}

// One block crashes or loops, optionally between two barriers.
__global__ __aicore__ void misbehave(GM_ADDR memory, GM_ADDR nothing, int kind, int faulty_block, bool has_barriers,
                                     int one) {{
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 65536);
  const LocalTensor<int> tile = buffer.Get<int>();
  GlobalTensor<int> flags;
  flags.SetGlobalBuffer((__gm__ int*)memory);
  if (has_barriers) SyncAll();
  switch (GetBlockIdx() == faulty_block ? kind : -1) {{
    {" ".join(f"case {number}: flags.SetValue(8, {code}); break;" for number, (code, _) in enumerate(CRASHES.values()))}
    {" ".join(f"case {number}: {code}; break;" for number, code in enumerate(LOOPS.values(), len(CRASHES)))}
  }}
  if (has_barriers) SyncAll();
  flags.SetValue(16 + 16 * GetBlockIdx(), 1);
}}
"""
KINDS = [*CRASHES, *LOOPS]
SETTINGS = ["plain", "on a worker", "among waiting blocks", "waiting on workers", "in a replay", "checked"]


@pytest.fixture(scope="module")
def misbehave(load_source):
    return load_source(SOURCE).misbehave[4]


@contextlib.contextmanager
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def launch(misbehave, setting, kind, faulty_block, memory=None):
    if memory is None:
        memory = torch.zeros(1 << 16 if "worker" in setting else 128, dtype=torch.int32, device="npu")
    arguments = memory, None, KINDS.index(kind), faulty_block, "waiting" in setting, 1
    with two_threads(), ascendc.check(setting == "checked"):
        capture(lambda: misbehave(*arguments))[0].replay() if setting == "in a replay" else misbehave(*arguments)
    return memory[16:80:16].tolist()


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_crash_is_an_error_and_the_next_launch_works(misbehave, setting):
    for kind, (_, message) in CRASHES.items():
        with pytest.raises(ascendc.KernelError, match=rf"{message}.*\n  in kernel misbehave, block 3 of 4"):
            launch(misbehave, setting, kind, faulty_block=3)
        assert launch(misbehave, setting, kind, faulty_block=-1) == [1] * 4


def test_a_crash_on_a_thread_with_a_small_stack(misbehave):
    errors = []

    def run():
        with pytest.raises(ascendc.KernelError, match="overflowed its stack") as caught:
            launch(misbehave, "plain", "recursion", faulty_block=0)
        errors.append(caught.value)

    previous = threading.stack_size(512 << 10)
    (thread := threading.Thread(target=run)).start()
    threading.stack_size(previous)
    thread.join()
    assert len(errors) == 1


def test_a_crash_leaves_the_float_modes_alone(misbehave):
    torch.set_flush_denormal(True)
    try:
        with pytest.raises(ascendc.KernelError):
            launch(misbehave, "plain", "null", faulty_block=0)
        assert (torch.tensor(1e-30) * 1e-10).item() == 0
    finally:
        torch.set_flush_denormal(False)


@pytest.mark.parametrize("flushes", [False, True])
def test_a_large_launch_has_the_float_modes_of_a_small_one(load_source, flushes):
    square = load_source("__global__ void square(__gm__ float* x) { x[block_idx] *= x[block_idx]; }").square[2]
    with two_threads():
        small, large = (torch.full((size,), 1e-20, device="npu") for size in (2, 1 << 20))
        torch.set_flush_denormal(flushes)
        square(small), square(large)
        torch.set_flush_denormal(False)
    assert [value == 0 for value in small.tolist() + large[:2].tolist()] == [flushes] * 4


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("kind", ["no call", *(pytest.param(kind, marks=pytest.mark.slow) for kind in list(LOOPS)[1:])])
def test_ctrl_c_ends_a_loop_and_the_next_launch_works(misbehave, setting, kind):
    assert launch(misbehave, setting, kind, faulty_block=-1) == [1] * 4  # Builds before the timer starts.
    with pytest.raises(KeyboardInterrupt), signalled(signal.default_int_handler):
        launch(misbehave, setting, kind, faulty_block=3)
    assert launch(misbehave, setting, kind, faulty_block=-1) == [1] * 4


def test_a_signal_handler_may_launch_and_let_the_kernel_go_on(misbehave):
    memory, inner = torch.zeros(128, dtype=torch.int32, device="npu"), []

    def release(*_):
        inner.extend(launch(misbehave, "among waiting blocks", "null", faulty_block=-1))
        memory[0] = 1

    with signalled(release):
        assert launch(misbehave, "among waiting blocks", "no call", faulty_block=1, memory=memory) == [1] * 4
    assert inner == [1] * 4


@pytest.mark.slow
def test_beside_faulthandler_in_a_child_and_in_a_backward_pass():
    script = f"""
        import ctypes, faulthandler, os, signal, threading, torch, ascendc, ascendc.npu
        faulthandler.enable()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        misbehave = ascendc.load({str(source_file(SOURCE.lstrip()))!r}).misbehave[1]
        memory = torch.zeros(64, device="npu")

        def report(action):
            try:
                try:
                    action()
                finally:
                    threading.Event().wait(0.1)
            except (ascendc.KernelError, KeyboardInterrupt) as error:
                print(type(error).__name__, flush=True)

        def loop(*_):
            threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
            misbehave(memory, None, {KINDS.index("no call")}, 0, False, 1)

        report(lambda: misbehave(memory, None, 0, 0, False, 1))
        if os.fork() == 0:
            report(loop)
            os._exit(0)
        os.wait()
        x = torch.ones(1, device="npu", requires_grad=True)
        x.register_hook(loop)
        report(x.neg().backward)
        ctypes.string_at(8)
    """
    done = run_python(script, check=False)
    assert done.stdout.split() == ["KernelError", "KeyboardInterrupt", "KeyboardInterrupt"], done.stderr
    assert done.returncode == -signal.SIGSEGV
    assert done.stderr.count("Fatal Python error") == 1
    assert "string_at" in done.stderr


@pytest.mark.slow
def test_a_debug_build_names_the_line(load_source, monkeypatch):
    text = "__global__ void read(__gm__ int* x) {\n  *x = 1;\n}"
    with pytest.raises(ascendc.KernelError, match="build it with ASCENDC_DEBUG=1"):
        load_source(text).read[1](None)
    monkeypatch.setenv("ASCENDC_DEBUG", "1")
    with pytest.raises(ascendc.KernelError, match=r"kernel\.asc:2: the kernel used a raw pointer that is null"):
        load_source(text).read[1](None)
