// Binds the Matmul tiler that host code uses, for ascendc.matmul_tiling.
#pragma once

#include <ascendc/op_host/cube_tiling.h>

#include <array>

#include "interpreter.h"

namespace ascendc::python {

// `sizes` has m, n and k; the original M, N, Ka and Kb; the base m, n and k; a part's m and n; and their alignments.
inline py::tuple tile_matmul(const std::array<int32_t, 14>& sizes, int32_t cores, int32_t element_bits, bool has_bias,
                             int32_t iterate_order) {
  cube_tiling::Request r(*ascendc_current_chip());
  const int32_t* size = sizes.data();
  for (int64_t* field : {&r.m.extent, &r.n.extent, &r.k.extent, &r.original_m, &r.original_n, &r.original_ka,
                         &r.original_kb, &r.m.base.fixed, &r.n.base.fixed, &r.k.base.fixed, &r.m.single.fixed,
                         &r.n.single.fixed, &r.m.alignment, &r.n.alignment})
    *field = *size++;
  r.cores = cores, r.element_bits = element_bits, r.has_bias = has_bias, r.iterate_order = iterate_order;

  TCubeTiling tiling;
  if (const std::string problem = cube_tiling::Tiler(r).tile(tiling); !problem.empty())
    throw py::value_error("This Matmul cannot be tiled: " + problem);
  py::dict fields;
#define ASCENDC_ROW(name) {#name, tiling.name},
  const std::pair<const char*, int32_t> rows[] = {ASCENDC_CUBE_TILING_FIELDS(ASCENDC_ROW)};
#undef ASCENDC_ROW
  for (const auto& [name, value] : rows) fields[name] = value;
  return py::make_tuple(py::bytes(reinterpret_cast<const char*>(&tiling), sizeof(tiling)), fields);
}

inline void bind_matmul_tiling(py::module_& module) { module.def("tile_matmul", &tile_matmul); }

}  // namespace ascendc::python
