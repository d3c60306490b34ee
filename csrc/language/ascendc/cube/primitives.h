// The primitives from which the cube unit's calls are built. As those of core/primitives.h do, each checks its
// operands' bounds, reports to the observer, and has the engine do the work.
#pragma once

#include <ascendc/core/primitives.h>

namespace ascendc::lang {

// An operand. `Start` is a Local in any memory, or a Global.
template <class Start>
struct Matrix {
  using T = typename Start::Element;

  constexpr Matrix transposed() const { return {start, layout.transposed()}; }
  constexpr uint64_t span() const { return layout.span(kElementBits<T>); }
  MatrixAccess access(Use use) const { return {use, start.place(), layout}; }

  template <class Viewed = T>
  ASCENDC_INLINE MatrixView<Viewed> view(Call call) const {
    return {pointer_in_any_memory(call, start, span()), layout};
  }

  Start start;
  MatrixLayout layout;
};

template <class Start>
Matrix(Start, MatrixLayout) -> Matrix<Start>;

// What an instruction does besides computing.
struct MatrixOptions {
  Store store = Store::kReplace;
  uint8_t unit_flag = 0;  // Only observers read it, since engines run primitives in program order.
  bool is_hf32 = false;   // Rounds the float operands of a product.
};

template <uint32_t kCount>
__attribute__((noinline)) void report_matrices(Call call, Operation operation, pipe_t pipe, MatrixOptions options,
                                               const MatrixAccess (&matrices)[kCount]) {
  const auto fractals = [](const Axis& axis) { return uint64_t{round_up(axis.count, kFractalRows) / kFractalRows}; };
  const bool is_product = operation == Operation::kMultiply;
  const uint64_t repeats = fractals(matrices[0].layout.rows) * fractals(matrices[0].layout.columns) *
                           (is_product ? fractals(matrices[1 % kCount].layout.columns) : 1);
  const CostClass usual = is_product ? CostClass::kProduct : CostClass::kCopy;
  Instruction instruction{call, operation, pipe, call.cost != CostClass::kDefault ? CostClass(call.cost) : usual,
                          repeats};
  instruction.matrices = matrices;
  instruction.matrix_count = kCount;
  instruction.accumulates = options.store == Store::kAdd;
  instruction.unit_flag = options.unit_flag;
  engine::observer()->on_instruction(instruction);
}

ASCENDC_INLINE Use use_of_target(Store store) {
  const bool is_atomic = store == Store::kAtomicAdd || (store == Store::kByAtomicMode && engine::has_atomic_mode());
  return is_atomic ? Use::kAtomic : Use::kWrite;
}

// target(r, c) = element(source(r, c)), which sees 16-bit floats as float. With the default `element` and one type on
// both sides, it moves bits. The operands have one shape, and do not overlap.
template <class Target, class Source, class Element>
ASCENDC_INLINE void convert(Call call, pipe_t pipe, Matrix<Target> target, Matrix<Source> source, Element element,
                            MatrixOptions options) {
  const auto from = source.template view<const typename Source::Element>(call);
  const auto to = target.view(call);
  if (engine::observer()) {
    report_matrices(call, Operation::kConvert, pipe, options,
                    {target.access(use_of_target(options.store)), source.access(Use::kRead)});
  }
  engine::convert(to, from, element, options.store);
}

// The same over one of the chip's routes, so that the two spaces decide the pipe.
template <class Target, class Source, class Element = element::Same>
ASCENDC_INLINE void convert(Call call, Matrix<Target> target, Matrix<Source> source, Element element = {},
                            MatrixOptions options = {}) {
  if (is_for_other_core(call, target.start, source.start) || target.layout.is_empty()) return;
  convert(call, route(call, source.start.space(), target.start.space()), target, source, element, options);
}

// Sets every element to `value`, which is an integer of the elements' size.
template <class T>
ASCENDC_INLINE void fill(Call call, pipe_t pipe, Matrix<Local<T>> target, T value) {
  if (is_for_other_core(call, target.start) || target.layout.is_empty()) return;
  const MatrixView<T> to = target.view(call);
  if (engine::observer()) report_matrices(call, Operation::kConvert, pipe, {}, {target.access(Use::kWrite)});
  engine::convert(to, MatrixView<const T>{to.start, to.layout}, [value](T) { return value; }, Store::kReplace);
}

// c(i, j) = element(the sum over p of a(i, p) * b(p, j), row(0, j)...). The operands may be in any memories.
//
// Each of `rows` is a matrix of one row, such as a bias. One with no columns is left out, and reads as zeros.
template <class C, class A, class B, class Element, class... Rows>
ASCENDC_INLINE void multiply(Call call, Matrix<C> c, Matrix<A> a, Matrix<B> b, MatrixOptions options, Element element,
                             Matrix<Rows>... rows) {
  using T = std::remove_const_t<typename A::Element>;
  if (is_for_other_core(call, c.start, a.start, b.start) || c.layout.is_empty()) return;
  const auto run = [&](auto... lines) __attribute__((always_inline)) {
    const auto left = a.template view<const T>(call), right = b.template view<const T>(call);
    const auto to = c.view(call);
    if (engine::observer()) {
      report_matrices(call, Operation::kMultiply, PIPE_M, options,
                      {c.access(use_of_target(options.store)), a.access(Use::kRead), b.access(Use::kRead),
                       rows.access(Use::kRead)...});
    }
    const auto finish = [=](Sum<T> sum, uint32_t column) __attribute__((always_inline)) {
      return element(sum, (lines.start == nullptr ? 0 : lines.at(column))...);
    };
    engine::multiply(to, left, right, finish, options.store, options.is_hf32);
  };
  run(MatrixView<const typename Rows::Element>{rows.layout.is_empty() ? nullptr : rows.view(call).start, {}}...);
}

}  // namespace ascendc::lang
