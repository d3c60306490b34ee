// One build of a kernel, loaded on one GPU.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "device.h"

namespace ascendc::runtime::cuda {

class Image {
 public:
  // Builds it on first use. It lasts as long as the process, since graphs refer to it.
  static Image& obtain(int device, const AscendcKernel& kernel, const AscendcCudaRequest& request);

  struct Plan {
    const Image* image;          // This one, or a specialisation of it.
    uint32_t threads, ub_bytes;  // Of shared memory.
  };

  // A build takes seconds, so a launch is specialised only once it has repeated. These are the launches that it takes.
  enum Patience : uint32_t { kAtOnce = 1, kOfCapture = 2, kOfLargeLaunch = 3, kForever = ~0u };

  // `constants` are the launch's arguments and tiling data, without the addresses of its operands.
  Plan plan(AscendcCudaRequest request, const std::vector<uint64_t>& constants, uint32_t blocks, void* parameter,
            Patience patience);

  uint32_t resident_blocks(uint32_t threads, uint32_t shared_bytes) const;

  const Handle function;
  const bool needs_resident_blocks;

 private:
  struct Seen {
    Plan plan;
    uint32_t launches = 0;
    bool is_specialised = false;
  };

  Image(int device, const AscendcCudaImage& built);

  static std::unique_ptr<Image> build(int device, const AscendcCudaRequest& request);
  uint32_t measure_footprint(uint32_t blocks, void* parameter);
  void forget_plain_launches();
  uint32_t threads_for(uint32_t ub_bytes) const;

  const int device_;
  const bool has_scalar_thread_;
  const uint32_t threads_holding_ub_;
  Handle probe_ = nullptr, probe_stream_ = nullptr;
  void* measured_ = nullptr;
  std::mutex mutex_;
  std::map<std::pair<uint32_t, std::vector<uint64_t>>, Seen> seen_;  // By blocks and constants.
  uint32_t specialisations_ = 0;
};

}  // namespace ascendc::runtime::cuda
