// Moving tiles between GM and UB.
#pragma once

#include "tiles.h"

namespace tiles {

// The type that T is added in. An A2 has no bfloat16 arithmetic.
template <class T>
using Addable = typename Conditional<IsSameType<T, bfloat16_t>::value, float, T>::type;

// Makes the second pipe of `event` wait for the first.
template <HardEvent event>
__aicore__ inline void Fence() {
  const TEventID id = GetTPipePtr()->FetchEventID(event);
  SetFlag<event>(id);
  WaitFlag<event>(id);
}

// A matrix in GM, whose rows are `stride` elements apart.
template <class T>
class Matrix {
 public:
  __aicore__ inline Matrix(GM_ADDR start, uint64_t stride) : stride_(stride) {
    elements_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(start));
  }

  __aicore__ inline void Read(const LocalTensor<T>& target, const Tile& tile) const { Copy<true>(target, tile); }
  __aicore__ inline void Write(const LocalTensor<T>& source, const Tile& tile) const { Copy<false>(source, tile); }

 private:
  template <bool is_read>
  __aicore__ inline void Copy(const LocalTensor<T>& local, const Tile& tile) const {
    const uint64_t gap = (stride_ - tile.width) * sizeof(T);
    const uint32_t gap_blocks = (tile.pitch - tile.width) * sizeof(T) / ONE_BLK_SIZE;
    DataCopyExtParams bursts{1, static_cast<uint32_t>(tile.width * sizeof(T)), 0, 0, 0};
    uint32_t copies = 1;
    if (tile.width == 0) {
      copies = 0;
    } else if (gap == 0 && tile.width == tile.pitch) {
      bursts.blockLen *= tile.rows;
    } else if (gap >> 32 == 0) {
      bursts.blockCount = tile.rows;
      bursts.srcStride = is_read ? gap : gap_blocks;
      bursts.dstStride = is_read ? gap_blocks : gap;
    } else {  // The gap does not fit its field, or the rows overlap.
      copies = tile.rows;
    }
    for (uint32_t row = 0; row < copies; ++row) {
      const GlobalTensor<T> global = elements_[(tile.row + row) * stride_ + tile.column];
      if constexpr (is_read) {
        DataCopyPad(local[row * tile.pitch], global, bursts, DataCopyPadExtParams<T>());
      } else {
        DataCopyPad(global, local[row * tile.pitch], bursts);
      }
    }
  }

  GlobalTensor<T> elements_;
  uint64_t stride_;
};

// Reads tiles of T, and presents them as the type C that the kernel computes in.
template <class T, class C = T>
class Reader {
  static constexpr bool kConverts = !IsSameType<T, C>::value;
  static constexpr int32_t kBuffers = 2;

 public:
  static constexpr uint32_t kBytesPerElement = kBuffers * sizeof(T) + (kConverts ? sizeof(C) : 0);

  __aicore__ inline Reader(TPipe& pipe, GM_ADDR source, uint64_t stride, uint32_t tile_length)
      : source_(source, stride) {
    pipe.InitBuffer(queue_, kBuffers, tile_length * sizeof(T));
    if constexpr (kConverts) pipe.InitBuffer(converted_, tile_length * sizeof(C));
  }

  // The kernel may read or overwrite the values until it calls Release.
  __aicore__ inline LocalTensor<C> Load(const Tile& tile) {
    current_ = queue_.template AllocTensor<T>();
    source_.Read(current_, tile);
    queue_.EnQue(current_);
    current_ = queue_.template DeQue<T>();
    if constexpr (kConverts) {
      PipeBarrier<PIPE_V>();
      Cast(converted_.template Get<C>(), current_, RoundMode::CAST_NONE, tile.Span());
      PipeBarrier<PIPE_V>();
      return converted_.template Get<C>();
    } else {
      return current_;
    }
  }

  __aicore__ inline void Release() { queue_.FreeTensor(current_); }

 private:
  Matrix<T> source_;
  TQue<TPosition::VECIN, 1> queue_;
  TBuf<TPosition::VECCALC> converted_;
  LocalTensor<T> current_;
};

// Takes tiles computed as C, and writes them as T.
template <class T, class C = T>
class Writer {
  static constexpr bool kConverts = !IsSameType<T, C>::value;
  static constexpr int32_t kBuffers = 2;

 public:
  static constexpr uint32_t kBytesPerElement = kBuffers * sizeof(T) + (kConverts ? sizeof(C) : 0);

  __aicore__ inline Writer(TPipe& pipe, GM_ADDR target, uint64_t stride, uint32_t tile_length)
      : target_(target, stride) {
    pipe.InitBuffer(queue_, kBuffers, tile_length * sizeof(T));
    if constexpr (kConverts) pipe.InitBuffer(unconverted_, tile_length * sizeof(C));
  }

  // The buffer to fill before Store, or to use as scratch before Discard.
  __aicore__ inline LocalTensor<C> Next() {
    current_ = queue_.template AllocTensor<T>();
    if constexpr (kConverts) {
      return unconverted_.template Get<C>();
    } else {
      return current_;
    }
  }

  __aicore__ inline void Store(const Tile& tile) {
    if constexpr (kConverts) {
      PipeBarrier<PIPE_V>();
      Cast(current_, unconverted_.template Get<C>(), RoundMode::CAST_RINT, tile.Span());
    }
    PipeBarrier<PIPE_V>();
    queue_.EnQue(current_);
    current_ = queue_.template DeQue<T>();
    target_.Write(current_, tile);
    queue_.FreeTensor(current_);
  }

  __aicore__ inline void Discard() {
    PipeBarrier<PIPE_V>();
    queue_.FreeTensor(current_);
  }

 private:
  Matrix<T> target_;
  TQue<TPosition::VECOUT, 1> queue_;
  TBuf<TPosition::VECCALC> unconverted_;
  LocalTensor<T> current_;
};

}  // namespace tiles
