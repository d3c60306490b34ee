// The product that a Matmul object is set up for, and the calls that set it up. object.h has those that compute it.
#pragma once

#include "operands.h"
#include "ordering.h"

namespace ascendc::lang {

// On the chip, a vector core's object sends requests to its cube core. Here the calling core computes the product.
template <class A, class B, class C, class Bias, const auto& config>
class MatmulProduct {
 protected:
  using T = typename A::T;
  using D = typename C::T;
  using GivenBias = typename Bias::T;
  using Result = MatmulResult<D, Sum<T>>;

  static_assert(check_matmul_types<A, B, C>());
  static constexpr bool kIsBiasTypeValid =
      kIsFloat<T> ? kIsOneOf<GivenBias, float, Half> : std::is_same_v<GivenBias, int32_t>;

 public:
  // With a TPipe, the object is the cube core's own, and needs no REGIST_MATMUL_OBJ.
  ASCENDC_INLINE void Init(const TCubeTiling* tiling, const AscendC::TPipe* pipe = nullptr) {
    if (pipe != nullptr && owner_ == kNoOwner) owner_ = ASCENDC_CUBE_CORE;
    mark_cube_work();
    has_tiling_ = tiling != nullptr;
    if (has_tiling_) read(*tiling), needs_bias_ = tiling->isBias > 0;
    if constexpr (std::is_same_v<std::decay_t<decltype(config)>, MatmulApiStaticTiling>) {
      constexpr MatmulApiStaticTiling kFixed = config;
      read(kFixed);
      has_tiling_ = true;
    }
    restart();
  }

  ASCENDC_INLINE void SetTensorA(const AscendC::GlobalTensor<T>& a, bool transposed = false, ASCENDC_SITE) {
    restart(), a_.set({"SetTensorA", site}, a.start(), transposed);
  }

  ASCENDC_INLINE void SetTensorA(const AscendC::LocalTensor<T>& a, bool transposed = false, ASCENDC_SITE) {
    restart(), a_.set({"SetTensorA", site}, a.start(), transposed);
  }

  ASCENDC_INLINE void SetTensorB(const AscendC::GlobalTensor<T>& b, bool transposed = false, ASCENDC_SITE) {
    restart(), b_.set({"SetTensorB", site}, b.start(), transposed);
  }

  ASCENDC_INLINE void SetTensorB(const AscendC::LocalTensor<T>& b, bool transposed = false, ASCENDC_SITE) {
    restart(), b_.set({"SetTensorB", site}, b.start(), transposed);
  }

  template <template <class> class Tensor>
  ASCENDC_INLINE void SetBias(const Tensor<GivenBias>& bias, ASCENDC_SITE) {
    static_assert(kIsBiasTypeValid || kNever<Tensor<T>>,
                  "On an A2, Matmul takes a bias of float or half for floats, and of int32_t for integers. Give that "
                  "type in the fourth MatmulType, which defaults to C's.");
    if constexpr (kIsBiasTypeValid) bias_.set({"SetBias", site}, bias.start());
  }

  void DisableBias() { bias_.is_set = needs_bias_ = false; }
  void ClearBias() { DisableBias(); }

  // The extent of the next products. The pitches stay as they are.
  ASCENDC_INLINE void SetSingleShape(int32_t m, int32_t n, int32_t k = -1) { SetTail(m, n, k); }

  ASCENDC_INLINE void SetTail(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    restart(), update(m_, m), update(n_, n), update(k_, k);
  }

  // The shapes of the whole matrices, which give the pitches.
  ASCENDC_INLINE void SetOrgShape(int32_t m, int32_t n, int32_t k) { SetOrgShape(m, n, k, k); }

  ASCENDC_INLINE void SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb, int32_t kc = 0) {
    update(all_m_, m), update(all_n_, n), update(all_ka_, ka), update(all_kb_, kb), update(all_kc_, kc);
  }

  ASCENDC_INLINE void SetQuantScalar(uint64_t scale, ASCENDC_SITE) {
    if (sizeof(D) == 1) refuse_offset({"SetQuantScalar", site}, scale);
    scale_ = scale, has_scale_ = true, scales_.address = nullptr;
  }

  void SetQuantVector(const AscendC::GlobalTensor<uint64_t>& scales) {
    scale_ = 0, has_scale_ = true, scales_ = scales.start();
  }

  void SetHF32(bool enabled = false, int32_t /*rounding*/ = 0) { is_hf32_ = enabled; }

  // The first is scratch memory, the second tells the chip's cube core whom it serves, and only callbacks read the
  // rest.
  void SetLocalWorkspace(ASCENDC_SCRATCH) const {}
  void SetSubBlockIdx(uint8_t) const {}
  void SetUserDefInfo(uint64_t) const {}
  void SetSelfDefineData(uint64_t) const {}

  // For the language's own use. A MatmulImpl stays the cube core's.
  void assign_to(AscendcCoreKind owner) {
    if (owner_ == kNoOwner) owner_ = owner;
  }

 protected:
  static constexpr AscendcCoreKind kNoOwner = ASCENDC_CORE_KINDS;
  static constexpr bool kReadsLocal = !MatmulInput<A>::kIsInGm || !MatmulInput<B>::kIsInGm;

  // Whether this core does the object's work. The other kind of core skips it.
  ASCENDC_INLINE bool is_mine(Call call) const {
    mark_cube_work();
    if (owner_ == kThisCore) return true;
    if (owner_ != kNoOwner) return require_other_core(call), false;
    engine::fault(call, "this Matmul object is not registered. Pass it to REGIST_MATMUL_OBJ first.");
    return false;
  }

  // Whether the product can be computed, after a fault if something is missing.
  ASCENDC_INLINE bool is_ready(Call call) const {
    if (!is_mine(call)) return false;
    const bool reads_ub =
        a_.kSpace == ASCENDC_UB || b_.kSpace == ASCENDC_UB || (bias_.kSpace == ASCENDC_UB && bias_.is_set);
    const char* const problem =
        !has_tiling_                     ? "it has no tiling. Give one to REGIST_MATMUL_OBJ, or call Init(&tiling)."
        : !a_.is_set                     ? "it has no A. Call SetTensorA first."
        : !b_.is_set                     ? "it has no B. Call SetTensorB first."
        : needs_bias_ && !bias_.is_set   ? "its tiling has a bias, and none is set. Call SetBias or DisableBias first."
        : Result::kScales && !has_scale_ ? "this type of C needs a scale. Call SetQuantScalar or SetQuantVector first."
        : ascendc_on_cube && reads_ub    ? "a cube core has no UB to read. Pass the operand through GM."
        : A::format == CubeFormat::VECTOR && m_ > 1 ? "A is a CubeFormat::VECTOR, which has one row. Set m to 1."
                                                    : nullptr;
    if (problem != nullptr) return engine::fault(call, "the object cannot multiply: %s", problem), false;
    if (m_ <= 0 || n_ <= 0 || k_ <= 0) {
      engine::fault(call,
                    "m, n and k are %d, %d and %d, and each must be positive. Check SetTail, SetSingleShape and the "
                    "tiling's singleCore sizes, and skip the call on a core that has no work.",
                    m_, n_, k_);
      return false;
    }
    if (all_m_ <= 0 || all_n_ <= 0 || all_ka_ <= 0 || all_kb_ <= 0 || all_kc_ < 0) {
      engine::fault(call,
                    "the original M, N, Ka and Kb are %d, %d, %d and %d, and each must be positive. Set them in the "
                    "tiling, or with SetOrgShape.",
                    all_m_, all_n_, all_ka_, all_kb_);
      return false;
    }
    return true;
  }

  Tile whole() const { return {0, 0, static_cast<uint32_t>(m_), static_cast<uint32_t>(n_)}; }

  // The rows of A, the columns of B, and the parts of the bias and the scales, that a tile of C needs.
  ASCENDC_INLINE auto a_for(Call call, Tile tile) const {
    return part_of(call, a_.matrix(m_, k_, all_m_, all_ka_), {tile.row, 0, tile.rows, static_cast<uint32_t>(k_)});
  }

  ASCENDC_INLINE auto b_for(Call call, Tile tile) const {
    return part_of(call, b_.matrix(k_, n_, all_kb_, all_n_), {0, tile.column, static_cast<uint32_t>(k_), tile.columns});
  }

  ASCENDC_INLINE auto bias_for(Tile tile, bool is_wanted = true) const {
    return row_of(bias_.start, tile, is_wanted && bias_.is_set);
  }

  ASCENDC_INLINE auto scales_for(Tile tile) const { return row_of(scales_, tile, scales_.address != nullptr); }

  // This core's part of C, within the whole of it.
  template <class Start>
  ASCENDC_INLINE Matrix<Start> c_at(Start start) const {
    const uint32_t all_rows = std::is_same_v<Start, Global<D>> ? all_m_ : m_;
    return {start, result_layout<C>(m_, n_, all_rows, all_kc_ > 0 ? all_kc_ : all_n_)};
  }

  // One tile of C, with no gaps.
  template <class Start>
  ASCENDC_INLINE static Matrix<Start> packed_at(Start start, Tile tile) {
    return {start, result_layout<C>(tile.rows, tile.columns, tile.rows, tile.columns)};
  }

  MatrixOptions options(Store store) const {
    return {store, 0, is_hf32_ || (ascendc_on_cube && engine::registers().is_hf32)};
  }

  // Computes the `tile` of C that `c` holds.
  template <class Start, class Left, class Right>
  ASCENDC_INLINE void compute(Call call, Matrix<Start> c, Left a, Right b, Tile tile, Store store) const {
    if constexpr (Result::kScales) {
      multiply(call, c, a, b, options(store), Result{scale_}, bias_for(tile), scales_for(tile));
    } else {
      multiply(call, c, a, b, options(store), Result{}, bias_for(tile));
    }
  }

  void restart() { next_tile_ = 0; }

  MatmulInput<A> a_;
  MatmulInput<B> b_;
  MatmulInput<Bias, std::conditional_t<kIsBiasTypeValid, GivenBias, Sum<T>>> bias_;
  Global<uint64_t> scales_{};
  uint64_t scale_ = 0;
  int32_t m_ = 0, n_ = 0, k_ = 0, base_m_ = 0, base_n_ = 0, order_ = 0;
  int32_t all_m_ = 0, all_n_ = 0, all_ka_ = 0, all_kb_ = 0, all_kc_ = 0;
  uint32_t next_tile_ = 0;  // The one that Iterate gives next.
  AscendcCoreKind owner_ = kNoOwner;
  bool has_tiling_ = false, needs_bias_ = false, has_scale_ = false, is_hf32_ = false;

 private:
  ASCENDC_INLINE static void update(int32_t& size, int32_t given) { size = given == -1 ? size : given; }

  template <class Start>
  ASCENDC_INLINE static Matrix<Start> row_of(Start start, Tile tile, bool is_set) {
    return {start.after(bytes_of<typename Start::Element>(tile.column)), row_major(1, is_set ? tile.columns : 0, 0)};
  }

  template <class Tiling>
  ASCENDC_INLINE void read(const Tiling& tiling) {
    SetTail(tiling.singleCoreM, tiling.singleCoreN, tiling.singleCoreK);
    SetOrgShape(tiling.M, tiling.N, tiling.Ka, tiling.Kb);
    update(base_m_, tiling.baseM), update(base_n_, tiling.baseN), update(order_, tiling.iterateOrder);
  }
};

}  // namespace ascendc::lang
