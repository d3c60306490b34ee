import torch

OBSERVER = """
namespace ascendc::observer {
inline constexpr bool kIsPresent = true;
inline void limit(lang::Call, const char*, uint64_t, uint64_t) {}
inline void access(lang::Call call, pipe_t pipe, lang::Space space, lang::Use use, uint64_t, lang::Extent extent) {
  engine::print("%d %s pipe %d %s %s %d\\n", call.site.line, call.name, pipe, space == lang::Space::kUb ? "ub" : "gm",
                use == lang::Use::kRead ? "read" : "write", int(extent.span()));
}
inline void sync(lang::Call call, lang::SyncStep step, pipe_t from, pipe_t to, int event) {
  engine::print("%d sync %d pipes %d %d id %d\\n", call.site.line, int(step), from, to, event);
}
inline void buffer(lang::Call call, lang::BufferStep, pipe_t from, pipe_t to, uint32_t address, uint32_t bytes) {
  engine::print("%d %s pipes %d %d at %u+%u\\n", call.site.line, call.name, from, to, address, bytes);
}
}
"""
SOURCE = """
__global__ __aicore__ void watched(__gm__ float* x) {
  TPipe pipe; TQue<TPosition::VECIN, 1> queue; GlobalTensor<float> gm; gm.SetGlobalBuffer(x);
  pipe.InitBuffer(queue, 1, 60);
  auto t = queue.AllocTensor<float>();
  DataCopy(t, gm, 16);
  SetFlag<HardEvent::MTE2_V>(static_cast<event_t>(pipe.FetchEventID(HardEvent::MTE2_V)));
  wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
  Exp(t, t, 3);
  PipeBarrier<PIPE_ALL>();
  gm.SetValue(0, t.GetValue(0));
}
"""
S, V, MTE2, ALL = 0, 1, 4, 6


def test_an_observer_sees_each_step_with_its_line(build, launch, tmp_path, capfd):
    (tmp_path / "watch.h").write_text(OBSERVER)
    kernels = build(SOURCE, defines={"ASCENDC_OBSERVER": '"watch.h"'}, include_dirs=[tmp_path])
    assert launch(kernels.watched, torch.zeros(16))[0][0] == 1
    assert capfd.readouterr().out.splitlines() == [
        f"3 InitBuffer pipes {MTE2} {V} at 0+64",
        f"4 AllocTensor pipes {MTE2} {V} at 0+64",
        f"5 DataCopy pipe {MTE2} gm read 64",
        f"5 DataCopy pipe {MTE2} ub write 64",
        f"6 sync 0 pipes {MTE2} {V} id 0",
        f"7 sync 1 pipes {MTE2} {V} id 0",
        f"8 Exp pipe {V} ub read 12",
        f"8 Exp pipe {V} ub write 12",
        f"9 sync 2 pipes {ALL} {ALL} id 0",
        f"10 GetValue pipe {S} ub read 4",
        f"10 SetValue pipe {S} gm write 4",
    ]
