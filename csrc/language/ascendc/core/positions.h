// The positions that queues and buffers name, and the memory and pipes that each stands for.
#pragma once

#include "access.h"

namespace AscendC {

enum class TPosition { GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, TSCM };
using QuePosition = TPosition;

}  // namespace AscendC

namespace ascendc::lang {

// GM is never a buffer's own position, but some kernels give it to a queue in UB. CO2 is in UB on the chips that have
// it.
constexpr AscendcSpace space_at(AscendC::TPosition position) {
  switch (position) {
    case AscendC::TPosition::A1:
    case AscendC::TPosition::B1:
    case AscendC::TPosition::C1:
    case AscendC::TPosition::TSCM:
      return ASCENDC_L1;
    case AscendC::TPosition::A2:
      return ASCENDC_L0A;
    case AscendC::TPosition::B2:
      return ASCENDC_L0B;
    case AscendC::TPosition::C2:
      return ASCENDC_BIAS_TABLE;
    case AscendC::TPosition::CO1:
      return ASCENDC_L0C;
    default:
      return ASCENDC_UB;
  }
}

// The `tag` of a Local at this position.
constexpr uint32_t tag_at(AscendC::TPosition position) {
  return tag_of(space_at(position)) | (position == AscendC::TPosition::TSCM ? kIsLentToVectorCore : 0);
}

// The pipes that fill and that read a buffer at a position.
constexpr pipe_t producer_at(AscendC::TPosition position) {
  constexpr pipe_t kBySpace[] = {PIPE_V, PIPE_MTE2, PIPE_MTE1, PIPE_MTE1, PIPE_M, PIPE_MTE1};
  const bool is_from_gm = position == AscendC::TPosition::GM || position == AscendC::TPosition::VECIN;
  return is_from_gm ? kGmToUb : kBySpace[space_at(position)];
}

constexpr pipe_t consumer_at(AscendC::TPosition position) {
  constexpr pipe_t kBySpace[] = {PIPE_V, ascendc_on_cube ? PIPE_MTE1 : PIPE_M, PIPE_M, PIPE_M, PIPE_FIX, PIPE_M};
  const bool is_for_gm = position == AscendC::TPosition::GM || position == AscendC::TPosition::VECOUT;
  return is_for_gm ? kUbToGm : kBySpace[space_at(position)];
}

}  // namespace ascendc::lang
