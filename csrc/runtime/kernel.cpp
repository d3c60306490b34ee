#include "kernel.h"

#include <algorithm>
#include <cstring>

#include "cube_half.h"
#include "devices/device.h"
#include "error.h"
#include "graph/recording.h"

using namespace ascendc::runtime;

const AscendcKernel::Build& AscendcKernel::build(AscendcVariant variant) {
  const Build* known = builds[variant].load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  const AscendcCode* const code = source(context, variant);
  if (code == nullptr) fail(ASCENDC_ERROR, "Kernel ", name, " was built for a newer processor. Build it again here.");
  const auto entry_at = [](AscendcEntry function) {
    return Entry{function, LoadedCode::around(reinterpret_cast<const void*>(function))};
  };
  auto fresh = std::make_unique<Build>();
  fresh->entries[ASCENDC_VECTOR_CORE] = entry_at(code->vector_entry);
  for (size_t position = 0; code->cube_half != nullptr && position < code->cube_half->kernel_count; ++position) {
    const AscendcMixedKernel& mixed = code->cube_half->kernels[position];
    if (mixed.cores_per_block[ASCENDC_CUBE_CORE] == 0 || std::strcmp(mixed.key, code->key) != 0) continue;
    std::copy_n(mixed.cores_per_block, ASCENDC_CORE_KINDS, fresh->cores_per_block);
    fresh->entries[ASCENDC_CUBE_CORE] = entry_at(load_cube_entry(*code->cube_half, position));
    fresh->cube_device_code = code->cube_half->device_code;
  }
  return builds[variant].compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

AscendcStatus ascendc_kernel_create(const char* name, AscendcCodeSource source, void* context, AscendcKernel** kernel) {
  return guarded([&] { *kernel = new AscendcKernel{name, source, context}; });
}

void ascendc_kernel_set_device_code(AscendcKernel* kernel, const char* device_code, const char* instance) {
  kernel->device_code = device_code;
  kernel->instance = instance;
}

namespace ascendc::runtime {

std::string describe_core(const std::string& title, CoreId core, uint32_t block_count) {
  const std::string which = !core.is_in_mixed_kernel
                                ? text(" (core ", core.block % settings().vector_cores().count, ")")
                            : core.kind == ASCENDC_CUBE_CORE ? ", on its cube core"
                                                             : text(", on its vector core ", core.sub_block);
  return text("\n  in ", title, ", block ", core.block, " of ", block_count, which);
}

KernelNode::KernelNode(int device, const AscendcLaunch& launch)
    : Node(device, launch.kernel->name.c_str(), launch.op_name, launch.operands, launch.operand_count),
      kernel(launch.kernel),
      blocks(launch.blocks),
      argument_bytes(launch.argument_bytes) {
  constexpr uint32_t kMaxBlocks = 65535;
  Device::instance().prepare(*this);
  if (launch.scalars != nullptr) scalars = launch.scalars;
  if (blocks == 0 || blocks > kMaxBlocks) {
    fail(ASCENDC_KERNEL_ERROR, title(), " was launched with ", blocks, " blocks. Use 1 to ", kMaxBlocks,
         ", and skip the launch when there is no work.");
  }
  copy_arguments(launch);
  for (AscendcOperand& operand : operands) {
    if (operand.copy_to == ASCENDC_NOT_COPIED && (operand.bytes != 0 || operand.address != nullptr))
      resolve_operand(operand);
  }
}

void KernelNode::run(const Stream& stream, const RunObservers& observers) {
  Device::instance().launch(*this, stream, observers);
}

void KernelNode::prefetch() const {
  for (const AscendcOperand& operand : operands) __builtin_prefetch(&operand.bytes);
  for (size_t chunk = 0; chunk < std::min<size_t>(storage_.size() - 1, 4); ++chunk) __builtin_prefetch(chunks_ + chunk);
}

void KernelNode::on_recorded(Recording& graph) {
  if (op) op->note_temporaries(operands);
  // A struct or tiling data may hold addresses too, so every word that could be an address is treated as one.
  for (const Chunk& chunk : storage_) {
    for (const void* word : chunk.words) {
      if (word != nullptr) graph.memory.cover(word);
    }
  }
}

void KernelNode::copy_arguments(const AscendcLaunch& launch) {
  const auto chunks_for = [](size_t bytes) { return (bytes + sizeof(Chunk) - 1) / sizeof(Chunk); };
  size_t used = chunks_for(launch.argument_bytes);
  size_t total = used;
  for (const AscendcOperand& operand : operands) {
    if (operand.copy_to != ASCENDC_NOT_COPIED) total += chunks_for(operand.bytes);
  }
  storage_.resize(total + 2);  // One spare chunk for alignment, and one so that there is always an address to pass.
  chunks_ = reinterpret_cast<Chunk*>(chunks_for(reinterpret_cast<uintptr_t>(storage_.data())) * sizeof(Chunk));
  std::memcpy(chunks_, launch.arguments, launch.argument_bytes);
  for (AscendcOperand& operand : operands) {
    if (operand.copy_to == ASCENDC_NOT_COPIED) continue;
    operand.address = std::memcpy(chunks_ + used, operand.address, operand.bytes);
    std::memcpy(reinterpret_cast<char*>(chunks_) + operand.copy_to, &operand.address, sizeof(void*));
    used += chunks_for(operand.bytes);
    operand.bytes = chunks_for(operand.bytes) * sizeof(Chunk);
  }
}

// Checks that an operand is device memory. A bare pointer has no extent, so it gets that of its allocation.
void KernelNode::resolve_operand(AscendcOperand& operand) {
  if (const auto allocation = operand.bytes == 0 ? Allocator::instance().find(operand.address) : std::nullopt) {
    allocation_starts.resize(operands.size());
    allocation_starts[&operand - operands.data()] = reinterpret_cast<uintptr_t>(allocation->address);
    const char* end = static_cast<const char*>(allocation->address) + allocation->bytes;
    operand.bytes = std::max<ptrdiff_t>(0, end - static_cast<const char*>(operand.address));
  } else if (!Device::instance().is_device_memory(operand.address, operand.bytes)) {
    if (operand.bytes != 0) {
      fail(ASCENDC_KERNEL_ERROR, title(), ": argument ", operand.name,
           " has no memory. Was its storage resized to zero?");
    }
    fail(
        ASCENDC_KERNEL_ERROR, title(), ": argument ", operand.name, " (", operand.address,
        ") points to host memory, which a kernel cannot reach. Move the tensor to the npu, and pass structs by value.");
  }
}

std::string KernelNode::title() const {
  return owning_op().empty() ? "kernel " + name : text("kernel ", name, " of ", owning_op());
}

}  // namespace ascendc::runtime
