// Calls that tune or prepare the chip, and change no result.
#pragma once

#include <ascendc/vector/mask.h>
#include "data_copy.h"

namespace AscendC {

enum class MemDsbT { ALL, DDR, UB, SEQ };

inline void ICachePreLoad(int64_t /*length*/) {}

template <class T>
void DataCachePreload(const GlobalTensor<uint64_t>&, T /*offset*/) {}

// Does nothing, because scalar accesses complete at once on every engine.
template <MemDsbT>
void DataSyncBarrier() {}

inline void InitSocState() {
  ascendc::lang::reset_mask();
  SetAtomicNone();
}

}  // namespace AscendC
