// Packs a launch's commonest arguments without the interpreter: contiguous tensors, tiling bytes and plain numbers in
// range. ascendc/compiler/launcher.py packs all the others, and words every error. Part of ascendc._runtime.
#pragma once

#include <pybind11/stl.h>

#include <cfloat>
#include <cmath>
#include <cstring>
#include <vector>

#include "plain_tensors.h"

namespace ascendc::python {

struct Packed {
  std::string arguments;
  std::vector<AscendcOperand> operands;
  int device = -1;
};

class Packer {
 public:
  // A name, an offset, the kind and size of the type, and the dtype that it points to or None.
  using Parameter = std::tuple<std::string, int32_t, char, size_t, py::object>;

  Packer(std::vector<Parameter> parameters, size_t bytes, const PlainTensors& tensors)
      : parameters_(std::move(parameters)), bytes_(bytes), tensors_(tensors) {}

  std::optional<Packed> pack(const py::tuple& values) const {
    if (values.size() != parameters_.size()) return {};
    Packed packed{std::string(bytes_, 0), {}};
    packed.operands.reserve(values.size());
    uint64_t extent = 0;
    for (size_t index = 0; index < values.size(); ++index) {
      const auto& [name, offset, kind, size, dtype] = parameters_[index];
      const py::handle value = PyTuple_GET_ITEM(values.ptr(), index);
      char* const slot = packed.arguments.data() + offset;
      extent = kUnknownExtent;
      if (kind != '*') {
        if (!pack_number(value.ptr(), kind, size, slot)) return {};
      } else if (PyBytes_CheckExact(value.ptr())) {
        extent = PyBytes_GET_SIZE(value.ptr());
        packed.operands.push_back({name.c_str(), PyBytes_AS_STRING(value.ptr()), extent, 0, offset, 0});
      } else if (!value.is_none()) {
        const auto memory = tensors_.is_tensor(value) ? tensors_.memory_of(value, packed.device) : std::nullopt;
        if (!memory || (!dtype.is_none() && !dtype.is(tensors_.dtype_of(value)))) return {};
        if ((extent = memory->bytes) == 0) continue;
        std::memcpy(slot, &memory->address, sizeof(memory->address));
        packed.operands.push_back({name.c_str(), memory->address, extent, 0, ASCENDC_NOT_COPIED, 0});
      }
    }
    std::memcpy(packed.arguments.data() + bytes_ - sizeof(extent), &extent, sizeof(extent));
    return packed;
  }

 private:
  static constexpr uint64_t kUnknownExtent = ~uint64_t{0};

  static bool pack_number(PyObject* value, char kind, size_t size, char* slot) {
    if (kind == 'f' && PyFloat_CheckExact(value)) {
      const double wide = PyFloat_AS_DOUBLE(value);
      if (size != sizeof(float) || !(std::abs(wide) <= FLT_MAX)) return false;
      const float narrow = wide;
      std::memcpy(slot, &narrow, size);
      return true;
    }
    if ((kind != 'i' && kind != 'u' && kind != '?') || !(PyLong_CheckExact(value) || PyBool_Check(value))) return false;
    int overflow = 0;
    const long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow != 0 || size > sizeof(number)) return false;
    const int value_bits = kind == '?' ? 1 : std::min<int>(8 * size - (kind == 'i'), 63);
    if (const long long rest = number >> value_bits; rest != 0 && !(kind == 'i' && rest == -1)) return false;
    std::memcpy(slot, &number, size);
    return true;
  }

  const std::vector<Parameter> parameters_;
  const size_t bytes_;
  const PlainTensors tensors_;
};

}  // namespace ascendc::python
