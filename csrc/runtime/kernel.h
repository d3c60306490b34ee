// Kernel descriptors, and the record of one launch of a kernel.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "code.h"
#include "devices/host/launch_sync.h"
#include "node.h"

struct AscendcKernel {
  AscendcEntry entry(AscendcVariant variant);
  // Of a variant whose entry is known.
  ascendc::runtime::CodeRange code(AscendcVariant variant) const { return {code_begin[variant], code_bytes[variant]}; }

  const std::string name;
  const AscendcVariantSource source;
  void* const context;
  std::atomic<AscendcEntry> entries[ASCENDC_VARIANT_CHECKED + 1]{};
  std::atomic<uintptr_t> code_begin[ASCENDC_VARIANT_CHECKED + 1]{}, code_bytes[ASCENDC_VARIANT_CHECKED + 1]{};
  const char* device_code = nullptr;
  std::string instance{};
};

namespace ascendc::runtime {

class KernelNode final : public Node {
 public:
  KernelNode(int device, const AscendcLaunch& launch);
  void run() override;
  void prefetch() const override;
  void issue(const Stream& stream) override;
  void claim_memory(Allocator::Lease& lease) override;
  std::string title() const override;

  // The arguments, and then the tiling data.
  const void* words() const { return owned_.data(); }
  size_t word_bytes() const { return owned_.size() * sizeof(Chunk); }

  // The last line of an error.
  std::string describe_block(uint32_t block) const;
  [[noreturn]] void fail(const BlockFault& fault) const;

  AscendcKernel* const kernel;
  const uint32_t blocks;
  const size_t argument_bytes;
  // For each operand that came as a bare pointer, the start of its allocation. 0 or missing for the others.
  std::vector<uint64_t> allocation_starts;

 private:
  struct alignas(32) Chunk {
    const void* words[32 / sizeof(void*)];
  };

  void take_arguments(const AscendcLaunch& launch);
  void locate(AscendcOperand& operand);

  AscendcEntry entry_;
  std::shared_ptr<void> device_scratch_;
  std::vector<Chunk> owned_;  // The argument bytes, then each operand that the launch keeps a copy of.
};

}  // namespace ascendc::runtime
