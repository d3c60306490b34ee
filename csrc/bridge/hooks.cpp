// What torch asks of an accelerator, and what the Python package asks of the bridge.
#include <ATen/Parallel.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/record_function.h>
#include <torch/csrc/profiler/orchestration/observer.h>
#include <torch/library.h>

#include "alias.h"
#include "generators.h"
#include "storage_ops.h"

// torch links a BLAS, which is MKL on x86-64.
extern "C" __attribute__((weak)) std::remove_pointer_t<decltype(AscendcBlas::sgemm)> sgemm_;
extern "C" __attribute__((weak)) int MKL_Set_Num_Threads_Local(int count);

namespace ascendc::bridge {
namespace {

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  c10::DeviceIndex deviceCount() const override { return ascendc_device_count(); }
  c10::DeviceIndex getCurrentDevice() const override { return ascendc_current_device(); }
  bool isPinnedPtr(const void* address) const override { return backing().is_pinned(address); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return backing().pinned_allocator; }

  at::Generator getNewGenerator(c10::DeviceIndex device) const override {
    refuse_in_capture(npu_device(device), "create a generator");
    return backing().make_generator(npu_device(device));
  }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex device) const override {
    return default_generator(npu_device(device));
  }

  c10::Device getDeviceFromPtr(void* address) const override {
    AscendcAllocation allocation;
    return npu_device(ascendc_find_allocation(address, &allocation) ? allocation.device : -1);
  }

  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }
};

void* begin_range(const char* name) {
  auto* range = new at::RecordFunction(at::RecordScope::FUNCTION);
  if (range->isActive()) range->before(std::string_view(name));
  return range;
}

// Reports the work that passes through the launch point to torch.profiler.
constexpr AscendcProfiler kProfiler{sizeof(AscendcProfiler),
                                    [] { return int{torch::profiler::impl::profilerEnabled()}; }, &begin_range,
                                    [](void* range) { delete static_cast<at::RecordFunction*>(range); }};

// An alias that a graph holds must not keep the original alive, or the capture could never reuse its memory.
at::Tensor on_backing(const at::Tensor& tensor, bool keeps_alive) {
  at::Tensor alias = Aliases(Aliases::Kind::kFixed).alias_of(tensor);
  const auto release = [](void* storage) { delete static_cast<c10::Storage*>(storage); };
  const c10::Storage& storage = alias.storage();
  if (keeps_alive)
    storage.set_data_ptr({storage.mutable_data(), new c10::Storage(tensor.storage()), release, alias.device()});
  return alias;
}

TORCH_LIBRARY_FRAGMENT(_ascendc, library) {
  check(ascendc_initialize(ASCENDC_ABI_VERSION));
  ascendc_stop_deferring_errors();
  at::RegisterPrivateUse1HooksInterface(new Hooks());
  c10::SetAllocator(kNpu, backing().device_allocator);
  at::setHostAllocator(kNpu, backing().pinned_allocator);
  ascendc_set_profiler(&kProfiler);
  ascendc_set_thread_count_source([] { return at::in_parallel_region() ? 1 : at::get_num_threads(); });
  static const AscendcBlas blas{&sgemm_, &MKL_Set_Num_Threads_Local};
  if (blas.sgemm != nullptr) ascendc_set_blas(&blas);

  library.def("on_backing(Tensor tensor, bool keeps_alive) -> Tensor", &on_backing);
  library.def("default_generator", [](int64_t device) { return default_generator(npu_device(device)); });
}

}  // namespace
}  // namespace ascendc::bridge
