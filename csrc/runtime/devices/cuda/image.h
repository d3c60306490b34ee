// One build of a kernel, loaded on one GPU.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "device.h"

namespace ascendc::runtime::cuda {

class Image {
 public:
  // Builds the image on first use. An image lasts as long as the process, since graphs refer to it.
  static Image& get_or_build(int device, const AscendcKernel& kernel, const AscendcCudaRequest& request);

  struct Plan {
    const Image* image;          // This image, or a specialisation of it.
    uint32_t threads, ub_bytes;  // `ub_bytes` is 0 if UB is in registers.
  };

  // How many times a launch must be seen before it gets a specialised build, which takes seconds.
  enum Threshold : uint32_t { kAtOnce = 1, kWhenCaptured = 2, kWhenLarge = 3, kNever = ~0u };

  // `constants` are the launch's arguments and tiling data, without the addresses of its operands.
  Plan plan(AscendcCudaRequest request, const std::vector<uint64_t>& constants, uint32_t blocks, void* parameter,
            Threshold threshold);

  uint32_t resident_blocks(uint32_t threads, uint32_t shared_bytes) const;

  const Handle function;
  const bool needs_resident_blocks;

 private:
  struct LaunchHistory {
    Plan plan;
    uint32_t launches = 0;
    bool is_specialised = false;
  };

  Image(int device, const AscendcCudaImage& built);

  static std::unique_ptr<Image> build(int device, const AscendcCudaRequest& request);
  uint32_t measure_footprint(uint32_t blocks, void* parameter);
  void forget_unspecialised_launches();
  uint32_t threads_for(uint32_t ub_bytes) const;

  const int device_;
  const bool has_scalar_thread_;
  const uint32_t threads_holding_ub_;
  Handle analysis_function_ = nullptr, analysis_stream_ = nullptr;
  void* measured_ = nullptr;  // Where the effect-analysis build writes the bytes of UB that it reserved.
  std::mutex mutex_;
  std::map<std::pair<uint32_t, std::vector<uint64_t>>, LaunchHistory> history_;  // By blocks and constants.
  uint32_t specialisations_ = 0;
};

}  // namespace ascendc::runtime::cuda
