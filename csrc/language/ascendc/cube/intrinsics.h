// The cube unit's raw intrinsics. A pointer into one of its memories is only an offset, and each memory starts at 0, so
// a pointer's place among the arguments says which memory it means.
#pragma once

#include <ascendc/vector/intrinsics.h>
#include "fixpipe.h"
#include "loads.h"

namespace ascendc::cube {

using namespace lang;

template <class T>
ASCENDC_INLINE Local<std::remove_const_t<T>> operand(AscendcSpace space, T* pointer) {
  // A pointer to anything else is far too large, and must not wrap around to a valid offset.
  const uint64_t offset = reinterpret_cast<uintptr_t>(pointer);
  return at_offset<std::remove_const_t<T>>(space, offset < kUnbound ? offset : kUnbound);
}

namespace global {

enum pad_t { PAD_NONE };

template <class T, class Source>
ASCENDC_INLINE void copy_gm_to_cbuf(T* dst, Source* src, uint8_t /*sid*/, Field16 count, Field16 length,
                                    Field16 src_gap, Field16 dst_gap, pad_t, ASCENDC_SITE) {
  mark_cube_work();
  copy_blocks({"copy_gm_to_cbuf", site}, operand(ASCENDC_L1, (uint8_t*)dst),
              intrinsics::in_gm<const uint8_t>(src).start(), {count, length, src_gap, dst_gap});
}

template <class T, class Source>
ASCENDC_INLINE void copy_cbuf_to_gm(T* dst, Source* src, uint8_t /*sid*/, Field16 count, Field16 length,
                                    Field16 src_gap, Field16 dst_gap, ASCENDC_SITE) {
  mark_cube_work();
  copy_blocks({"copy_cbuf_to_gm", site}, intrinsics::in_gm<uint8_t>(dst).start(), operand(ASCENDC_L1, (uint8_t*)src),
              {count, length, src_gap, dst_gap});
}

#define ASCENDC_RAW_ND_TO_NZ(name, bytes)                                                                           \
  template <class T>                                                                                                \
  ASCENDC_INLINE void name(T* dst, const T* src, uint8_t /*sid*/, Field16 count, Field16 rows, Field16 columns,     \
                           Field16 src_step, Field16 pitch, Field16 strip_step, Field16 row_step, Field16 dst_step, \
                           ASCENDC_SITE) {                                                                          \
    static_assert(sizeof(T) == bytes, #name " takes elements of " #bytes " byte(s).");                              \
    if (skips_cube_call({#name, site})) return;                                                                     \
    copy_nd_to_nz({#name, site}, operand(ASCENDC_L1, dst), intrinsics::in_gm<const T>(src).start(),                 \
                  {count, rows, columns, src_step, pitch, strip_step, row_step, dst_step});                         \
  }
ASCENDC_RAW_ND_TO_NZ(copy_gm_to_cbuf_multi_nd2nz_b8, 1)
ASCENDC_RAW_ND_TO_NZ(copy_gm_to_cbuf_multi_nd2nz_b16, 2)
ASCENDC_RAW_ND_TO_NZ(copy_gm_to_cbuf_multi_nd2nz_b32s, 4)
#undef ASCENDC_RAW_ND_TO_NZ

#define ASCENDC_RAW_LOADS(name, space)                                                                             \
  template <class T>                                                                                               \
  ASCENDC_INLINE void name(T* dst, const T* src, Field16 first, Field8 repeats, Field16 src_step, Field16 dst_gap, \
                           uint8_t sid, bool transposes, uint8_t mode, ASCENDC_SITE) {                             \
    load_fractals({#name, site}, operand(space, dst), operand(ASCENDC_L1, src),                                    \
                  {first, repeats, src_step, sid, dst_gap, transposes, mode});                                     \
  }                                                                                                                \
  template <class T>                                                                                               \
  ASCENDC_INLINE void name##_transpose(T* dst, const T* src, Field16 first, Field8 repeats, Field16 src_step,      \
                                       Field16 dst_gap, uint8_t mode, Field16 fractal_gap, ASCENDC_SITE) {         \
    load_transposed({#name "_transpose", site}, operand(space, dst), operand(ASCENDC_L1, src),                     \
                    {first, repeats, src_step, dst_gap, fractal_gap, mode});                                       \
  }
ASCENDC_RAW_LOADS(load_cbuf_to_ca, ASCENDC_L0A)
ASCENDC_RAW_LOADS(load_cbuf_to_cb, ASCENDC_L0B)
#undef ASCENDC_RAW_LOADS

template <class T>
ASCENDC_INLINE void copy_cbuf_to_bt(uint64_t dst, T* src, bool widens, Field16 count, Field16 length, Field16 src_gap,
                                    Field16 dst_gap, ASCENDC_SITE) {
  const Call call{"copy_cbuf_to_bt", site};
  if (skips_cube_call(call)) return;
  const AscendC::DataCopyParams params{count, length, src_gap, dst_gap};
  const auto table = operand(ASCENDC_BIAS_TABLE, reinterpret_cast<float*>(dst));
  if (widens) return copy_to_bias_table(call, table, operand(ASCENDC_L1, (half*)src), params);
  copy_to_bias_table(call, raw(table), operand(ASCENDC_L1, (uint32_t*)src), params);
}

// The upper half of `c` is the offset of the bias in its table.
template <class C, class A, class B>
ASCENDC_INLINE void mad(C* c, A* a, B* b, Field16 m, Field16 k, Field16 n, uint8_t unit_flag, bool aligns_k,
                        bool starts_from_bias, bool starts_from_zero, ASCENDC_SITE) {
  AscendC::MmadParams params(m, n, k, unit_flag, starts_from_bias, starts_from_zero);
  params.kDirectionAlign = aligns_k;
  const uint64_t offsets = reinterpret_cast<uintptr_t>(c);
  multiply_fractals({"mad", site}, at_offset<C>(ASCENDC_L0C, offsets), operand(ASCENDC_L0A, a), operand(ASCENDC_L0B, b),
                    at_offset<C>(ASCENDC_BIAS_TABLE, offsets >> 32), params);
}

// These two give later copies out of L0C their number of matrices and the strides between those, and their scale.
inline void set_nd_para(uint64_t fields) { engine::registers().fixpipe_matrices = fields; }
inline void set_quant_pre(uint64_t scale) { engine::registers().dequantisation_scale = scale; }

#define ASCENDC_RAW_FIXPIPE(name, target)                                                                       \
  template <class D, class S>                                                                                   \
  ASCENDC_INLINE void name(D* dst, S* src, uint8_t /*sid*/, Field16 n, Field16 m, uint32_t dst_stride,          \
                           Field16 src_stride, uint8_t unit_flag, uint64_t mode, uint8_t has_relu, bool splits, \
                           bool is_row_major, ASCENDC_SITE) {                                                   \
    const uint64_t fields = engine::registers().fixpipe_matrices;                                               \
    AscendC::FixpipeParamsV220 params(n, m, src_stride, dst_stride, has_relu, QuantMode_t(mode),                \
                                      uint32_t(engine::registers().dequantisation_scale), uint16_t(fields),     \
                                      uint16_t(fields >> 16), uint16_t(fields >> 32), unit_flag);               \
    params.isChannelSplit = splits;                                                                             \
    move_results({#name, site}, target, operand(ASCENDC_L0C, src), params, is_row_major);                       \
  }
ASCENDC_RAW_FIXPIPE(copy_matrix_cc_to_gm, intrinsics::in_gm<D>(dst).start())
ASCENDC_RAW_FIXPIPE(copy_matrix_cc_to_cbuf, operand(ASCENDC_L1, dst))
#undef ASCENDC_RAW_FIXPIPE

// Only the image-to-column load reads this value, and that load is not supported.
inline void set_padding(uint64_t) {}

}  // namespace global
}  // namespace ascendc::cube

// This is a using-directive, because a using-declaration would clash with an entry point of the same name.
using namespace ascendc::cube::global;
