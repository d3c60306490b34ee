// The CPU backing: npu memory is RAM from the runtime's allocator, and ATen calls run torch's CPU kernels at once.
#include "backing.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/_fused_sdp_choice_native.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/CPUAllocator.h>

#include <algorithm>

#include "allocators.h"
#include "generator.h"
#include "recorder.h"
#include "threads.h"

namespace ascendc::bridge {
namespace cpu {

// torch's CPU kernel has no generator argument, and would draw from the CPU's generator instead of the npu's.
std::tuple<at::Tensor, at::Tensor> dropout(const at::Tensor& input, double p, std::optional<bool> train) {
  at::Tensor mask = at::empty_like(input, input.options().dtype(at::kBool));
  if (!train.value_or(true)) return {input.clone(), mask.fill_(true)};
  mask.bernoulli_(1 - p);
  return {input.mul(mask).mul_(p == 1 ? 0 : 1 / (1 - p)), mask};
}

class CpuBacking final : public Backing {
 public:
  CpuBacking() {
    dispatch_key = c10::DispatchKey::CPU;
    device_allocator = new DeviceAllocator();
    pinned_allocator = new PinnedAllocator();
    choose_attention = &at::native::_fused_sdp_choice_cpp;
    uses_cpu_threads = true;
    has_separate_memory = false;
    RoutingAllocator::original = c10::GetCPUAllocator();
    c10::SetCPUAllocator(new RoutingAllocator(), /*priority=*/UINT8_MAX);
  }

  c10::Device device_for(c10::Device) const override { return c10::kCPU; }

  bool is_pinned(const void* address) const override {
    AscendcAllocation allocation;
    if (ascendc_find_allocation(address, &allocation)) return allocation.device == ASCENDC_PINNED_HOST;
    // On a machine with a GPU, torch's factories take pinned memory from CUDA, whatever the accelerator is.
    return at::detail::getCUDAHooks().hasCUDA() && at::detail::getCUDAHooks().isPinnedPtr(address);
  }

  bool owns_device_memory(const c10::Storage& storage) const override {
    return storage.data_ptr().get_deleter() == &free_block && storage.allocator() != pinned_allocator;
  }

  at::Generator make_generator(c10::Device device) const override { return at::make_generator<Generator>(device); }

  // Copying the CPU's seed honours a torch.manual_seed from before the device was registered.
  at::Generator make_default_generator(c10::Device device) const override {
    at::Generator generator = make_generator(device);
    generator.set_current_seed(at::detail::getDefaultCPUGenerator().current_seed());
    return generator;
  }

  void register_ops(torch::Library& library) const override { library.impl("native_dropout", TORCH_FN(dropout)); }

  c10::ArrayRef<c10::ScalarType> missing_dtypes(const AtenOp& op) const override {
    static constexpr c10::ScalarType kIntegers[] = {at::kByte, at::kChar, at::kShort, at::kInt, at::kLong};
    static constexpr c10::ScalarType kHalves[] = {at::kHalf, at::kBFloat16};
    // These are prefixes, so they cover each op's out= and backward forms.
    static constexpr std::string_view kWithoutHalves[] = {
        "aten::avg_pool3d",        "aten::_upsample_bilinear2d_aa", "aten::_upsample_bicubic2d_aa",
        "aten::multi_margin_loss", "aten::multilabel_margin_loss",  "aten::round.decimals",
        "aten::round_.decimals"};
    if (op.schema.name() == "aten::histc") return kIntegers;
    const auto matches = [&](std::string_view prefix) { return op.name.starts_with(prefix); };
    if (std::ranges::any_of(kWithoutHalves, matches)) return kHalves;
    return {};
  }

  void call_kernel(const AtenOp& op, c10::Device device, torch::jit::Stack& stack) const override {
    if (c10::IValue* generator = op.generator_on(stack)) {
      *generator = RandomStep(generator->toOptional<at::Generator>(), device).cpu_generator();
    }
    const OneThreadIf one_thread(op.is_tiny(op.arguments_on(stack)));
    const AllocateOnDevice on_device(device);
    op.handle.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
  }

  void capture(const AtenOp& op, c10::Device device, torch::jit::Stack& stack) const override {
    record(op, device, stack);
  }

  void capture_copy(c10::Device device, const at::Tensor& target, const at::Tensor& source, bool) const override {
    TORCH_CHECK(at::is_expandable_to(source.sizes(), target.sizes()), "copy_: a source of shape ", source.sizes(),
                " does not broadcast to the target's shape ", target.sizes(), ".");
    at::assert_no_internal_overlap(target);
    Recorder(copy_op(), device, {target, source, false}).submit();
  }
};

}  // namespace cpu

const Backing* new_cpu_backing() { return new cpu::CpuBacking(); }

}  // namespace ascendc::bridge
