// The CUDA graph behind a capture that no framework wraps.
#pragma once

#include "device.h"
#include "graph/capture.h"

namespace ascendc::runtime::cuda {

class CudaGraph final : public DeviceGraph {
 public:
  static void begin(const Stream& stream) {
    constexpr int kRelaxed = 2;  // The runtime applies the capture's mode itself.
    const Context context(stream.device);
    check(driver().cuStreamBeginCapture(stream_of(stream), kRelaxed), "Beginning a capture");
  }

  // Ends the stream's capture.
  explicit CudaGraph(const Stream& stream) : device_(stream.device) {
    const Context context(device_);
    Handle captured = nullptr;
    check(driver().cuStreamEndCapture(stream_of(stream), &captured), "Ending a capture");
    const int result = driver().cuGraphInstantiateWithFlags(&executable_, captured, 0);
    driver().cuGraphDestroy(captured);
    check(result, "Preparing a graph");
  }

  ~CudaGraph() override {
    const Context context(device_);
    // A replay may still use the graph's memory, which is freed next. The wait would break another capture.
    if (!is_any_capture_running()) driver().cuCtxSynchronize();
    driver().cuGraphExecDestroy(executable_);
  }

  void launch(const Stream& stream) override {
    const Context context(device_);
    check(driver().cuGraphLaunch(executable_, stream_of(stream)), "A replay");
  }

 private:
  const int device_;
  Handle executable_ = nullptr;
};

}  // namespace ascendc::runtime::cuda
