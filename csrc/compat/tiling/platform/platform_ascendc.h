// The chip's facts, as host-side tiling code asks for them.
#pragma once

#include <ascendc/runtime.h>

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, UB };
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B };

class PlatformAscendC {
 public:
  explicit PlatformAscendC(const void* /*platform_info*/ = nullptr) {}

  uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
  uint32_t GetCoreNumAiv() const { return ascendc_chip()->vector_cores; }
  uint32_t GetCoreNumAic() const { return ascendc_chip()->cube_cores; }
  uint32_t GetLibApiWorkSpaceSize() const { return static_cast<uint32_t>(ascendc_chip()->system_workspace_bytes); }
  SocVersion GetSocVersion() const { return SocVersion::ASCEND910B; }

  void GetCoreMemSize(CoreMemType memory, uint64_t& bytes) const {
    const AscendcChip& chip = *ascendc_chip();
    const uint32_t sizes[] = {chip.l0_input_bytes, chip.l0_input_bytes, chip.l0_output_bytes, chip.l1_bytes,
                              chip.ub_bytes};
    bytes = sizes[static_cast<int>(memory)];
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
