// Moving tiles between GM and UB, for every op in this folder.
#pragma once

#include "kernel_operator.h"

namespace tiles {

using namespace AscendC;

constexpr int32_t kDoubleBuffered = 2;

// The elements or rows that fall to this block, in whole tiles.
struct Share {
  __aicore__ inline Share(uint64_t total, uint32_t tile) {
    const uint64_t each = DivCeil(DivCeil(total, tile), GetBlockNum()) * tile;
    begin = min(total, each * GetBlockIdx());
    end = min(total, begin + each);
  }

  uint64_t begin, end;
};

// In UB, rows start on 32-byte boundaries, this many elements apart.
template <class T>
__aicore__ inline uint32_t Pitch(uint32_t width) {
  return AlignUp(width, ONE_BLK_SIZE / sizeof(T));
}

template <class T>
__aicore__ inline DataCopyExtParams Rows(uint32_t rows, uint32_t width) {
  return {static_cast<uint16_t>(rows), static_cast<uint32_t>(width * sizeof(T)), 0, 0, 0};
}

// Makes the second pipe of `event` wait for the first.
template <HardEvent event>
__aicore__ inline void Fence() {
  const TEventID id = GetTPipePtr()->FetchEventID(event);
  SetFlag<event>(id);
  WaitFlag<event>(id);
}

// Reads tiles of T, and presents them as the type C that the kernel computes in.
template <class T, class C = T>
class Reader {
 public:
  __aicore__ inline Reader(TPipe& pipe, GM_ADDR source, uint32_t tile, int32_t buffers = kDoubleBuffered) {
    source_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(source));
    pipe.InitBuffer(queue_, buffers, tile * sizeof(T));
    if constexpr (!IsSameType<T, C>::value) pipe.InitBuffer(converted_, tile * sizeof(C));
  }

  // The tile is valid until Release.
  __aicore__ inline LocalTensor<C> Load(uint64_t offset, uint32_t width, uint32_t rows = 1) {
    held_ = queue_.template AllocTensor<T>();
    DataCopyPad(held_, source_[offset], Rows<T>(rows, width), DataCopyPadExtParams<T>());
    queue_.EnQue(held_);
    held_ = queue_.template DeQue<T>();
    if constexpr (IsSameType<T, C>::value) {
      return held_;
    } else {
      PipeBarrier<PIPE_V>();
      Cast(converted_.template Get<C>(), held_, RoundMode::CAST_NONE, rows * Pitch<T>(width));
      PipeBarrier<PIPE_V>();
      return converted_.template Get<C>();
    }
  }

  __aicore__ inline void Release() { queue_.FreeTensor(held_); }

 private:
  GlobalTensor<T> source_;
  TQue<TPosition::VECIN, 1> queue_;
  TBuf<TPosition::VECCALC> converted_;
  LocalTensor<T> held_;
};

// Takes tiles computed as C, and writes them as T.
template <class T, class C = T>
class Writer {
 public:
  __aicore__ inline Writer(TPipe& pipe, GM_ADDR target, uint32_t tile) {
    target_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(target));
    pipe.InitBuffer(queue_, kDoubleBuffered, tile * sizeof(T));
    if constexpr (!IsSameType<T, C>::value) pipe.InitBuffer(unconverted_, tile * sizeof(C));
  }

  // The tile to fill before Store.
  __aicore__ inline LocalTensor<C> Next() {
    held_ = queue_.template AllocTensor<T>();
    if constexpr (IsSameType<T, C>::value) {
      return held_;
    } else {
      return unconverted_.template Get<C>();
    }
  }

  __aicore__ inline void Store(uint64_t offset, uint32_t width, uint32_t rows = 1) {
    if constexpr (!IsSameType<T, C>::value) {
      PipeBarrier<PIPE_V>();
      Cast(held_, unconverted_.template Get<C>(), RoundMode::CAST_RINT, rows * Pitch<T>(width));
      PipeBarrier<PIPE_V>();
    }
    queue_.EnQue(held_);
    held_ = queue_.template DeQue<T>();
    DataCopyPad(target_[offset], held_, Rows<T>(rows, width));
    queue_.FreeTensor(held_);
  }

 private:
  GlobalTensor<T> target_;
  TQue<TPosition::VECOUT, 1> queue_;
  TBuf<TPosition::VECCALC> unconverted_;
  LocalTensor<T> held_;
};

// The elements per tile for a kernel that keeps `buffers` float tiles in UB, leaving the library its scratch space.
__aicore__ inline uint32_t TileLength(uint32_t advised_bytes, uint32_t buffers) {
  // A multiple of 16, so that a tile of 16-bit elements is whole blocks too.
  return AlignUp(min(advised_bytes, TOTAL_VEC_LOCAL_SIZE / buffers / 256 * 256) / sizeof(float), 16);
}

}  // namespace tiles
