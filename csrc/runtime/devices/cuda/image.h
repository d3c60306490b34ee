// One build of a kernel, loaded on one GPU.
#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "device.h"
#include "error.h"
#include "kernel.h"

namespace ascendc::runtime::cuda {

class Image {
 public:
  // Builds the image on first use. An image lasts as long as the process, since graphs refer to it.
  static Image& get_or_build(int device, const AscendcKernel& kernel, const AscendcCudaRequest& request) {
    using Key = std::tuple<const AscendcKernel*, int, uint64_t, uint32_t>;
    static std::mutex mutex;
    static auto& images = *new std::map<Key, std::unique_ptr<Image>>();
    const Key key{&kernel, device, request.owned_pointers, request.tiling_bytes};
    {
      const std::lock_guard lock(mutex);
      if (const auto found = images.find(key); found != images.end()) return *found->second;
    }
    auto image = build(device, request);
    const std::lock_guard lock(mutex);
    return *images.try_emplace(key, std::move(image)).first->second;
  }

  struct Plan {
    const Image* image;          // This image, or a specialisation of it.
    uint32_t threads, ub_bytes;  // `ub_bytes` is 0 if UB is in registers.
  };

  // How many times a launch must be seen before it gets a specialised build, which takes seconds.
  enum Threshold : uint32_t { kAtOnce = 1, kWhenCaptured = 2, kWhenLarge = 3, kNever = ~0u };

  // `constants` are the launch's arguments and tiling data, without the addresses of its operands.
  Plan plan(AscendcCudaRequest request, const std::vector<uint64_t>& constants, uint32_t blocks, void* parameter,
            Threshold threshold) {
    const auto key = std::pair(blocks, constants);
    std::unique_lock lock(mutex_);
    auto found = history_.find(key);
    if (found == history_.end()) {
      if (history_.size() >= kRememberedLaunches) forget_unspecialised_launches();
      const uint32_t ub_bytes = measure_footprint(blocks * request.cores_per_block[ASCENDC_VECTOR_CORE], parameter);
      found = history_.emplace(key, LaunchHistory{{this, threads_for(ub_bytes), ub_bytes}}).first;
    }
    LaunchHistory& history = found->second;
    Plan plan = history.plan;
    history.launches = std::min<uint32_t>(history.launches + 1, kWhenLarge);
    const bool may_specialise =
        !history.is_specialised && !has_scalar_thread_ && specialisations_ < kMaxSpecialisations;
    if (!may_specialise || history.launches < threshold) return plan;

    history.is_specialised = true;
    ++specialisations_;
    lock.unlock();
    request.blocks = blocks;
    request.threads = plan.threads;
    request.footprint = plan.ub_bytes;
    request.constants = constants.data();
    request.constant_count = constants.size();
    plan.image = build(device_, request).release();
    if (const uint32_t threads = plan.image->threads_holding_ub_) plan.threads = threads, plan.ub_bytes = 0;
    lock.lock();
    history.plan = plan;
    return plan;
  }

  // The dynamic shared memory of each core: its UB, and then any staging memory.
  uint32_t shared_bytes(uint32_t ub_bytes) const {
    uint32_t bytes = ub_bytes + ASCENDC_CUDA_UB_SLACK;
    if (multiplies_) {
      const uint32_t start = bytes + ASCENDC_CUDA_STAGING_ALIGNMENT;
      if (start + ASCENDC_CUDA_LEAST_STAGING > shared_room_) {
        fail(ASCENDC_KERNEL_ERROR, "A kernel's ", ub_bytes >> 10,
             " KiB of UB leave this GPU too little shared memory for "
             "its matrix products. Use smaller buffers, or set ASCENDC_ENGINE=host.");
      }
      bytes = std::min<uint32_t>(shared_room_, start + ASCENDC_CUDA_MOST_STAGING);
    }
    return borrows_memories ? std::max(bytes, over_half_of_shared_) : bytes;
  }

  uint32_t resident_cores(uint32_t threads, uint32_t shared_bytes) const {
    int each = 0;
    check(driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, threads, shared_bytes), "A query");
    return each * attribute_of(device_, kMultiprocessors);
  }

  const Handle function;
  const bool needs_resident_blocks, borrows_memories;
  const uint32_t cores_per_block;  // Each is a CUDA block.

 private:
  static constexpr uint32_t kWarp = 32;
  // A repeat under a full mask may read this far past the last buffer.
  static constexpr uint32_t kFootprintMargin = 512;
  static constexpr size_t kRememberedLaunches = 4096;
  static constexpr uint32_t kMaxSpecialisations = 8;

  struct LaunchHistory {
    Plan plan;
    uint32_t launches = 0;
    bool is_specialised = false;
  };

  static Handle load_module(const void* cubin) {
    Handle module = nullptr;
    check(driver().cuModuleLoadData(&module, cubin), "Loading a kernel");
    return module;
  }

  static Handle entry_of(Handle module, const char* name) {
    Handle function = nullptr;
    check(driver().cuModuleGetFunction(&function, module, name), "Loading a kernel");
    return function;
  }

  Image(int device, const AscendcCudaImage& built)
      : function(entry_of(load_module(built.cubin), built.entry)),
        needs_resident_blocks(built.needs_resident_blocks),
        borrows_memories(built.borrows_memories),
        cores_per_block(built.launched_cores_per_block),
        device_(device),
        has_scalar_thread_(built.has_scalar_thread),
        multiplies_(built.multiplies),
        threads_holding_ub_(built.threads_holding_ub) {
    constexpr int kStaticSharedMemory = 1, kMostDynamicSharedMemory = 8;
    int used = 0;
    check(driver().cuFuncGetAttribute(&used, kStaticSharedMemory, function), "A query");
    shared_room_ = attribute_of(device, kLargestSharedMemory) - (used + 1023) / 1024 * 1024;
    over_half_of_shared_ = attribute_of(device, kLargestSharedMemory) / 2 + 1024;
    check(driver().cuFuncSetAttribute(function, kMostDynamicSharedMemory, shared_room_), "Reserving shared memory");
    if (built.analysis_cubin == nullptr) return;
    const Handle module = load_module(built.analysis_cubin);
    size_t bytes = 0;
    // A kernel that reserves nothing has no such variable.
    if (driver().cuModuleGetGlobal(&measured_, &bytes, module, "ascendc_footprint") != 0) return;
    analysis_function_ = entry_of(module, built.entry);
    analysis_stream_ = private_stream(device);
  }

  // The caller must hold no lock, since the compiler takes the interpreter's lock.
  static std::unique_ptr<Image> build(int device, const AscendcCudaRequest& request) {
    AscendcCudaImage built{};
    built.size = sizeof(built);
    if (!compiler.load()(device, &request, &built))
      fail(ASCENDC_ERROR, "Kernel ", request.instance, " did not compile for CUDA.");
    return std::unique_ptr<Image>(new Image(device, built));
  }

  uint32_t measure_footprint(uint32_t vector_cores, void* parameter) {
    if (vector_cores == 0) return 0;
    const uint32_t all = settings().vector_cores().bytes[ASCENDC_UB];
    if (analysis_function_ == nullptr) return all;
    const char* const action = "Measuring a kernel's UB";
    uint32_t reserved = 0;
    check(driver().cuMemsetD8Async(measured_, 0, sizeof(reserved), analysis_stream_), action);
    check(driver().cuLaunchKernel(analysis_function_, vector_cores, 1, 1, 1, 1, 1, 0, analysis_stream_, &parameter,
                                  nullptr),
          action);
    check(driver().cuMemcpyAsync(&reserved, measured_, sizeof(reserved), analysis_stream_), action);
    check(driver().cuStreamSynchronize(analysis_stream_), action);
    return std::min<uint64_t>(all, uint64_t{reserved} + kFootprintMargin);
  }

  void forget_unspecialised_launches() {
    for (auto next = history_.begin(); next != history_.end();) {
      next = next->second.is_specialised ? std::next(next) : history_.erase(next);
    }
  }

  // Every thread repeats the scalar code, so a small tile gets few threads. A large tile leaves room for few blocks on
  // a multiprocessor, so each block needs more threads.
  uint32_t threads_for(uint32_t ub_bytes) const {
    if (has_scalar_thread_) return kWarp + ASCENDC_CUDA_MATRIX_WORKERS;
    if (multiplies_ || borrows_memories) return ASCENDC_CUDA_MATRIX_WORKERS;
    return ub_bytes <= (32 << 10) ? 64 : ub_bytes <= (64 << 10) ? 128 : 256;
  }

  const int device_;
  const bool has_scalar_thread_, multiplies_;
  const uint32_t threads_holding_ub_;
  uint32_t shared_room_, over_half_of_shared_;  // Both are sizes of dynamic shared memory.
  Handle analysis_function_ = nullptr, analysis_stream_ = nullptr;
  void* measured_ = nullptr;  // Where the effect-analysis build writes the bytes of UB that it reserved.
  std::mutex mutex_;
  std::map<std::pair<uint32_t, std::vector<uint64_t>>, LaunchHistory> history_;  // By blocks and constants.
  uint32_t specialisations_ = 0;
};

}  // namespace ascendc::runtime::cuda
