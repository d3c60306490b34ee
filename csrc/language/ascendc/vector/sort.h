// Sorting, always from the highest score down. A sorted list is records of eight bytes: a score, then an id.
#pragma once

#include <ascendc/tilings.h>
#include "fill.h"

namespace AscendC {

template <class T>
struct MrgSortSrcList {
  MrgSortSrcList() = default;
  MrgSortSrcList(const LocalTensor<T>& src1, const LocalTensor<T>& src2, const LocalTensor<T>& src3,
                 const LocalTensor<T>& src4)
      : src1(src1), src2(src2), src3(src3), src4(src4) {}

  LocalTensor<T> src1, src2, src3, src4;
};

struct MrgSort4Info {
  MrgSort4Info() = default;
  constexpr MrgSort4Info(const uint16_t* lengths, bool ifExhaustedSuspension, uint16_t validBit, uint16_t repeatTimes)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(ifExhaustedSuspension),
        validBit(validBit),
        repeatTimes(repeatTimes) {}

  uint16_t elementLengths[4] = {};
  bool ifExhaustedSuspension = false;
  uint16_t validBit = 0, repeatTimes = 1;
};

// There are `outter` rows (AscendC's spelling), `inner` elements apart. Only the first `n` elements of each are valid.
struct TopKInfo {
  int32_t outter = 1, inner = 0, n = 0;

  ASCENDC_CONSTRUCTORS(TopKInfo, 3, outter, inner, n)
};

}  // namespace AscendC

namespace ascendc::lang {

using Record = uint64_t;
inline constexpr uint32_t kSortGroup = 32;

// Maps a score to an integer with the same order. The two zeros are equal, and NaN is highest.
ASCENDC_INLINE uint32_t sort_key(float score) {
  const uint32_t magnitude = bits_of(score) & 0x7FFFFFFF;
  return score != score ? ~0u : bits_of(score) >> 31 ? 0x80000000 - magnitude : 0x80000000 + magnitude;
}

// Writes the first `kept` of `count` elements, in the order of `position`, `pitch` bytes apart.
template <class T, class Position>
ASCENDC_INLINE void write_in_order(Call call, uint32_t kept, uint32_t count, Position position, Local<T> dst,
                                   uint32_t pitch, Local<T> src) {
  const auto offset = [position](uint32_t rank, uint32_t) { return position(rank) * sizeof(T); };
  rearrange(call, kept, 1, rows_at(dst, kept, 1, pitch), Scattered{src, bytes_of<T>(count), offset});
}

template <class T>
void sort_groups(Call call, uint32_t groups, uint64_t each, Local<Record> dst, Local<T> scores, Local<uint32_t> ids) {
  for (uint64_t first = 0; first < groups * each; first += each) {
    const Local<Record> records = dst + first;
    sort(call, each, sort_key, scores + first, [&](auto position) {
      write_in_order(call, each, each, position, records.as<Raw<T>>(), sizeof(Record), raw(scores + first));
      write_in_order(call, each, each, position, records.as<uint32_t>() + 1, sizeof(Record), ids + first);
      for (uint64_t index = 0; sizeof(T) == 2 && index < each; ++index) {
        store(call, PIPE_V, (records + index).as<uint16_t>() + 1, uint16_t{0});
      }
    });
  }
}

// Among equal scores, the earlier list's goes first. Each repeat advances every operand by the lists' total length.
template <class T>
void merge_lists(Call call, Local<Record> dst, const AscendC::MrgSortSrcList<T>& lists,
                 const AscendC::MrgSort4Info& info) {
  ASCENDC_REQUIRE(MrgSort, T, ASCENDC_FLOATS);
  if (info.validBit != 3 && info.validBit != 7 && info.validBit != 15) {
    engine::fault(call, "validBit is %u. Use 3, 7 or 15, for 2, 3 or 4 lists.", info.validBit);
  }
  const uint32_t count = __builtin_popcount(info.validBit), repeats = fit<8>(call, "repeatTimes", info.repeatTimes);
  const Local<T> starts[] = {lists.src1.start(), lists.src2.start(), lists.src3.start(), lists.src4.start()};
  uint32_t total = 0;
  for (uint32_t list = 0; list < count; ++list) total += info.elementLengths[list];
  call = as_one_instruction(CostClass::kMerge, repeats * repeats_in(bytes_of<Record>(total)), call);
  for (uint32_t skipped = 0; skipped < repeats * total; skipped += total) {
    uint16_t taken[4] = {};
    const auto head = [&](uint32_t list) { return starts[list].template as<Record>() + (skipped + taken[list]); };
    for (uint32_t written = 0; written < total; ++written) {
      uint32_t best = 0;
      int64_t best_key = -1;
      for (uint32_t list = 0; list < count; ++list) {
        if (taken[list] == info.elementLengths[list]) continue;
        const int64_t key = sort_key(widen(load<T>(call, PIPE_V, head(list).template as<T>())));
        if (key > best_key) best = list, best_key = key;
      }
      move(call, dst + (skipped + written), head(best));
      if (++taken[best] == info.elementLengths[best] && info.ifExhaustedSuspension) break;
    }
    engine::registers().merged =
        taken[0] | uint64_t{taken[1]} << 16 | uint64_t{taken[2]} << 32 | uint64_t{taken[3]} << 48;
  }
}

}  // namespace ascendc::lang

namespace AscendC {

template <class T>
ASCENDC_INLINE void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& ids,
                           int32_t repeatTimes, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Sort32, T, ASCENDC_FLOATS);
  using namespace ascendc::lang;
  const Call call{"Sort32", site};
  const uint32_t groups = fit<8>(call, "repeatTimes", repeatTimes);
  sort_groups(as_one_instruction(CostClass::kSort, groups, call), groups, kSortGroup, dst.start().template as<Record>(),
              scores.start(), ids.start());
}

template <class T, bool isFullSort>
ASCENDC_INLINE void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& ids,
                         const LocalTensor<T>& /*scratch*/, int32_t repeatTimes, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Sort, T, ASCENDC_FLOATS);
  using namespace ascendc::lang;
  const Call call{"Sort", site};
  const uint32_t groups = fit<8>(call, "repeatTimes", repeatTimes);
  sort_groups(as_one_instruction(isFullSort ? CostClass::kRoutine : CostClass::kSort, groups, call),
              isFullSort ? 1 : groups, counted(isFullSort ? groups * kSortGroup : kSortGroup),
              dst.start().template as<Record>(), scores.start(), ids.start());
}

// Older chips need the scores in a special layout. An A2 sorts them where they are, so this only aliases the tensor.
template <class T>
ASCENDC_INLINE void Concat(LocalTensor<T>& concatenated, const LocalTensor<T>& src, const LocalTensor<T>& /*scratch*/,
                           int32_t /*repeatTimes*/) {
  concatenated = src;
}

// Splits records into scores and ids, 32 in each repeat.
template <class T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& ids, const LocalTensor<T>& records,
             int32_t repeatTimes, ASCENDC_SITE) {
  ASCENDC_REQUIRE(Extract, T, ASCENDC_FLOATS);
  using namespace ascendc::lang;
  const Call call{"Extract", site};
  const uint32_t count = counted(repeatTimes * kSortGroup);
  const auto extract = [&](auto dst, auto src, uint32_t field_offset) {
    const auto offset = [=](uint32_t, uint32_t index) { return index * sizeof(Record) + field_offset; };
    rearrange(call, 1, count, rows_at(dst, 1, count, 0), Scattered{src, bytes_of<Record>(count), offset});
  };
  // If one target is the records tensor itself, that target must be written last.
  const bool ids_first = ids.start().address != records.start().address;
  if (ids_first) extract(ids.start(), records.start().template as<uint32_t>(), 4);
  extract(raw(scores.start()), raw(records.start()), 0);
  if (!ids_first) extract(ids.start(), records.start().template as<uint32_t>(), 4);
}

template <class T>
ASCENDC_INLINE void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const MrgSort4Info& info,
                            ASCENDC_SITE) {
  ascendc::lang::merge_lists({"MrgSort", site}, dst.start().template as<ascendc::lang::Record>(), lists, info);
}

template <class T, bool isExhaustedSuspension = false>
ASCENDC_INLINE void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const uint16_t* lengths,
                            uint32_t* taken, uint16_t validBit, int32_t repeatTimes, ASCENDC_SITE) {
  MrgSort(dst, lists, MrgSort4Info(lengths, isExhaustedSuspension, validBit, repeatTimes), site);
  const uint64_t merged = ascendc::engine::registers().merged;
  for (int list = 0; isExhaustedSuspension && list < 4; ++list) taken[list] = merged >> 16 * list & 0xFFFF;
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
  const uint64_t merged = ascendc::engine::registers().merged;
  first = merged;
  second = merged >> 16;
  third = merged >> 32;
  fourth = merged >> 48;
}

// Converts a number of records to a number of elements of T.
template <class T>
constexpr uint32_t GetSortLen(uint32_t records) {
  return records * (sizeof(ascendc::lang::Record) / sizeof(T));
}

template <class T>
constexpr uint32_t GetSortOffset(uint32_t records) {
  return GetSortLen<T>(records);
}

// Each row of results starts on a block. All rows share one row of `srcIndices`, except in TOPK_NSMALL mode.
template <class T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false,
          TopKMode mode = TopKMode::TOPK_NORMAL>
void TopK(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices, const LocalTensor<T>& src,
          const LocalTensor<int32_t>& srcIndices, const LocalTensor<bool>& finished, int32_t k, const TopkTiling&,
          const TopKInfo& info, bool isLargest = true, ASCENDC_SITE) {
  ASCENDC_REQUIRE(TopK, T, ASCENDC_FLOATS);
  using namespace ascendc::lang;
  const Call call =
      as_one_instruction(CostClass::kRoutine, info.outter * repeats_in(bytes_of<T>(info.n)), {"TopK", site});
  if (k < 1 || k > info.n || info.n > info.inner) {
    ascendc::engine::fault(call, "k is %d, n is %d and inner is %d. Make 1 <= k <= n <= inner.", k, info.n, info.inner);
  }
  const auto key = [isLargest](float score) { return isLargest ? sort_key(score) : ~sort_key(score); };
  for (int64_t row = 0; row < info.outter; ++row) {
    const Local<T> scores = src.start() + row * info.inner;
    const Local<T> best = values.start().after(row * round_up_to_block(k * sizeof(T)));
    const Local<int32_t> where = indices.start().after(row * round_up_to_block(k * sizeof(int32_t)));
    sort(call, counted(info.n), key, scores, [&](auto position) {
      write_in_order(call, k, info.n, position, raw(best), sizeof(T), raw(scores));
      if (isHasfinish && load<bool>(call, PIPE_V, finished.start() + row)) {
        fill(call, PIPE_V, k, info.n, where);
      } else if (isInitIndex) {
        const Local<int32_t> given = srcIndices.start() + (mode == TopKMode::TOPK_NSMALL ? row * info.inner : 0);
        write_in_order(call, k, info.n, position, where, sizeof(int32_t), given);
      } else {
        generate(call, PIPE_V, k, [position](uint32_t rank) -> int32_t { return position(rank); }, where);
      }
    });
  }
}

template <class T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false,
          TopKMode mode = TopKMode::TOPK_NORMAL>
ASCENDC_INLINE void TopK(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices, const LocalTensor<T>& src,
                         const LocalTensor<int32_t>& srcIndices, const LocalTensor<bool>& finished, ASCENDC_SCRATCH,
                         int32_t k, const TopkTiling& tiling, const TopKInfo& info, bool isLargest = true,
                         ASCENDC_SITE) {
  TopK<T, isInitIndex, isHasfinish, isReuseSrc, mode>(values, indices, src, srcIndices, finished, k, tiling, info,
                                                      isLargest, site);
}

}  // namespace AscendC
