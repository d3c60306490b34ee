#include "cuda_backing.h"

#include <ATen/Context.h>
#include <ATen/SDPBackend.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <torch/library.h>

#include <set>

#include "alias.h"
#include "backing.h"
#include "checking.h"
#include "generator.h"
#include "recorder.h"

namespace ascendc::bridge::over_cuda {
namespace {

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
    AscendcStream* own = nullptr;
    check(ascendc_stream_from_id(stream.device_index(), stream.id(), &own));
    inner_.recordStream(memory, cuda_stream_of(own));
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

// A CUDA graph must be told of a generator before its capture begins.
c10::List<at::Generator> live_generators(int64_t device) {
  const std::lock_guard lock(WrappedGenerator::live_mutex);
  c10::List<at::Generator> found;
  for (const WrappedGenerator* it : WrappedGenerator::live) {
    if (it->device().index() == device) found.push_back(it->inner);
  }
  return found;
}

constexpr const char* kNeedsTheHost =
    " cannot be captured on the cuda engine, because torch's CUDA kernel for it needs the host. "
    "Move it out of the graph, or set ASCENDC_ENGINE=host.";

TORCH_LIBRARY_FRAGMENT(_ascendc, library) { library.def("live_cuda_generators", &live_generators); }

}  // namespace

c10::DeviceAllocator* allocator() {
  static auto* const relabelling = new RelabellingAllocator();
  return relabelling;
}

at::Generator new_generator(c10::Device device) {
  refuse_in_capture(device, "create a generator");
  return at::make_generator<WrappedGenerator>(at::detail::getCUDAHooks().getNewGenerator(device.index()));
}

// Dropout and attention take no generator, and draw from CUDA's default one.
const at::Generator& default_generator(c10::Device device) {
  static const auto& generators = *[] {
    auto* const all = new std::vector<at::Generator>();
    for (int index = 0; index < ascendc_device_count(); ++index) {
      all->push_back(at::make_generator<WrappedGenerator>(at::detail::getCUDAHooks().getDefaultGenerator(index)));
    }
    return all;
  }();
  check(ascendc_check_device(device.index()));
  return generators[device.index()];
}

at::Generator unwrapped(const at::Generator& generator, c10::Device device) {
  check_generator_is_on(device, generator);
  return generator.get<WrappedGenerator>()->inner;
}

// Never flash attention, which torch sends to the CPU's kernel on any device but its own.
int64_t choose_attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                         const std::optional<at::Tensor>& mask) {
  const auto suits = [&](const at::Tensor& it) {
    return it.dim() == 4 && it.scalar_type() != at::kDouble && it.sym_numel() != 0 && it.sym_size(3) % 8 == 0 &&
           it.sym_stride(3) == 1 && it.sym_size(0) == query.sym_size(0) && it.sym_size(1) == query.sym_size(1);
  };
  const bool is_efficient = at::globalContext().userEnabledMemEfficientSDP() && suits(query) && suits(key) &&
                            suits(value) && !(mask && mask->defined() && mask->sym_stride(-1) != 1);
  return static_cast<int64_t>(is_efficient ? at::SDPBackend::efficient_attention : at::SDPBackend::math);
}

void check_can_be_captured(const AtenOp& op, Arguments arguments) {
  // cuSOLVER must not even try: once these have failed in a capture, they fail outside it too.
  TORCH_CHECK(op.schema.name().find("linalg_eig") == std::string::npos, op.name, kNeedsTheHost);
  for (size_t index = 0; index < arguments.size(); ++index) {
    for_each_tensor(arguments[index], [&](const at::Tensor& tensor) {
      TORCH_CHECK(!tensor.is_cpu() || tensor.dim() == 0, "Argument '", op.schema.arguments()[index].name(), "' of ",
                  op.name, kBlockingCopyInCapture);
    });
  }
}

void explain_failed_capture(const AtenOp& op, const c10::Error& error) {
  const std::string cause = error.msg().substr(0, error.msg().find('\n'));
  if (cause.find("captur") == std::string::npos && cause.find("cusolver") == std::string::npos) throw;
  TORCH_CHECK(false, op.name, kNeedsTheHost, " (", cause, ")");
}

void note_in_capture(AscendcStream* stream, const AtenOp& op, std::vector<AscendcOperand> operands, Arguments results) {
  for (size_t index = 0; index < results.size() && !op.writes_arguments; ++index) {
    for_each_tensor(results[index], [&](const at::Tensor& tensor) {
      if (is_npu(tensor) && tensor.numel() > 0) operands.push_back(operand_of("result", tensor, ASCENDC_USE_WRITE));
    });
  }
  const auto run = [](void*) -> const char* { return nullptr; };
  const AscendcTask task{op.name.c_str(), run, [](void*) {}, nullptr, operands.data(), operands.size(), nullptr};
  check(ascendc_launch_task(stream, &task));
}

}  // namespace ascendc::bridge::over_cuda
