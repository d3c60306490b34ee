// Multiplies floats for the cube unit, with the BLAS that the framework brings.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "ascendc/runtime.h"

namespace ascendc::runtime::host {

inline std::atomic<const AscendcBlas*> installed_blas{nullptr};

// For a program that has no framework. The inner loop runs along a row of `b`, so that the compiler vectorises it.
inline void multiply_without_blas(float* c, const AscendcFloatMatrix& a, const AscendcFloatMatrix& b, int m, int n,
                                  int k, bool adds) {
  const auto at = [](const AscendcFloatMatrix& matrix, size_t row, size_t column) {
    return matrix.start[matrix.is_transposed ? column * matrix.pitch + row : row * matrix.pitch + column];
  };
  if (!adds) std::fill_n(c, m * n, 0.f);
  std::vector<float> line(n);
  for (int p = 0; p < k; ++p) {
    for (int j = 0; j < n; ++j) line[j] = at(b, p, j);
    for (int i = 0; i < m; ++i) {
      const float factor = at(a, i, p);
      for (int j = 0; j < n; ++j) c[i * n + j] += factor * line[j];
    }
  }
}

// As AscendcCore::multiply. The blocks have the threads already, and a sum's order must not depend on their number.
inline void multiply(float* c, const AscendcFloatMatrix& a, const AscendcFloatMatrix& b, int m, int n, int k,
                     bool adds) {
  const AscendcBlas* const blas = installed_blas.load(std::memory_order_acquire);
  if (blas == nullptr) return multiply_without_blas(c, a, b, m, n, k, adds);
  const int threads = blas->set_threads != nullptr ? blas->set_threads(1) : 0;
  const float one = 1, kept = adds;
  // A BLAS is column-major, so it computes the transpose, with the operands swapped.
  blas->sgemm(b.is_transposed ? "T" : "N", a.is_transposed ? "T" : "N", &n, &m, &k, &one, b.start, &b.pitch, a.start,
              &a.pitch, &kept, c, &n);
  if (blas->set_threads != nullptr) blas->set_threads(threads);
}

}  // namespace ascendc::runtime::host
