// The CUDA backing: the npu's allocator, generators, streams and ATen kernels all forward to torch's own for CUDA.
#include "backing.h"

#include <ATen/Context.h>
#include <ATen/SDPBackend.h>
#include <ATen/detail/CUDAHooksInterface.h>

#include <set>

#include "alias.h"
#include "generators.h"
#include "operands.h"

namespace ascendc::bridge {
namespace cuda {

// torch identifies a CUDA stream that it did not create by the stream's handle.
c10::Stream cuda_stream_of(AscendcStream* stream) {
  void* const handle = output_of<void*>(ascendc_cuda_stream, stream);
  const c10::Device device(c10::kCUDA, ascendc_stream_device(stream));
  return c10::Stream(c10::Stream::UNSAFE, device, reinterpret_cast<c10::StreamId>(handle));
}

// CUDA's caching allocator, with its memory labelled as the npu's.
class RelabellingAllocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const c10::Device device = npu_device(-1);
    const OnBackingStream on_stream(device);
    c10::DataPtr memory = inner_.allocate(bytes);
    memory.unsafe_set_device(device);
    return memory;
  }

  void copy_data(void* target, const void* source, size_t bytes) const override {
    check(ascendc_launch_copy(current_stream(npu_device(-1)), target, source, bytes));
  }

  void recordStream(const c10::DataPtr& memory, c10::Stream stream) override {
    inner_.recordStream(memory, cuda_stream_of(to_runtime(stream)));
  }

  c10::DeleterFnPtr raw_deleter() const override { return inner_.raw_deleter(); }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t pool) override { inner_.emptyCache(pool); }
  void resetPeakStats(c10::DeviceIndex device) override { inner_.resetPeakStats(device); }
  void resetAccumulatedStats(c10::DeviceIndex device) override { inner_.resetAccumulatedStats(device); }
  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex device) override { return inner_.getMemoryInfo(device); }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override {
    return inner_.getDeviceStats(device);
  }

 private:
  c10::DeviceAllocator& inner_ = *c10::getDeviceAllocator(c10::kCUDA);
};

// A CUDA generator that presents itself as the npu's, and enforces the npu's rules for captures.
class WrappedGenerator final : public c10::GeneratorImpl {
 public:
  explicit WrappedGenerator(at::Generator wrapped)
      : GeneratorImpl(npu_device(wrapped.device().index()), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
        inner(std::move(wrapped)) {
    const std::lock_guard lock(live_mutex);
    live.insert(this);
  }

  ~WrappedGenerator() override {
    const std::lock_guard lock(live_mutex);
    live.erase(this);
  }

  uint64_t current_seed() const override { return inner.current_seed(); }
  uint64_t seed() override { return inner.seed(); }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override { return inner.getIntrusivePtr()->get_state(); }

  void set_state(const c10::TensorImpl& state) override {
    check_state_size(state);
    const OnBackingStream on_stream(device_);
    inner.unsafeGetGeneratorImpl()->set_state(state);
  }

  // In a capture, the seed that is already set is accepted and changes nothing.
  void set_current_seed(uint64_t seed) override {
    if (!is_capturing(current_stream(device_))) return inner.set_current_seed(seed);
    TORCH_CHECK(seed == current_seed(), kNewSeedInCapture);
  }

  uint64_t get_offset() const override {
    refuse_in_capture(device_, "read a generator's offset");
    return inner.get_offset();
  }

  void set_offset(uint64_t offset) override {
    refuse_in_capture(device_, "set a generator's offset");
    inner.set_offset(offset);
  }

  at::Generator inner;

  static inline std::mutex live_mutex;
  static inline auto& live = *new std::set<WrappedGenerator*>();

 private:
  GeneratorImpl* clone_impl() const override {
    refuse_in_capture(device_, "clone a generator");
    return new WrappedGenerator(inner.clone());
  }
};

// A CUDA graph must register each generator that it may use before its capture begins.
c10::List<at::Generator> live_generators(int64_t device) {
  const std::lock_guard lock(WrappedGenerator::live_mutex);
  c10::List<at::Generator> found;
  for (const WrappedGenerator* generator : WrappedGenerator::live) {
    if (generator->device().index() == device) found.push_back(generator->inner);
  }
  return found;
}

TORCH_LIBRARY_FRAGMENT(_ascendc, library) { library.def("live_cuda_generators", &live_generators); }

// Flash attention is never chosen, because for any device but CUDA torch would send it to the CPU's kernel.
int64_t choose_attention_kernel(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                                const std::optional<at::Tensor>& mask, double /*dropout*/, bool /*is_causal*/,
                                std::optional<double> /*scale*/, bool /*has_groups*/) {
  const auto suits = [&](const at::Tensor& input) {
    return input.dim() == 4 && input.scalar_type() != at::kDouble && input.sym_numel() != 0 &&
           input.sym_size(3) % 8 == 0 && input.sym_stride(3) == 1 && input.sym_size(0) == query.sym_size(0) &&
           input.sym_size(1) == query.sym_size(1);
  };
  const bool is_efficient = at::globalContext().userEnabledMemEfficientSDP() && suits(query) && suits(key) &&
                            suits(value) && !(mask && mask->defined() && mask->sym_stride(-1) != 1);
  return static_cast<int64_t>(is_efficient ? at::SDPBackend::efficient_attention : at::SDPBackend::math);
}

constexpr const char* kNeedsTheHost =
    " cannot be captured on the cuda engine, because torch's CUDA kernel for it needs the host. "
    "Move it out of the graph, or set ASCENDC_ENGINE=host.";

void check_can_be_captured(const AtenOp& op, Arguments arguments) {
  // Refuse cuSOLVER's eigensolvers in advance: after failing in a capture, they fail outside captures too.
  TORCH_CHECK(op.schema.name().find("linalg_eig") == std::string::npos, op.name, kNeedsTheHost);
  for (size_t index = 0; index < arguments.size(); ++index) {
    for_each_tensor(arguments[index], [&](const at::Tensor& tensor) {
      if (!tensor.is_cpu() || tensor.dim() == 0) return;
      refuse_blocking_copy("Argument '", op.schema.arguments()[index].name(), "' of ", op.name);
    });
  }
}

// CUDA's graph holds the work itself. The runtime's graph gets an empty node, for explain() and the check of joins.
void record_empty_node(c10::Device device, const AtenOp& op, const std::vector<AscendcOperand>& operands) {
  launch_task(device, op.name.c_str(), [] {}, operands);
}

class CudaBacking final : public Backing {
 public:
  CudaBacking() {
    dispatch_key = c10::DispatchKey::CUDA;
    device_allocator = new RelabellingAllocator();
    pinned_allocator = at::getHostAllocator(c10::kCUDA);
    choose_attention = &choose_attention_kernel;
    uses_cpu_threads = false;
    has_separate_memory = true;
  }

  c10::Device device_for(c10::Device device) const override { return {c10::kCUDA, device.index()}; }

  bool is_pinned(const void* address) const override { return at::detail::getCUDAHooks().isPinnedPtr(address); }

  bool owns_device_memory(const c10::Storage& storage) const override {
    return storage.data_ptr().get_deleter() == device_allocator->raw_deleter();
  }

  at::Generator make_generator(c10::Device device) const override {
    return at::make_generator<WrappedGenerator>(at::detail::getCUDAHooks().getNewGenerator(device.index()));
  }

  // Dropout and attention take no generator and draw from CUDA's default one, so the npu's default must be the same.
  at::Generator make_default_generator(c10::Device device) const override {
    return at::make_generator<WrappedGenerator>(at::detail::getCUDAHooks().getDefaultGenerator(device.index()));
  }

  // torch.cuda's graphs, and kernels that ask torch.cuda for the current stream, must see the npu's.
  void set_current_stream(AscendcStream* stream) const override {
    c10::impl::getDeviceGuardImpl(c10::kCUDA)->exchangeStream(cuda_stream_of(stream));
  }

  void guard_stream(c10::Device device, std::optional<c10::StreamGuard>& guard) const override {
    const c10::Stream wanted = cuda_stream_of(current_stream(device));
    const c10::impl::DeviceGuardImplInterface& streams = *c10::impl::getDeviceGuardImpl(c10::kCUDA);
    if (streams.getStream(streams.getDevice()) != wanted) guard.emplace(wanted);
  }

  void call_kernel(const AtenOp& op, c10::Device device, torch::jit::Stack& stack) const override {
    if (c10::IValue* generator = op.generator_on(stack)) {
      if (const auto given = generator->toOptional<at::Generator>(); given && given->defined()) {
        check_generator_is_on(device, *given);
        *generator = given->get<WrappedGenerator>()->inner;
      }
    }
    op.handle.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CUDA), &stack);
  }

  void capture(const AtenOp& op, c10::Device device, torch::jit::Stack& stack) const override {
    check_can_be_captured(op, op.arguments_on(stack));
    std::vector<AscendcOperand> operands = operands_of(op, op.arguments_on(stack));
    try {
      run_on_backing(op, device, stack);
    } catch (const c10::Error& error) {
      // CUDA's own message for a failed capture names neither the op nor a remedy.
      const std::string cause = error.msg().substr(0, error.msg().find('\n'));
      if (cause.find("captur") == std::string::npos && cause.find("cusolver") == std::string::npos) throw;
      TORCH_CHECK(false, op.name, kNeedsTheHost, " (", cause, ")");
    }
    const size_t new_results = op.writes_arguments ? 0 : op.schema.returns().size();
    for (const c10::IValue& result : torch::jit::last(stack, new_results)) {
      for_each_tensor(result, [&](const at::Tensor& tensor) {
        if (is_npu(tensor) && tensor.numel() > 0) operands.push_back(operand_of("result", tensor, ASCENDC_USE_WRITE));
      });
    }
    record_empty_node(device, op, operands);
  }

  void capture_copy(c10::Device device, const at::Tensor& target, const at::Tensor& source,
                    bool non_blocking) const override {
    record_empty_node(device, copy_op(), operands_of(copy_op(), {target, source, false}));
    copy_on_backing(device, target, source, non_blocking);
  }
};

}  // namespace cuda

const Backing* new_cuda_backing() { return new cuda::CudaBacking(); }

}  // namespace ascendc::bridge
