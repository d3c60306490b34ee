// Kernel descriptors, and the record of one launch of a kernel.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "code.h"
#include "node.h"

struct AscendcKernel {
  struct Entry {
    AscendcEntry function;
    ascendc::runtime::LoadedCode code;  // Of the library that holds the function.
  };

  // Asks `source` on first use, which may build the kernel.
  const Entry& entry(AscendcVariant variant, AscendcCoreKind kind);

  const std::string name;
  const AscendcEntrySource source;
  void* const context;
  std::atomic<const Entry*> entries[ASCENDC_VARIANT_INSTRUMENTED + 1][ASCENDC_CORE_KINDS]{};
  // For a device that compiles kernels itself: the source, and the entry's name with its template arguments.
  const char* device_code = nullptr;
  std::string instance{};
};

namespace ascendc::runtime {

// How many blocks can wait for each other. This is far more than any chip has cores, so that a launch which is sized
// for a large host works too.
inline constexpr uint32_t kMaxResidentBlocks = 1024;

// The last line of the error for a kernel's fault.
std::string describe_block(const std::string& title, uint32_t block, uint32_t block_count);

class KernelNode final : public Node {
 public:
  KernelNode(int device, const AscendcLaunch& launch);
  void run(const Stream& stream, const RunObservers& observers) override;
  void prefetch() const override;
  void on_recorded(Recording& graph) override;
  bool is_kernel() const override { return true; }
  std::string title() const override;

  // The arguments, and then the tiling data.
  const void* words() const { return chunks_; }
  size_t word_bytes() const { return (storage_.size() - 1) * sizeof(Chunk); }

  uint64_t operand_bytes() const {
    uint64_t bytes = 0;
    for (const AscendcOperand& operand : operands) bytes += operand.bytes;
    return bytes;
  }

  AscendcKernel* const kernel;
  const AscendcCoreKind core_kind = ASCENDC_VECTOR_CORE;
  const uint32_t blocks;
  const size_t argument_bytes;
  // For each operand that came as a bare pointer, the start of its allocation. 0 or missing for the others.
  std::vector<uint64_t> allocation_starts;
  std::shared_ptr<void> device_scratch;  // Memory that the Device needs for as long as a graph holds this launch.

 private:
  struct Chunk {
    const void* words[32 / sizeof(void*)];
  };

  void copy_arguments(const AscendcLaunch& launch);
  void resolve_operand(AscendcOperand& operand);

  // The argument bytes, then each operand that the launch keeps a copy of. They start at the first multiple of 32 bytes
  // in `storage_`, because an over-aligned allocation would add a sixth to the cost of a tiny launch.
  std::vector<Chunk> storage_;
  Chunk* chunks_;
};

}  // namespace ascendc::runtime
