// How an operator-project kernel receives its tiling data, tiling key and workspace.
#pragma once

#include "primitives.h"

namespace ascendc::lang {

template <class Tiling>
ASCENDC_INLINE Tiling read_tiling(const void* address, ASCENDC_SITE) {
  return load<Tiling>({"GET_TILING_DATA", site}, PIPE_S, static_cast<const Tiling*>(address));
}

}  // namespace ascendc::lang

// The alias is so named because the compiler quotes it to a kernel that has registered no struct.
#define REGISTER_TILING_DEFAULT(Tiling) using Tiling_named_by_REGISTER_TILING_DEFAULT [[maybe_unused]] = Tiling
#define GET_TILING_DATA_WITH_STRUCT(Tiling, variable, address) \
  Tiling variable = ::ascendc::lang::read_tiling<Tiling>(address)
#define GET_TILING_DATA(variable, address) \
  GET_TILING_DATA_WITH_STRUCT(Tiling_named_by_REGISTER_TILING_DEFAULT, variable, address)

// There is one build per key, as with the vendor's toolchain.
#ifndef ASCENDC_TILING_KEY
#define ASCENDC_TILING_KEY 0
#endif
#define TILING_KEY_IS(key) (static_cast<uint64_t>(ASCENDC_TILING_KEY) == static_cast<uint64_t>(key))

namespace AscendC {

inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) {
  return workspace == nullptr ? nullptr : workspace + ascendc::engine::system_workspace_bytes();
}

inline void SetSysWorkspace(GM_ADDR workspace) { ascendc::engine::system_workspace() = workspace; }
inline GM_ADDR GetSysWorkSpacePtr() { return ascendc::engine::system_workspace(); }

}  // namespace AscendC

using AscendC::GetSysWorkSpacePtr;
