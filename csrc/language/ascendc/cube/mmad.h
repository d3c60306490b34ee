// The cube unit's one instruction: a product of a matrix in L0A and one in L0B, summed in L0C.
#pragma once

#include "parameters.h"
#include "primitives.h"

namespace ascendc::lang {

ASCENDC_INLINE void require_in(Call call, const char* operand, AscendcSpace actual, AscendcSpace wanted,
                               const char* position) {
  if (actual == wanted) return;
  engine::fault(call, "%s is in %s, and must be in %s. Take it from a queue or a buffer at TPosition::%s.", operand,
                kSpaces[actual].name, kSpaces[wanted].name, position);
}

// The pitches follow from m, n and k alone. `bias` is read only if the parameters say to start from the bias table.
template <class C, class A, class B>
void multiply_fractals(Call call, Local<C> c, Local<A> a, Local<B> b, Local<C> bias,
                       const AscendC::MmadParams& params) {
  static_assert(std::is_same_v<A, B> && kIsOneOf<A, half, bfloat16_t, float, int8_t, uint8_t, Int4> &&
                    (std::is_same_v<C, Sum<A>> || std::is_same_v<void(A, C), void(uint8_t, uint32_t)>),
                "On an A2, Mmad multiplies two operands of one type: half, bfloat16_t or float into float, or int8_t "
                "or int4b_t into int32_t.");
  if (skips_cube_call(call)) return;
  require_in(call, "the result", c.space(), ASCENDC_L0C, "CO1");
  require_in(call, "the left operand", a.space(), ASCENDC_L0A, "A2");
  require_in(call, "the right operand", b.space(), ASCENDC_L0B, "B2");
  const uint32_t m = fit<12>(call, "m", params.m), n = fit<12>(call, "n", params.n), k = fit<12>(call, "k", params.k);
  if (m == 0 || n == 0 || k == 0) return;

  // Whole fractals of the result are computed. A single row is the exception, and is read as a plain vector.
  constexpr uint32_t kWidth = kBlockLanes<A>;
  const uint32_t rows = round_up(m, kFractalRows), columns = round_up(n, kFractalRows);
  const uint32_t padded_k = round_up(k, params.kDirectionAlign && kWidth < kFractalRows ? kFractalRows : kWidth);
  const MatrixLayout left = m == 1 ? row_major(1, k, k) : zz(rows, k, kWidth, padded_k);
  const bool starts_from_zero = params.cmatrixInitVal && !params.isBias;
  const bool has_bias = !starts_from_zero && params.cmatrixSource;
  const MatrixOptions options{starts_from_zero || has_bias ? Store::kReplace : Store::kAdd,
                              static_cast<uint8_t>(params.unitFlag), engine::registers().is_hf32};
  multiply(
      call, Matrix{c.template as<Sum<A>>(), nz(left.rows.count, columns, kFractalRows, rows)}, Matrix{a, left},
      Matrix{b, nz(columns, k, kWidth, columns).transposed()}, options,
      [](Sum<A> sum, Sum<A> start) { return start + sum; },
      Matrix{bias.template as<Sum<A>>(), row_major(1, has_bias ? columns : 0, 0)});
}

template <class T>
constexpr Local<T> at_offset(AscendcSpace space, uint32_t offset) {
  return {offset, Place::kNoBufferBase, tag_of(space) | offset % kBlockBytes};
}

}  // namespace ascendc::lang

namespace AscendC {

template <class C, class A, class B>
ASCENDC_INLINE void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b,
                         const MmadParams& params, ASCENDC_SITE) {
  using namespace ascendc::lang;
  multiply_fractals({"Mmad", site}, c.start(), a.start(), b.start(), at_offset<C>(ASCENDC_BIAS_TABLE, 0), params);
}

// The memory that `bias` is in decides where the sum starts: from the bias table, or from the result itself.
template <class C, class A, class B, class Bias>
ASCENDC_INLINE void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b,
                         const LocalTensor<Bias>& bias, MmadParams params, ASCENDC_SITE) {
  using namespace ascendc::lang;
  static_assert(sizeof(Bias) == sizeof(C), "The bias of Mmad has the result's type.");
  const Call call{"Mmad", site};
  params.cmatrixSource = bias.start().space() != ASCENDC_L0C || bias.start().address != c.start().address;
  if (ascendc_on_cube && params.cmatrixSource)
    require_in(call, "the bias", bias.start().space(), ASCENDC_BIAS_TABLE, "C2");
  const Local<C> table = params.cmatrixSource ? bias.start().template as<C>() : at_offset<C>(ASCENDC_BIAS_TABLE, 0);
  multiply_fractals(call, c.start(), a.start(), b.start(), table, params);
}

enum class HF32Mode { DISABLE, ENABLE };

// While this is on, products round their float operands to 10 mantissa bits.
inline void SetHF32Mode(bool is_on) { ascendc::engine::registers().is_hf32 = is_on; }
inline void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }

}  // namespace AscendC
