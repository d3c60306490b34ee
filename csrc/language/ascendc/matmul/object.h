// The calls of a Matmul object that compute its product: whole, in batches, or one tile at a time.
//
// An asynchronous call computes at once too. It differs only in what observers are told about its order.
#pragma once

#include "product.h"

namespace ascendc::lang {

template <class A, class B, class C, class Bias, const auto& config, class Callbacks>
class MatmulObject : public MatmulProduct<A, B, C, Bias, config> {
  using Product = MatmulProduct<A, B, C, Bias, config>;
  using Product::a_for, Product::b_for, Product::c_at, Product::compute, Product::packed_at, Product::whole;
  using Product::base_m_, Product::base_n_, Product::m_, Product::n_, Product::next_tile_;
  using typename Product::D, typename Product::Result, typename Product::T;

  static_assert(!Callbacks::kHasAny,
                "Matmul's callbacks are not supported. Leave out MatmulCallBackFunc, and give A and B in GM or TSCM.");

 public:
  template <bool sync = true, template <class> class Tensor>
  void IterateAll(const Tensor<D>& c, uint8_t atomic = 0, bool sequential = false, bool will_wait = false,
                  bool is_fake = false, ASCENDC_SITE) {
    const Call call{"IterateAll", site};
    if (!this->is_ready(call) || (sequential && !has_tiles(call))) return;
    if (is_fake) engine::fault(call, "a fake message, its fifth argument, is not supported. Leave the call out.");
    auto start = c.start();
    const Store store = begin_request(call, start, atomic);
    for (uint32_t index = 0, count = sequential ? tile_count() : 1; index < count; ++index) {
      const Tile tile = sequential ? tile_at(index) : whole();
      const auto target = sequential ? packed_at(start, tile) : c_at(start);
      compute(call, target, a_for(call, tile), b_for(call, tile), tile, store);
      start = start.after(round_up_if_aligned(target.span()));
    }
    end_request(call, sync, will_wait);
  }

  ASCENDC_INLINE void WaitIterateAll(ASCENDC_SITE) { wait({"WaitIterateAll", site}); }

  // Multiplies matrices that follow one another. The operand that has fewer repeats each of them.
  template <bool sync = true, bool will_wait = false, template <class> class Tensor>
  void IterateBatch(const Tensor<D>& c, uint32_t a_count, uint32_t b_count, bool /*sequential*/, uint32_t a_stride = 0,
                    uint32_t b_stride = 0, uint32_t c_stride = 0, bool partial_sum = false, uint8_t atomic = 0,
                    ASCENDC_SITE) {
    static_assert((is_plain<A>() && is_plain<B>() && is_plain<C>()) || kNever<Tensor<D>>,
                  "IterateBatch is supported only for CubeFormat::ND with LayoutMode::NORMAL or BNGS1S2. Call "
                  "IterateAll for each matrix.");
    const Call call{"IterateBatch", site};
    if (!this->is_ready(call)) return;
    const uint32_t count = a_count > b_count ? a_count : b_count;
    if (a_count == 0 || b_count == 0 || count % a_count != 0 || count % b_count != 0) {
      return engine::fault(call, "A has %u matrices and B has %u. One must be a multiple of the other, and neither 0.",
                           a_count, b_count);
    }
    const uint64_t a_size = uint64_t{whole().rows} * this->k_, b_size = uint64_t{whole().columns} * this->k_;
    const uint64_t c_size = uint64_t{whole().rows} * whole().columns;
    if (partial_sum || this->bias_.is_set || (a_stride != 0 && a_stride != a_size) ||
        (b_stride != 0 && b_stride != b_size) || (c_stride != 0 && c_stride != c_size)) {
      engine::fault(call,
                    "a bias, a partial sum or a gap between matrices is not supported. Call IterateAll for each.");
    }
    const Store store = begin_request(call, c.start(), atomic);
    for (uint32_t index = 0; index < count; ++index) {
      auto a = this->a_.matrix(m_, this->k_, m_, this->k_);
      auto b = this->b_.matrix(this->k_, n_, this->k_, n_);
      a.start = a.start.after(to_bytes<T>(index / (count / a_count) * a_size));
      b.start = b.start.after(to_bytes<T>(index / (count / b_count) * b_size));
      compute(call, packed_at(c.start().after(to_bytes<D>(index * c_size)), whole()), a, b, whole(), store);
    }
    end_request(call, sync, will_wait);
  }

  ASCENDC_INLINE void WaitIterateBatch(ASCENDC_SITE) { wait({"WaitIterateBatch", site}); }

  template <bool sync = true, bool will_wait = false, class... Arguments>
  void IterateNBatch(Arguments...) {
    static_assert(kNever<Arguments...>, "IterateNBatch is not supported. Call IterateBatch or IterateAll in a loop.");
  }

  // Memory for all of this core's C, which an asynchronous Iterate needs.
  template <class U>
  void SetWorkspace(const AscendC::GlobalTensor<U>& workspace) {
    workspace_ = workspace.template ReinterpretCast<D>().start();
  }

  template <class U>
  void SetWorkspace(const U* workspace, int32_t /*size*/ = 0) {
    workspace_ = {reinterpret_cast<D*>(const_cast<U*>(workspace)), workspace};
  }

  // Computes the next tile, or returns false after the last. The first asynchronous call computes them all.
  template <bool sync = true>
  bool Iterate(bool partial_sum = false, ASCENDC_SITE) {
    const Call call{"Iterate", site};
    if (!this->is_ready(call) || !has_tiles(call)) return false;
    if (next_tile_ == tile_count()) return this->restart(), false;
    if constexpr (sync || ascendc_on_cube) {
      accumulate(call, tile_at(next_tile_), partial_sum);
    } else if (next_tile_ == 0) {
      if (workspace_.address == nullptr || partial_sum) {
        engine::fault(call, "an asynchronous Iterate needs SetWorkspace first, and cannot keep a partial sum.");
        return false;
      }
      order_request(call, Product::kReadsLocal);
      compute(call, in_workspace(), a_for(call, whole()), b_for(call, whole()), whole(), Store::kReplace);
      tiles_in_workspace_ = tile_count(), tile_ = whole();
    }
    return ++next_tile_, true;
  }

  // Writes the tile to its place in C, or with `sequential` to the start of `c`.
  template <bool sync = true, template <class> class Tensor>
  void GetTensorC(const Tensor<D>& c, uint8_t atomic = 0, bool sequential = false, ASCENDC_SITE) {
    const Call call{"GetTensorC", site};
    if (!this->is_mine(call)) return;
    const bool is_in_workspace = tiles_in_workspace_ != 0;
    if (!is_in_workspace && tile_.rows == 0) {
      return engine::fault(call, "no tile is ready. Call it after an Iterate that returned true.");
    }
    if (is_in_workspace && (tile_.rows != whole().rows || tile_.columns != whole().columns)) {
      return engine::fault(call, "the shape has changed since Iterate. Fetch every tile before you set another.");
    }
    const Tile tile = is_in_workspace ? tile_at(tile_count() - tiles_in_workspace_--) : tile_;
    const Store store = begin_request(call, c.start(), atomic);
    const bool is_packed = sequential || (is_in_workspace && c.start().space() == ASCENDC_UB);
    const auto target = is_packed ? packed_at(c.start(), tile) : part_of(call, c_at(c.start()), tile);
    if (!is_in_workspace) {
      write_sums(call, target, store);
    } else if constexpr (!ascendc_on_cube) {
      convert(call, PIPE_M, target, part_of(call, in_workspace(), tile), element::Same{}, {store});
      if (tiles_in_workspace_ == 0) tile_ = {};
      if (tiles_in_workspace_ == 0 && next_tile_ == 1 && tile_count() > 1) this->restart();
    }
    await_requests(call);
    has_given_tile_ = true;
  }

  ASCENDC_INLINE void WaitGetTensorC(ASCENDC_SITE) {
    const Call call{"WaitGetTensorC", site};
    if (this->is_mine(call) && !has_given_tile_)
      engine::fault(call, "there is nothing to wait for, so the chip would hang. Call GetTensorC first.");
    has_given_tile_ = false;
  }

  ASCENDC_INLINE void End(ASCENDC_SITE) {
    if (this->owner_ == kThisCore) await_requests({"End", site});
    this->restart(), tile_ = {}, tiles_in_workspace_ = 0;
  }

 private:
  template <class Type>
  static constexpr bool is_plain() {
    return Type::format == CubeFormat::ND && Type::layout != LayoutMode::BSNGD && Type::layout != LayoutMode::SBNGD;
  }

  // A padded tile ends on a block.
  static constexpr uint64_t round_up_if_aligned(uint64_t bytes) {
    return C::format == CubeFormat::ND ? bytes : round_up_to_block(bytes);
  }

  // Returns how the request stores into C. Only a cube core's own atomic mode has a say.
  template <class Start>
  ASCENDC_INLINE Store begin_request(Call call, Start c, uint8_t atomic) const {
    const bool is_in_gm = c.space() == ASCENDC_GM;
    if (!is_in_gm && (ascendc_on_cube || c.space() != ASCENDC_UB))
      engine::fault(call, "C must be in GM, or in the UB of a vector core. Pass a GlobalTensor.");
    if (atomic > 1 || (atomic == 1 && !is_in_gm))
      engine::fault(call, "the atomic argument is %d. Give 0, or 1 to add into a C that is in GM.", int{atomic});
    order_request(call, Product::kReadsLocal || !is_in_gm || (!this->bias_.kIsInGm && this->bias_.is_set));
    for (int32_t column = 0; sizeof(D) == 1 && this->scales_.address != nullptr && column < n_; ++column)
      refuse_offset(call, scale_of(call, column));
    return atomic == 1 ? Store::kAtomicAdd : ascendc_on_cube ? Store::kByAtomicMode : Store::kReplace;
  }

  uint64_t scale_of(Call call, uint32_t column) const {
    return load<uint64_t>(included(call), PIPE_M, this->scales_.after(bytes_of<uint64_t>(column)));
  }

  // A cube core sends no requests, so all of its calls are synchronous.
  ASCENDC_INLINE void end_request(Call call, bool sync, bool will_wait) {
    if (sync || ascendc_on_cube) await_requests(call);
    waits_ += will_wait;
    this->restart();
  }

  ASCENDC_INLINE void wait(Call call) {
    if (!this->is_mine(call) || ascendc_on_cube) return;
    if (waits_ == 0) {
      return engine::fault(call,
                           "there is nothing to wait for, so the chip would hang. Each wait needs a call of its own "
                           "that asks for one, such as IterateAll<false>(c, 0, false, true).");
    }
    --waits_;
    await_requests(call);
  }

  ASCENDC_INLINE bool has_tiles(Call call) const {
    constexpr int64_t kSumsInL0c = 32 << 10;
    if (base_m_ > 0 && base_n_ > 0 && int64_t{base_m_} * base_n_ <= kSumsInL0c) return true;
    engine::fault(call, "baseM and baseN are %d and %d. Both must be positive, and their product at most %d.", base_m_,
                  base_n_, int{kSumsInL0c});
    return false;
  }

  uint32_t tiles_down() const { return (whole().rows + base_m_ - 1) / base_m_; }
  uint32_t tiles_across() const { return (whole().columns + base_n_ - 1) / base_n_; }
  uint32_t tile_count() const { return tiles_down() * tiles_across(); }

  // An iterateOrder of 0 goes down M first, and 1 along N.
  Tile tile_at(uint32_t index) const {
    const bool goes_down = this->order_ != 1;
    const uint32_t row = (goes_down ? index % tiles_down() : index / tiles_across()) * base_m_;
    const uint32_t column = (goes_down ? index / tiles_down() : index % tiles_across()) * base_n_;
    return {row, column, ::min(m_ - row, base_m_), ::min(n_ - column, base_n_)};
  }

  Matrix<Global<D>> in_workspace() const { return {workspace_, row_major(m_, n_, n_)}; }
  Matrix<Local<Sum<T>>> sums() const { return {sums_, row_major(tile_.rows, tile_.columns, tile_.columns)}; }

  // The kernel may change A and B before it fetches the tile, so the sums are kept, as the chip keeps them in L0C.
  void accumulate(Call call, Tile tile, bool partial_sum) {
    if (partial_sum && (tiles_in_workspace_ != 0 || tile.rows != tile_.rows || tile.columns != tile_.columns)) {
      return engine::fault(call,
                           "a partial sum needs an earlier Iterate of the same shape. Start with Iterate(false).");
    }
    if (const uint32_t bytes = base_m_ * base_n_ * sizeof(Sum<T>); bytes > sums_bytes_) {
      sums_ = GetTPipePtr(call.site)->reserve_sums(call, bytes).template as<Sum<T>>(), sums_bytes_ = bytes;
    }
    tile_ = tile, tiles_in_workspace_ = 0;
    order_request(call, Product::kReadsLocal || (!this->bias_.kIsInGm && this->bias_.is_set));
    multiply(call, sums(), a_for(call, tile), b_for(call, tile),
             this->options(partial_sum ? Store::kAdd : Store::kReplace), MatmulResult<Sum<T>, Sum<T>>{},
             this->bias_for(tile, !partial_sum));
    await_requests(call);
  }

  template <class Start>
  void write_sums(Call call, Matrix<Start> target, Store store) const {
    if constexpr (Result::kScales) {
      // `convert` has one source, so each column gets a call with its own scale.
      for (uint32_t column = 0; this->scales_.address != nullptr && column < tile_.columns; ++column) {
        const Result result{scale_of(call, tile_.column + column)};
        convert(call, PIPE_M, column_of(target, column), column_of(sums(), column), result, {store});
      }
      if (this->scales_.address != nullptr) return;
    }
    convert(call, PIPE_M, target, sums(), Result{this->scale_}, {store});
  }

  template <class Start>
  static Matrix<Start> column_of(Matrix<Start> matrix, uint32_t column) {
    const uint64_t bytes = bytes_of<typename Start::Element>(matrix.layout.columns.offset(column));
    return {matrix.start.after(bytes), {matrix.layout.rows, Axis::evenly(1, 1)}};
  }

  Global<D> workspace_{};
  Local<Sum<T>> sums_{kUnbound};
  Tile tile_{};  // What `sums_` holds, or else the workspace.
  uint32_t sums_bytes_ = 0, tiles_in_workspace_ = 0, waits_ = 0;
  bool has_given_tile_ = false;
};

}  // namespace ascendc::lang
