// One graph's life: empty, capturing, ready to replay, and empty again after reset.
#pragma once

#include <memory>
#include <mutex>

#include "fork_safe_mutex.h"
#include "recording.h"
#include "stream.h"

struct AscendcGraph {
 public:
  ~AscendcGraph() { drop(); }

  void begin(AscendcStream& stream, AscendcPoolId pool, AscendcCaptureMode mode);
  void end(AscendcStream& stream);
  void replay(AscendcStream& stream);
  void reset();

  // `caller` completes the error for a graph that holds no capture.
  std::shared_ptr<ascendc::runtime::Recording> recording(const char* caller);

 private:
  void drop();

  ascendc::runtime::ForkSafeMutex state_mutex_;
  uint64_t capture_id_ = 0;
  std::shared_ptr<ascendc::runtime::Recording> recording_;
};
