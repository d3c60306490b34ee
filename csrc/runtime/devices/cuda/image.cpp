#include "image.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "error.h"
#include "kernel.h"

namespace ascendc::runtime::cuda {
namespace {

constexpr uint32_t kWarp = 32;
// A repeat under a full mask may read this far past the last buffer.
constexpr uint32_t kFootprintMargin = 512;
constexpr size_t kRememberedLaunches = 4096;
constexpr uint32_t kMaxSpecialisations = 8;

Handle load_module(const void* cubin) {
  Handle module = nullptr;
  check(driver().cuModuleLoadData(&module, cubin), "Loading a kernel");
  return module;
}

Handle entry_of(Handle module, const char* name) {
  Handle function = nullptr;
  check(driver().cuModuleGetFunction(&function, module, name), "Loading a kernel");
  return function;
}

}  // namespace

Image& Image::get_or_build(int device, const AscendcKernel& kernel, const AscendcCudaRequest& request) {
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

// The caller must hold no lock, since the compiler takes the interpreter's lock.
std::unique_ptr<Image> Image::build(int device, const AscendcCudaRequest& request) {
  AscendcCudaImage built{};
  built.size = sizeof(built);
  if (!compiler.load()(device, &request, &built))
    fail(ASCENDC_ERROR, "Kernel ", request.instance, " did not compile for CUDA.");
  return std::unique_ptr<Image>(new Image(device, built));
}

Image::Image(int device, const AscendcCudaImage& built)
    : function(entry_of(load_module(built.cubin), built.entry)),
      needs_resident_blocks(built.needs_resident_blocks),
      device_(device),
      has_scalar_thread_(built.has_scalar_thread),
      threads_holding_ub_(built.threads_holding_ub) {
  constexpr int kMostDynamicSharedMemory = 8, kNonBlocking = 1;
  const int largest = settings().vector_cores().bytes[ASCENDC_UB] + ASCENDC_CUDA_UB_SLACK;
  check(driver().cuFuncSetAttribute(function, kMostDynamicSharedMemory, largest), "Reserving shared memory");
  if (built.analysis_cubin == nullptr) return;
  const Handle module = load_module(built.analysis_cubin);
  size_t bytes = 0;
  // A kernel that reserves nothing has no such variable.
  if (driver().cuModuleGetGlobal(&measured_, &bytes, module, "ascendc_footprint") != 0) return;
  analysis_function_ = entry_of(module, built.entry);
  static thread_local Handle streams[kMaxDevices];
  if (streams[device] == nullptr) check(driver().cuStreamCreate(&streams[device], kNonBlocking), "Creating a stream");
  analysis_stream_ = streams[device];
}

Image::Plan Image::plan(AscendcCudaRequest request, const std::vector<uint64_t>& constants, uint32_t blocks,
                        void* parameter, Threshold threshold) {
  const auto key = std::pair(blocks, constants);
  std::unique_lock lock(mutex_);
  auto found = history_.find(key);
  if (found == history_.end()) {
    if (history_.size() >= kRememberedLaunches) forget_unspecialised_launches();
    const uint32_t ub_bytes = measure_footprint(blocks, parameter);
    found = history_.emplace(key, LaunchHistory{{this, threads_for(ub_bytes), ub_bytes}}).first;
  }
  LaunchHistory& history = found->second;
  Plan plan = history.plan;
  history.launches = std::min<uint32_t>(history.launches + 1, kWhenLarge);
  const bool may_specialise = !history.is_specialised && !has_scalar_thread_ && specialisations_ < kMaxSpecialisations;
  if (!may_specialise || history.launches < threshold) return plan;

  history.is_specialised = true;
  ++specialisations_;
  lock.unlock();
  request.blocks = blocks, request.threads = plan.threads, request.footprint = plan.ub_bytes;
  request.constants = constants.data(), request.constant_count = constants.size();
  plan.image = build(device_, request).release();
  if (const uint32_t threads = plan.image->threads_holding_ub_) plan.threads = threads, plan.ub_bytes = 0;
  lock.lock();
  history.plan = plan;
  return plan;
}

uint32_t Image::measure_footprint(uint32_t blocks, void* parameter) {
  const uint32_t all = settings().vector_cores().bytes[ASCENDC_UB];
  if (analysis_function_ == nullptr) return all;
  const char* const action = "Measuring a kernel's UB";
  uint32_t reserved = 0;
  check(driver().cuMemsetD8Async(measured_, 0, sizeof(reserved), analysis_stream_), action);
  check(driver().cuLaunchKernel(analysis_function_, blocks, 1, 1, 1, 1, 1, 0, analysis_stream_, &parameter, nullptr),
        action);
  check(driver().cuMemcpyAsync(&reserved, measured_, sizeof(reserved), analysis_stream_), action);
  check(driver().cuStreamSynchronize(analysis_stream_), action);
  return std::min<uint64_t>(all, uint64_t{reserved} + kFootprintMargin);
}

void Image::forget_unspecialised_launches() {
  for (auto next = history_.begin(); next != history_.end();) {
    next = next->second.is_specialised ? std::next(next) : history_.erase(next);
  }
}

// Every thread repeats the scalar code, so a small tile gets few threads. A large tile leaves room for few blocks on a
// multiprocessor, so each block needs more threads.
uint32_t Image::threads_for(uint32_t ub_bytes) const {
  if (has_scalar_thread_) return kWarp + 256;
  return ub_bytes <= (32 << 10) ? 64 : ub_bytes <= (64 << 10) ? 128 : 256;
}

uint32_t Image::resident_blocks(uint32_t threads, uint32_t shared_bytes) const {
  constexpr int kMultiprocessors = 16;
  int each = 0;
  check(driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, threads, shared_bytes), "A query");
  return each * attribute_of(device_, kMultiprocessors);
}

}  // namespace ascendc::runtime::cuda
