// The vendor's intrinsics, such as vadd, which take raw pointers and strides. Each forwards to an AscendC call.
#pragma once

#include <ascendc/core/data_copy.h>
#include <ascendc/library/broadcast.h>
#include "cast.h"
#include "elementwise.h"
#include "fill.h"
#include "reduce.h"

// In the order of AscendC::ReduceOrder.
enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };

namespace ascendc::intrinsics {

template <class T>
ASCENDC_INLINE AscendC::LocalTensor<T> in_ub(const T* pointer) {
  return {lang::local_at(const_cast<T*>(pointer)), 0};
}

ASCENDC_INLINE AscendC::LocalTensor<uint8_t> bytes_in_ub(const void* pointer) {
  return in_ub(static_cast<const uint8_t*>(pointer));
}

template <class T>
ASCENDC_INLINE AscendC::GlobalTensor<T> in_gm(const void* pointer) {
  return {{static_cast<T*>(const_cast<void*>(pointer)), pointer}, 0};
}

namespace global {

// Returns a UB address as an integer, which the kernel casts to a pointer.
ASCENDC_INLINE uintptr_t get_imm(uint32_t offset) {
  engine::expose();
  return reinterpret_cast<uintptr_t>(engine::ub()) + offset;
}

ASCENDC_INLINE void set_vector_mask(uint64_t high, uint64_t low) { AscendC::SetVectorMask<half>(high, low); }
ASCENDC_INLINE int64_t get_acc_val(ASCENDC_SITE) { return AscendC::GetAccVal(site); }
ASCENDC_INLINE void set_mask_count() { AscendC::SetMaskCount(); }
ASCENDC_INLINE void set_mask_norm() { AscendC::SetMaskNorm(); }
ASCENDC_INLINE void set_atomic_none() { AscendC::SetAtomicNone(); }

#define ASCENDC_RAW_COPY(name, target, source)                                                                    \
  ASCENDC_INLINE void name(void* dst, const void* src, uint8_t /*sid*/, uint16_t bursts, uint16_t blocks,         \
                           uint16_t src_gap, uint16_t dst_gap, ASCENDC_SITE) {                                    \
    AscendC::DataCopy(target(dst), source(src), AscendC::DataCopyParams(bursts, blocks, src_gap, dst_gap), site); \
  }

#define ASCENDC_RAW_PADDED_COPIES(suffix, T)                                                                           \
  template <class Element>                                                                                             \
  ASCENDC_INLINE void copy_gm_to_ubuf_align_##suffix(Element* dst, const void* src, uint8_t /*sid*/, uint16_t bursts,  \
                                                     uint32_t bytes, uint8_t left, uint8_t right, uint32_t src_gap,    \
                                                     uint32_t dst_gap, ASCENDC_SITE) {                                 \
    AscendC::DataCopyPad(in_ub((T*)dst), in_gm<T>(src), {bursts, bytes, src_gap, dst_gap, 0}, {false, left, right, 0}, \
                         site);                                                                                        \
  }                                                                                                                    \
  template <class Element>                                                                                             \
  ASCENDC_INLINE void copy_ubuf_to_gm_align_##suffix(void* dst, Element* src, uint8_t /*sid*/, uint16_t bursts,        \
                                                     uint32_t bytes, uint8_t /*left*/, uint8_t /*right*/,              \
                                                     uint32_t src_gap, uint32_t dst_gap, ASCENDC_SITE) {               \
    AscendC::DataCopyPad(in_gm<T>(dst), in_ub((T*)src), {bursts, bytes, src_gap, dst_gap, 0}, site);                   \
  }

#define ASCENDC_RAW_BINARY(name, call)                                                                        \
  template <class T>                                                                                          \
  ASCENDC_INLINE void name(T* dst, const T* src0, const T* src1, lang::Field8 repeats, uint8_t dst_block,     \
                           uint8_t src0_block, uint8_t src1_block, uint8_t dst_repeat, uint8_t src0_repeat,   \
                           uint8_t src1_repeat, ASCENDC_SITE) {                                               \
    AscendC::call<T, false>(in_ub(dst), in_ub(src0), in_ub(src1), 0, repeats,                                 \
                            {dst_block, src0_block, src1_block, dst_repeat, src0_repeat, src1_repeat}, site); \
  }

#define ASCENDC_RAW_STRIDES \
  lang::Field8 repeats, uint16_t dst_block, uint16_t src_block, uint8_t dst_repeat, uint8_t src_repeat

#define ASCENDC_RAW_UNARY(name, call)                                                                                  \
  template <class T>                                                                                                   \
  ASCENDC_INLINE void name(T* dst, const T* src, ASCENDC_RAW_STRIDES, ASCENDC_SITE) {                                  \
    AscendC::call<T, false>(in_ub(dst), in_ub(src), 0, repeats, {dst_block, src_block, dst_repeat, src_repeat}, site); \
  }

#define ASCENDC_RAW_WITH_SCALAR(name, call)                                                                   \
  template <class T>                                                                                          \
  ASCENDC_INLINE void name(T* dst, const T* src, lang::Scalar<T> scalar, ASCENDC_RAW_STRIDES, ASCENDC_SITE) { \
    AscendC::call<T, false>(in_ub(dst), in_ub(src), scalar, 0, repeats,                                       \
                            {dst_block, src_block, dst_repeat, src_repeat}, site);                            \
  }

#define ASCENDC_RAW_CAST(name, From, To, mode)                                                       \
  template <class Deferred = From>                                                                   \
  ASCENDC_INLINE void name(To* dst, const From* src, ASCENDC_RAW_STRIDES, ASCENDC_SITE) {            \
    AscendC::Cast<To, Deferred, false>(in_ub(dst), in_ub(src), AscendC::RoundMode::mode, 0, repeats, \
                                       {dst_block, src_block, dst_repeat, src_repeat}, site);        \
  }

#define ASCENDC_RAW_GROUP_REDUCTION(name, call)                                                                 \
  template <class T>                                                                                            \
  ASCENDC_INLINE void name(T* dst, const T* src, lang::Field8 repeats, uint16_t dst_repeat, uint16_t src_block, \
                           uint16_t src_repeat, ASCENDC_SITE) {                                                 \
    AscendC::call<T, false>(in_ub(dst), in_ub(src), repeats, 0, dst_repeat, src_block, src_repeat, site);       \
  }

#define ASCENDC_RAW_EXTREME(name, call)                                                                         \
  template <class T>                                                                                            \
  ASCENDC_INLINE void name(T* dst, const T* src, lang::Field8 repeats, uint16_t dst_repeat, uint16_t src_block, \
                           uint16_t src_repeat, Order_t order = VALUE_INDEX, ASCENDC_SITE) {                    \
    AscendC::call<T, false>(in_ub(dst), in_ub(src), 0, repeats, dst_repeat, src_block, src_repeat,              \
                            static_cast<AscendC::ReduceOrder>(order), site);                                    \
  }

// clang-format off
ASCENDC_RAW_COPY(copy_gm_to_ubuf, bytes_in_ub, in_gm<uint8_t>)
ASCENDC_RAW_COPY(copy_ubuf_to_gm, in_gm<uint8_t>, bytes_in_ub)
ASCENDC_RAW_COPY(copy_ubuf_to_ubuf, bytes_in_ub, bytes_in_ub)
ASCENDC_RAW_PADDED_COPIES(b8, uint8_t)
ASCENDC_RAW_PADDED_COPIES(b16, uint16_t)
ASCENDC_RAW_PADDED_COPIES(b32, uint32_t)

ASCENDC_RAW_BINARY(vadd, Add)
ASCENDC_RAW_BINARY(vsub, Sub)
ASCENDC_RAW_BINARY(vmul, Mul)
ASCENDC_RAW_BINARY(vdiv, Div)
ASCENDC_RAW_BINARY(vmax, Max)
ASCENDC_RAW_BINARY(vmin, Min)
ASCENDC_RAW_BINARY(vand, And)
ASCENDC_RAW_BINARY(vor, Or)
ASCENDC_RAW_UNARY(vabs, Abs)
ASCENDC_RAW_UNARY(vexp, Exp)
ASCENDC_RAW_UNARY(vln, Ln)
ASCENDC_RAW_UNARY(vsqrt, Sqrt)
ASCENDC_RAW_UNARY(vrsqrt, Rsqrt)
ASCENDC_RAW_UNARY(vrec, Reciprocal)
ASCENDC_RAW_UNARY(vrelu, Relu)
ASCENDC_RAW_UNARY(vnot, Not)
ASCENDC_RAW_WITH_SCALAR(vadds, Adds)
ASCENDC_RAW_WITH_SCALAR(vmuls, Muls)
ASCENDC_RAW_WITH_SCALAR(vmaxs, Maxs)
ASCENDC_RAW_WITH_SCALAR(vmins, Mins)
ASCENDC_RAW_CAST(vconv_f162f32, half, float, CAST_NONE)
ASCENDC_RAW_CAST(vconv_bf162f32, bfloat16_t, float, CAST_NONE)
ASCENDC_RAW_CAST(vconv_s322f32, int32_t, float, CAST_NONE)
ASCENDC_RAW_CAST(vconv_f322f16, float, half, CAST_NONE)
ASCENDC_RAW_CAST(vconv_f322f16r, float, half, CAST_RINT)
ASCENDC_RAW_CAST(vconv_f322bf16r, float, bfloat16_t, CAST_RINT)
ASCENDC_RAW_CAST(vconv_f322s32r, float, int32_t, CAST_RINT)
ASCENDC_RAW_GROUP_REDUCTION(vcgadd, BlockReduceSum)
ASCENDC_RAW_GROUP_REDUCTION(vcgmax, BlockReduceMax)
ASCENDC_RAW_GROUP_REDUCTION(vcgmin, BlockReduceMin)
ASCENDC_RAW_GROUP_REDUCTION(vcpadd, PairReduceSum)
ASCENDC_RAW_EXTREME(vcmax, WholeReduceMax)
ASCENDC_RAW_EXTREME(vcmin, WholeReduceMin)
// clang-format on

template <class T>
ASCENDC_INLINE void vcadd(T* dst, const T* src, lang::Field8 repeats, uint16_t dst_repeat, uint16_t src_block,
                          uint16_t src_repeat, bool to_accumulator = false, ASCENDC_SITE) {
  if (to_accumulator) engine::fault({"vcadd", site}, "the accumulator register is not supported. Pass a mode of 0.");
  AscendC::WholeReduceSum<T, false>(in_ub(dst), in_ub(src), 0, repeats, dst_repeat, src_block, src_repeat, site);
}

template <class T>
ASCENDC_INLINE void vector_dup(T* dst, lang::Scalar<T> scalar, lang::Field8 repeats, uint16_t dst_block,
                               uint16_t /*src_block*/, uint8_t dst_repeat, uint8_t /*src_repeat*/, ASCENDC_SITE) {
  AscendC::Duplicate<T, false>(in_ub(dst), scalar, 0, repeats, dst_block, dst_repeat, site);
}

template <class T>
ASCENDC_INLINE void vbrcb(T* dst, const T* src, uint16_t dst_block, uint16_t dst_repeat, lang::Field8 repeats,
                          ASCENDC_SITE) {
  AscendC::Brcb(in_ub(dst), in_ub(src), repeats, {dst_block, dst_repeat}, site);
}

}  // namespace global
}  // namespace ascendc::intrinsics

// This is a using-directive, because a using-declaration would clash with an entry point of the same name.
using namespace ascendc::intrinsics::global;
