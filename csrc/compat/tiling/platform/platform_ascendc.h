// The chip's core counts and memory sizes, under the names that host-side tiling code uses.
#pragma once

#include <ascendc/runtime.h>

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, UB, L2 };
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND910_93, ASCEND910_95, ASCEND950 };

class PlatformAscendC {
 public:
  explicit PlatformAscendC(const void* /*platform_info*/ = nullptr) {}

  uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
  uint32_t GetCoreNumAiv() const { return ascendc_current_chip()->cores[ASCENDC_VECTOR_CORE].count; }
  uint32_t GetCoreNumAic() const { return ascendc_current_chip()->cores[ASCENDC_CUBE_CORE].count; }
  uint32_t GetLibApiWorkSpaceSize() const {
    return static_cast<uint32_t>(ascendc_current_chip()->system_workspace_bytes);
  }
  SocVersion GetSocVersion() const {
    const bool is_a3 = __builtin_strcmp(ascendc_current_chip()->family, "ascend910_93") == 0;
    return is_a3 ? SocVersion::ASCEND910_93 : SocVersion::ASCEND910B;
  }

  void GetCoreMemSize(CoreMemType memory, uint64_t& bytes) const {
    if (memory == CoreMemType::L2) return void(bytes = ascendc_current_chip()->l2_bytes);
    const AscendcSpace spaces[] = {ASCENDC_L0A, ASCENDC_L0B, ASCENDC_L0C, ASCENDC_L1, ASCENDC_UB};
    const AscendcCoreKind kind = memory == CoreMemType::UB ? ASCENDC_VECTOR_CORE : ASCENDC_CUBE_CORE;
    bytes = ascendc_current_chip()->cores[kind].bytes[spaces[static_cast<int>(memory)]];
  }

  // The blocks that cover `slices` when each block has one cube core and its share of the vector cores.
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
    const uint32_t per_block = cube_cores == 0 || vector_cores < cube_cores ? 1 : vector_cores / cube_cores;
    return (slices + per_block - 1) / per_block;
  }
};

struct PlatformAscendCManager {
  static PlatformAscendC* GetInstance(const char* /*soc_version*/ = nullptr) {
    static PlatformAscendC platform;
    return &platform;
  }
};

}  // namespace platform_ascendc
