// The status codes, dtypes, formats and shapes of host code.
#pragma once

#include <acl/acl_base.h>
#include <ascendc/op_host_abi.h>

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace ge {

using graphStatus = uint32_t;
const graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649;
const int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;

// clang-format off
#define ASCENDC_DATA_TYPES(row)                                                                                    \
  row(DT_FLOAT, 0) row(DT_FLOAT16, 1) row(DT_INT8, 2) row(DT_INT32, 3) row(DT_UINT8, 4) row(DT_INT16, 6)           \
  row(DT_UINT16, 7) row(DT_UINT32, 8) row(DT_INT64, 9) row(DT_UINT64, 10) row(DT_DOUBLE, 11) row(DT_BOOL, 12)      \
  row(DT_STRING, 13) row(DT_COMPLEX64, 16) row(DT_COMPLEX128, 17) row(DT_BF16, 27) row(DT_UNDEFINED, 28)           \
  row(DT_INT4, 29) row(DT_UINT1, 30) row(DT_COMPLEX32, 33) row(DT_HIFLOAT8, 34) row(DT_FLOAT8_E5M2, 35)            \
  row(DT_FLOAT8_E4M3FN, 36)
#define ASCENDC_FORMATS(row)                                                                                       \
  row(FORMAT_NCHW, 0) row(FORMAT_NHWC, 1) row(FORMAT_ND, 2) row(FORMAT_NC1HWC0, 3) row(FORMAT_FRACTAL_Z, 4)        \
  row(FORMAT_NDHWC, 27) row(FORMAT_FRACTAL_NZ, 29) row(FORMAT_NCDHW, 30) row(FORMAT_NCL, 47)
// clang-format on
#define ASCENDC_ENUMERATOR(name, code) name = code,
#define ASCENDC_NAME_IF_EQUAL(name, code) value == name ? #name:

enum DataType { ASCENDC_DATA_TYPES(ASCENDC_ENUMERATOR) DT_MAX };
enum Format { ASCENDC_FORMATS(ASCENDC_ENUMERATOR) FORMAT_MAX };

// Returns -1 for a type that has no whole number of bytes.
inline int GetSizeByDataType(DataType dtype) {
  const size_t bytes = aclDataTypeSize(static_cast<aclDataType>(dtype));
  return bytes == 0 ? -1 : static_cast<int>(bytes);
}

inline int32_t GetPrimaryFormat(int32_t format) { return format; }

struct TypeUtils {
  static std::string DataTypeToSerialString(DataType value) {
    return ASCENDC_DATA_TYPES(ASCENDC_NAME_IF_EQUAL) "DT_UNDEFINED";
  }
  static std::string FormatToSerialString(Format value) { return ASCENDC_FORMATS(ASCENDC_NAME_IF_EQUAL) "FORMAT_MAX"; }
  static bool GetDataTypeLength(DataType dtype, uint32_t& bytes) {
    bytes = static_cast<uint32_t>(aclDataTypeSize(static_cast<aclDataType>(dtype)));
    return bytes != 0;
  }
};

#undef ASCENDC_DATA_TYPES
#undef ASCENDC_FORMATS
#undef ASCENDC_ENUMERATOR
#undef ASCENDC_NAME_IF_EQUAL

// The shape that the library's tiling functions take.
class Shape {
 public:
  Shape() = default;
  explicit Shape(const std::vector<int64_t>& sizes) : sizes_(sizes) {}

  size_t GetDimNum() const { return sizes_.size(); }
  int64_t GetDim(size_t index) const { return index < sizes_.size() ? sizes_[index] : 0; }
  std::vector<int64_t> GetDims() const { return sizes_; }
  int64_t GetShapeSize() const {
    int64_t elements = 1;
    for (const int64_t size : sizes_) elements *= size;
    return elements;
  }

 private:
  std::vector<int64_t> sizes_;
};

}  // namespace ge

namespace gert {

// A size beyond the rank reads as 0. Setting one does not change the rank.
class Shape {
 public:
  enum : size_t { kMaxDimNum = ASCENDC_MAX_RANK };
  enum : int64_t { kInvalidDimValue = INT64_MIN };

  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) {
    for (const int64_t size : sizes) AppendDim(size);
  }

  size_t GetDimNum() const { return rank_; }
  bool IsScalar() const { return rank_ == 0; }
  int64_t GetDim(size_t index) const { return index < kMaxDimNum ? sizes_[index] : int64_t{kInvalidDimValue}; }
  int64_t GetShapeSize() const {
    int64_t elements = 1;
    for (size_t index = 0; index < rank_; ++index) elements *= sizes_[index];
    return elements;
  }

  void SetDimNum(size_t rank) { rank_ = checked(rank, kMaxDimNum + 1); }
  void SetScalar() { rank_ = 0; }
  void SetDim(size_t index, int64_t size) { (*this)[index] = size; }
  Shape& AppendDim(int64_t size) {
    (*this)[rank_++] = size;
    return *this;
  }

  int64_t& operator[](size_t index) { return sizes_[checked(index, kMaxDimNum)]; }
  const int64_t& operator[](size_t index) const { return sizes_[checked(index, kMaxDimNum)]; }
  bool operator!=(const Shape& other) const { return !(*this == other); }
  bool operator==(const Shape& other) const {
    return rank_ == other.rank_ && __builtin_memcmp(sizes_, other.sizes_, rank_ * sizeof(int64_t)) == 0;
  }

 private:
  static size_t checked(size_t index, size_t limit) {
    if (index >= limit) ascendc_host_abort("it went past the 25 dimensions that a shape can have. Check its indices.");
    return index;
  }

  size_t rank_ = 0;
  int64_t sizes_[kMaxDimNum] = {};
};

// Every tensor has the format ND, so its two shapes are the same.
class StorageShape {
 public:
  const Shape& GetStorageShape() const { return shape_; }
  const Shape& GetOriginShape() const { return shape_; }
  const Shape& GetShape() const { return shape_; }
  Shape& MutableStorageShape() { return shape_; }
  Shape& MutableOriginShape() { return shape_; }

 private:
  Shape shape_;
};

}  // namespace gert
