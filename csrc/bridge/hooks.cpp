// What torch asks of an accelerator, and what the Python package asks of the bridge.
#include <ATen/Parallel.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <torch/library.h>

#include "aten_kernel.h"
#include "backing.h"
#include "generators.h"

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

TORCH_LIBRARY_FRAGMENT(_ascendc, library) {
  check(ascendc_initialize(ASCENDC_ABI_VERSION));
  ascendc_stop_deferring_errors();
  at::RegisterPrivateUse1HooksInterface(new Hooks());
  c10::SetAllocator(kNpu, backing().device_allocator);
  at::setHostAllocator(kNpu, backing().pinned_allocator);
  ascendc_set_thread_count_source([] { return at::in_parallel_region() ? 1 : at::get_num_threads(); });

  library.def("default_generator", [](int64_t device) { return default_generator(npu_device(device)); });
}

}  // namespace

const at::Generator& default_generator(c10::Device device) {
  static const auto& generators = *[] {
    auto* const all = new std::vector<at::Generator>();
    for (int index = 0; index < ascendc_device_count(); ++index) {
      all->push_back(backing().make_default_generator(npu_device(index)));
    }
    return all;
  }();
  check(ascendc_check_device(device.index()));
  return generators[device.index()];
}

}  // namespace ascendc::bridge
