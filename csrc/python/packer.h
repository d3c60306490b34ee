// Packs the arguments of a kernel launch. Contiguous tensors, bytes and Python's own numbers need no Python code. Any
// other argument goes, with its index, to `Signature` in ascendc/launch/launcher.py, which converts it or raises.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstring>

#include "tensors.h"

namespace ascendc::python {

struct Packed {
  std::string arguments;  // As `Layout` in exports.h lays them out.
  std::vector<AscendcOperand> operands;
  int device = -1;                    // The tensors' device, or -1 if there is no tensor.
  std::vector<py::object> converted;  // Keeps alive the bytes that operands point to.
};

class Packer {
 public:
  // A name, an offset, the kind and size of the type, and the dtype that it points to or None.
  using Parameter = std::tuple<std::string, int32_t, char, size_t, py::object>;

  // Without the bridge there are no `tensors`, and the signature supplies every tensor's address and extent.
  Packer(std::vector<Parameter> parameters, size_t bytes, std::optional<PlainTensors> tensors, py::object signature)
      : parameters_(std::move(parameters)), bytes_(bytes), tensors_(std::move(tensors)), signature_(signature) {}

  Packed pack(PyObject* const* values, size_t count) const {
    if (count != parameters_.size()) signature_.attr("raise_wrong_count")(count);
    Packed packed{std::string(bytes_, 0)};
    packed.operands.reserve(count);
    uint64_t extent = 0;
    for (size_t index = 0; index < count; ++index) {
      const auto& [name, offset, kind, size, dtype] = parameters_[index];
      const py::handle value = values[index];
      char* const slot = packed.arguments.data() + offset;
      extent = kind == '*' && !value.is_none() ? pack_pointer(index, value, packed) : kUnknownExtent;
      if (kind != '*' && !pack_number(value.ptr(), kind, size, slot))
        convert(index, value, packed).cast<std::string_view>().copy(slot, size);
    }
    // The last argument is where tiling data goes, and the kernel checks that it is as long as its struct.
    std::memcpy(packed.arguments.data() + bytes_ - sizeof(extent), &extent, sizeof(extent));
    return packed;
  }

  // For the ascend engine: the arguments, the device, and the tiling data to upload, by the offset of its pointer.
  py::tuple pack_for_python(const py::tuple& values) const {
    const Packed packed = pack(PySequence_Fast_ITEMS(values.ptr()), values.size());
    py::dict uploads;
    for (const AscendcOperand& operand : packed.operands) {
      if (operand.copy_to != ASCENDC_NOT_COPIED)
        uploads[py::int_(operand.copy_to)] = py::bytes(static_cast<const char*>(operand.address), operand.bytes);
    }
    return py::make_tuple(py::bytes(packed.arguments), packed.device, uploads);
  }

  py::object describe_scalars(PyObject* const* values) const {
    return signature_.attr("describe_scalars")(std::vector<py::handle>(values, values + parameters_.size()));
  }

 private:
  static constexpr uint64_t kUnknownExtent = ~uint64_t{0};

  py::handle convert(size_t index, py::handle value, Packed& packed) const {
    return packed.converted.emplace_back(signature_.attr("convert")(index, value, packed.device));
  }

  // Returns the extent of the tensor or the tiling data. An empty tensor is passed as a null pointer.
  uint64_t pack_pointer(size_t index, py::handle value, Packed& packed) const {
    const auto& [name, offset, kind, size, dtype] = parameters_[index];
    AscendcOperand operand{name.c_str(), nullptr, 0, 0, ASCENDC_NOT_COPIED, ASCENDC_USE_UNKNOWN};
    const bool is_plain = tensors_ && tensors_->is_tensor(value) && tensors_->locate(value, packed.device, operand);
    if (!is_plain || (!dtype.is_none() && !dtype.is(tensors_->dtype_of(value)))) {
      if (!PyBytes_CheckExact(value.ptr())) value = convert(index, value, packed);
      if (PyBytes_Check(value.ptr())) {
        const uint64_t bytes = PyBytes_GET_SIZE(value.ptr());
        packed.operands.push_back({name.c_str(), PyBytes_AS_STRING(value.ptr()), bytes, 0, offset, 0});
        return bytes;
      }
      const auto [memory, device] = value.cast<std::pair<std::pair<uintptr_t, uint64_t>, int>>();
      operand.address = reinterpret_cast<const void*>(memory.first);
      operand.bytes = memory.second;
      packed.device = device;
    }
    if (operand.bytes != 0) {
      std::memcpy(packed.arguments.data() + offset, &operand.address, sizeof(operand.address));
      packed.operands.push_back(operand);
    }
    return operand.bytes;
  }

  // Takes only a float for a `float`, and an int or a bool for an integer. Returns false if the value may not fit.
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
  const std::optional<PlainTensors> tensors_;
  const py::object signature_;
};

}  // namespace ascendc::python
