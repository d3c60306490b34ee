// Packs a kernel's arguments, picks a build of it, and enqueues that on a CUDA stream.
#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "cube_pool.h"
#include "image.h"

namespace ascendc::runtime::cuda {
namespace {

constexpr size_t kLargestParameter = 32764;
// A smaller eager launch takes less time on the GPU than on the host.
constexpr uint64_t kLargeLaunchBytes = 8 << 20;

size_t padded(size_t bytes) { return (bytes + 15) / 16 * 16; }

// The room for tiling data is part of a build, so there are only a few sizes.
uint32_t tiling_room(size_t bytes) { return bytes == 0 ? 16 : bytes <= 512 ? 512 : bytes <= 3072 ? 3072 : 28672; }

// Keeps a title for the life of the process, because a fault may be read long after its node is gone.
const char* intern(std::string title) {
  static std::mutex mutex;
  static auto& titles = *new std::set<std::string>();
  const std::lock_guard lock(mutex);
  return titles.insert(std::move(title)).first->c_str();
}

std::shared_ptr<void> new_launch_sync(int device) {
  void* const memory = Device::instance().map(device, sizeof(AscendcCudaLaunchSync), /*is_large=*/false);
  if (memory == nullptr) fail(ASCENDC_OUT_OF_MEMORY, "NPU out of memory. Call torch.npu.empty_cache().");
  return {memory, [device](void* start) { Device::instance().unmap(device, start, sizeof(AscendcCudaLaunchSync)); }};
}

// A stream's launches never overlap, so they can share counters. A captured launch needs its own, because its graph
// may be replayed on any stream.
std::shared_ptr<void> launch_sync_for(const Stream& stream) {
  if (stream.capture_id != 0) return new_launch_sync(stream.device);
  static std::mutex mutex;
  static auto& by_stream = *new std::map<const Stream*, std::shared_ptr<void>>();
  const std::lock_guard lock(mutex);
  std::shared_ptr<void>& found = by_stream[&stream];
  return found ? found : found = new_launch_sync(stream.device);
}

Image::Threshold threshold_for(const KernelNode& node, const Stream& stream) {
  if (settings().cuda_mode == CudaMode::kSpecialised) return Image::kAtOnce;
  if (settings().cuda_mode != CudaMode::kAuto) return Image::kNever;
  if (stream.capture_id != 0) return Image::kWhenCaptured;
  return node.operand_bytes() >= kLargeLaunchBytes ? Image::kWhenLarge : Image::kNever;
}

// The kernel's one parameter, as cuda_abi.h lays it out.
class Parameter {
 public:
  explicit Parameter(const KernelNode& node) : argument_room_(padded(node.argument_bytes)) {
    size_t tiling_bytes = 0;
    for (const AscendcOperand& operand : node.operands) {
      if (operand.copy_to != ASCENDC_NOT_COPIED) tiling_bytes += operand.bytes;
    }
    request.size = sizeof(request);
    request.device_code = node.kernel->device_code;
    request.instance = node.kernel->instance.c_str();
    const AscendcKernel::Build& build = node.kernel->build(settings().variant);
    std::copy_n(build.cores_per_block, ASCENDC_CORE_KINDS, request.cores_per_block);
    request.cube_device_code = build.cube_device_code;
    request.argument_bytes = argument_room_;
    request.tiling_bytes = tiling_room(tiling_bytes);
    const size_t bytes = sizeof(AscendcCudaLaunch) + argument_room_ + request.tiling_bytes;
    if (tiling_bytes > request.tiling_bytes || bytes > kLargestParameter) {
      fail(ASCENDC_KERNEL_ERROR, node.title(), " has ", argument_room_ + tiling_bytes,
           " bytes of arguments and tiling data, and the cuda engine takes 28 KiB. Pass the larger part as a tensor.");
    }
    words_.resize(bytes / 8);
    std::memcpy(arguments(), node.words(), node.argument_bytes);
    take_operands(node);
  }

  AscendcCudaLaunch& launch() { return *reinterpret_cast<AscendcCudaLaunch*>(words_.data()); }

  // Every input of the scalar code, with placeholders for the tensors' addresses.
  std::vector<uint64_t> constants(const KernelNode& node) {
    std::vector<uint64_t> words(arguments(), arguments() + (argument_room_ + tiling_used_) / 8);
    for (const AscendcOperand& operand : node.operands) {
      const uint64_t address = reinterpret_cast<uintptr_t>(operand.address);
      const uint64_t placeholder = address % 16 == 0 ? ASCENDC_CUDA_ALIGNED_ADDRESS : ASCENDC_CUDA_ADDRESS;
      if (address != 0) std::replace(words.begin(), words.end(), address, placeholder);
    }
    return words;
  }

  AscendcCudaRequest request{};

 private:
  uint64_t* arguments() { return words_.data() + sizeof(AscendcCudaLaunch) / 8; }

  void take_operands(const KernelNode& node) {
    uint64_t& ranges = launch().range_count;
    for (const AscendcOperand& operand : node.operands) {
      if (operand.copy_to != ASCENDC_NOT_COPIED) {
        if (operand.copy_to >= 8 * 64)
          fail(ASCENDC_KERNEL_ERROR, node.title(), ": pass tiling data among the first 64 words.");
        request.owned_pointers |= uint64_t{1} << operand.copy_to / 8;
        arguments()[operand.copy_to / 8] = tiling_used_;
        std::memcpy(arguments() + (argument_room_ + tiling_used_) / 8, operand.address, operand.bytes);
        tiling_used_ += operand.bytes;
      } else if (const auto mapping = find_mapping(operand.address); mapping && ranges + 1 < ASCENDC_CUDA_RANGES) {
        const uint64_t start = reinterpret_cast<uintptr_t>(mapping->address);
        launch().ranges[ranges++] = {start, start + mapping->bytes};
      }
    }
  }

  const size_t argument_room_;
  size_t tiling_used_ = 0;
  std::vector<uint64_t> words_;
};

}  // namespace

std::shared_ptr<void> launch_kernel(const KernelNode& node, const Stream& stream) {
  if (node.kernel->device_code == nullptr) {
    fail(ASCENDC_KERNEL_ERROR, node.title(),
         " has no form for the cuda engine. Define it in the source that launches it, launch it by one name with all "
         "its arguments and template arguments, and rebuild. Or set ASCENDC_ENGINE=host.");
  }
  if (stream.capture_id == 0) raise_any_fault();
  const Context context(stream.device);
  Parameter parameter(node);
  void* address = &parameter.launch();
  const Image::Plan plan =
      Image::get_or_build(stream.device, *node.kernel, parameter.request)
          .plan(parameter.request, parameter.constants(node), node.blocks, address, threshold_for(node, stream));
  const Image& image = *plan.image;
  const uint32_t threads = plan.threads, shared = image.shared_bytes(plan.ub_bytes);
  const uint32_t cores = node.blocks * image.cores_per_block;
  parameter.launch().fault = fault_record();
  parameter.launch().title = intern(node.title());
  parameter.launch().ub_bytes = plan.ub_bytes;
  if (image.borrows_memories) parameter.launch().cube_pool = cube_pool(stream.device);

  std::shared_ptr<void> launch_sync;
  bool is_cooperative = false;
  if (image.needs_resident_blocks) {
    const uint32_t most = image.resident_cores(threads, shared);
    is_cooperative = cores <= most;
    // A mixed kernel's cores may wait only within their block. The GPU starts them in order, so each block gets its
    // turn. If they wait for other blocks too, they report a deadlock.
    if (!is_cooperative && parameter.request.cube_device_code == nullptr) {
      fail(ASCENDC_KERNEL_ERROR, node.title(),
           " has blocks that wait for each other, so they must all run at once, and this GPU holds ", most,
           " of them, not ", node.blocks, ". Launch at most platform().vector_cores blocks.");
    }
    launch_sync = launch_sync_for(stream);
    parameter.launch().launch_sync = static_cast<AscendcCudaLaunchSync*>(launch_sync.get());
    Device::instance().fill(stream, launch_sync.get(), 0, sizeof(AscendcCudaLaunchSync));
  }
  if (is_cooperative) {
    check(driver().cuLaunchCooperativeKernel(image.function, cores, 1, 1, threads, 1, 1, shared, stream_of(stream),
                                             &address),
          "A launch");
  } else {
    check(driver().cuLaunchKernel(image.function, cores, 1, 1, threads, 1, 1, shared, stream_of(stream), &address,
                                  nullptr),
          "A launch");
  }
  if (settings().waits_after_launch && stream.capture_id == 0) Device::instance().synchronize(stream);
  return launch_sync;
}

}  // namespace ascendc::runtime::cuda
