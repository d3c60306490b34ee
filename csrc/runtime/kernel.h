// Kernel descriptors, and the record of one launch of a kernel.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "node.h"

struct AscendcKernel {
  AscendcEntry entry(AscendcVariant variant);

  const std::string name;
  const AscendcVariantSource source;
  void* const context;
  std::atomic<AscendcEntry> entries[ASCENDC_VARIANT_AVX512 + 1]{};
};

namespace ascendc::runtime {

class KernelNode final : public Node {
 public:
  KernelNode(int device, const AscendcLaunch& launch);
  void run() override;
  void claim_memory(Allocator::Lease& lease) override;

 private:
  struct alignas(32) Chunk {
    const void* words[32 / sizeof(void*)];
  };

  void take_arguments(const AscendcLaunch& launch);
  void locate(AscendcOperand& operand) const;
  std::string title() const;

  AscendcEntry entry_;
  uint32_t blocks_;
  std::vector<Chunk> owned_;  // The argument bytes, then each operand that the launch keeps a copy of.
};

}  // namespace ascendc::runtime
