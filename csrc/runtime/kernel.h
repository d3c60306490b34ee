// Kernel descriptors, and the record of one launch of a kernel.
#pragma once

#include <atomic>
#include <string>
#include <tuple>
#include <vector>

#include "code.h"
#include "node.h"

struct AscendcKernel {
  struct Entry {
    AscendcEntry function;
    ascendc::runtime::LoadedCode code;  // Of the library that holds the function.
  };

  struct Build {
    bool is_mixed() const { return cores_per_block[ASCENDC_CUBE_CORE] != 0; }
    uint32_t cores() const { return cores_per_block[ASCENDC_VECTOR_CORE] + cores_per_block[ASCENDC_CUBE_CORE]; }

    // Both are indexed by AscendcCoreKind.
    uint32_t cores_per_block[ASCENDC_CORE_KINDS] = {1, 0};
    Entry entries[ASCENDC_CORE_KINDS]{};
    const char* cube_device_code = nullptr;
  };

  // Asks `source` on first use, which may build the kernel.
  const Build& build(AscendcVariant variant);

  const std::string name;
  const AscendcCodeSource source;
  void* const context;
  std::atomic<const Build*> builds[ASCENDC_VARIANT_INSTRUMENTED + 1]{};
  // For a device that compiles kernels itself: the source, and the entry's name with its template arguments.
  const char* device_code = nullptr;
  std::string instance{};
};

namespace ascendc::runtime {

// How many blocks can wait for each other. This is far more than any chip has cores, so that a launch which is sized
// for a large host works too.
inline constexpr uint32_t kMaxResidentBlocks = 1024;

// One core of a launch.
struct CoreId {
  static CoreId of(const AscendcCore& core) {
    return {core.block_index, core.cores_per_block[ASCENDC_CUBE_CORE] != 0, core.kind, core.sub_block_index};
  }

  // A block's cube core comes before its vector cores.
  auto order() const { return std::tuple(block, kind != ASCENDC_CUBE_CORE, sub_block); }

  uint32_t block = 0;
  bool is_in_mixed_kernel = false;
  AscendcCoreKind kind = ASCENDC_VECTOR_CORE;
  uint32_t sub_block = 0;
};

// The last line of the error for a kernel's fault.
std::string describe_core(const std::string& title, CoreId core, uint32_t block_count);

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
