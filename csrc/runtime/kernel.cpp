#include "kernel.h"

#include <algorithm>
#include <cstring>

#include "devices/device.h"
#include "error.h"
#include "graph/recording.h"

using namespace ascendc::runtime;

const AscendcKernel::Entry& AscendcKernel::entry(AscendcVariant variant, AscendcCoreKind kind) {
  const Entry* known = entries[variant][kind].load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  const AscendcEntry function = source(context, variant, kind);
  if (function == nullptr)
    fail(ASCENDC_ERROR, "Kernel ", name, " was built for a newer processor. Build it again here.");
  std::unique_ptr<Entry> fresh(new Entry{function, LoadedCode::around(reinterpret_cast<const void*>(function))});
  return entries[variant][kind].compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

AscendcStatus ascendc_kernel_create(const char* name, AscendcEntrySource source, void* context,
                                    AscendcKernel** kernel) {
  return guarded([&] { *kernel = new AscendcKernel{name, source, context}; });
}

void ascendc_kernel_set_device_code(AscendcKernel* kernel, const char* device_code, const char* instance) {
  kernel->device_code = device_code;
  kernel->instance = instance;
}

namespace ascendc::runtime {

std::string describe_block(const std::string& title, uint32_t block, uint32_t block_count) {
  const uint32_t core = block % settings().vector_cores().count;
  return text("\n  in ", title, ", block ", block, " of ", block_count, " (core ", core, ")");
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
