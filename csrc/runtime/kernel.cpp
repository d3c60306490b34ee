#include "kernel.h"

#include <algorithm>
#include <cstring>

#include "memory/allocator.h"
#include "op_call.h"
#include "devices/cuda/device.h"
#include "devices/cuda/launch.h"
#include "devices/host/device.h"
#include "error.h"
#include "settings.h"

AscendcEntry AscendcKernel::entry(AscendcVariant variant) {
  AscendcEntry found = entries[variant].load(std::memory_order_acquire);
  if (found == nullptr) {
    found = source(context, variant);
    if (found == nullptr)
      ascendc::runtime::fail(ASCENDC_ERROR, "Kernel ", name, " was built for a newer processor. Build it again here.");
    const auto range = ascendc::runtime::CodeRange::around(reinterpret_cast<const void*>(found));
    code_begin[variant] = range.begin, code_bytes[variant] = range.bytes;
    entries[variant].store(found, std::memory_order_release);
  }
  return found;
}

namespace ascendc::runtime {
namespace {

constexpr uint32_t kMaxBlocks = 65535;

}  // namespace

KernelNode::KernelNode(int device, const AscendcLaunch& launch)
    : Node(device, launch.kernel->name.c_str(), launch.op_name, launch.operands, launch.operand_count),
      kernel(launch.kernel),
      blocks(launch.blocks),
      argument_bytes(launch.argument_bytes),
      entry_(cuda::is_on() ? nullptr : launch.kernel->entry(settings().variant)) {
  if (launch.scalars != nullptr) scalars = launch.scalars;
  if (blocks == 0 || blocks > kMaxBlocks) {
    runtime::fail(ASCENDC_KERNEL_ERROR, title(), " was launched with ", blocks, " blocks. Use 1 to ", kMaxBlocks,
                  ", and skip the launch when there is no work.");
  }
  take_arguments(launch);
  for (AscendcOperand& operand : operands) {
    if (operand.copy_to == ASCENDC_NOT_COPIED && (operand.bytes != 0 || operand.address != nullptr)) locate(operand);
  }
}

void KernelNode::run() {
  const checker::OpCall* const call = op ? op.get() : checker::OpCall::current().get();
  const CodeRange code = kernel->code(settings().variant);
  if (const auto fault = run_blocks(entry_, code, words(), blocks, operands, call, /*may_use_threads=*/true))
    fail(*fault);
}

void KernelNode::prefetch() const {
  for (const AscendcOperand& operand : operands) __builtin_prefetch(&operand.bytes);
  for (size_t chunk = 0; chunk < std::min<size_t>(owned_.size(), 4); ++chunk) __builtin_prefetch(&owned_[chunk]);
}

void KernelNode::issue(const Stream& stream) { device_scratch_ = cuda::launch(*this, stream); }

std::string KernelNode::describe_block(uint32_t block) const {
  return text("\n  in ", title(), ", block ", block, " of ", blocks, " (core ", block % settings().chip->vector_cores,
              ")");
}

void KernelNode::fail(const BlockFault& fault) const {
  runtime::fail(ASCENDC_KERNEL_ERROR, fault.description, describe_block(fault.block));
}

void KernelNode::claim_memory(Allocator::Lease& lease) {
  Node::claim_memory(lease);
  // A struct or tiling data may hold addresses too, so any word that could be one counts as one.
  for (const Chunk& chunk : owned_) {
    for (const void* word : chunk.words) {
      if (word != nullptr) lease.cover(word);
    }
  }
}

void KernelNode::take_arguments(const AscendcLaunch& launch) {
  const auto chunks_for = [](size_t bytes) { return (bytes + sizeof(Chunk) - 1) / sizeof(Chunk); };
  size_t used = chunks_for(launch.argument_bytes);
  size_t total = used;
  for (const AscendcOperand& operand : operands) {
    if (operand.copy_to != ASCENDC_NOT_COPIED) total += chunks_for(operand.bytes);
  }
  owned_.resize(total + 1);  // Never empty, so that there is always an address to pass.
  std::memcpy(owned_.data(), launch.arguments, launch.argument_bytes);
  for (AscendcOperand& operand : operands) {
    if (operand.copy_to == ASCENDC_NOT_COPIED) continue;
    operand.address = std::memcpy(&owned_[used], operand.address, operand.bytes);
    std::memcpy(reinterpret_cast<char*>(owned_.data()) + operand.copy_to, &operand.address, sizeof(void*));
    used += chunks_for(operand.bytes);
    operand.bytes = chunks_for(operand.bytes) * sizeof(Chunk);
  }
}

// Checks that an operand is device memory. A bare pointer has no extent, so it gets that of its allocation.
void KernelNode::locate(AscendcOperand& operand) {
  Allocator& allocator = Allocator::instance();
  const auto is_mapped = [&](size_t bytes) {
    if (!cuda::is_on()) return allocator.is_mapped(operand.address, bytes);
    const auto mapping = cuda::find_mapping(operand.address);
    return mapping && mapping->device != ASCENDC_PINNED_HOST;
  };
  if (AscendcAllocation allocation; operand.bytes == 0 && allocator.find(operand.address, allocation)) {
    allocation_starts.resize(operands.size());
    allocation_starts[&operand - operands.data()] = reinterpret_cast<uintptr_t>(allocation.address);
    const char* end = static_cast<const char*>(allocation.address) + allocation.bytes;
    operand.bytes = std::max<ptrdiff_t>(0, end - static_cast<const char*>(operand.address));
  } else if (operand.bytes != 0 && !is_mapped(operand.bytes)) {
    runtime::fail(ASCENDC_KERNEL_ERROR, title(), ": argument ", operand.name,
                  " has no memory. Was its storage resized to zero?");
  } else if (operand.bytes == 0 && !is_mapped(0)) {
    runtime::fail(
        ASCENDC_KERNEL_ERROR, title(), ": argument ", operand.name, " (", operand.address,
        ") points to host memory, which a kernel cannot reach. Move the tensor to the npu, and pass structs by value.");
  }
}

std::string KernelNode::title() const {
  const std::string& of = op_name.empty() && op ? op->name : op_name;
  return of.empty() ? "kernel " + name : text("kernel ", name, " of ", of);
}

}  // namespace ascendc::runtime
