// Shapes, and integer arithmetic that rounds as Python's does. No function here fails: the callers check first.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <sstream>
#include <string>
#include <vector>

#include "acl/acl_base.h"
#include "graph/utils/type_utils.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace {

using Sizes = std::vector<int64_t>;

inline int64_t Rank(const Sizes& sizes) { return static_cast<int64_t>(sizes.size()); }

// An absent tensor has no sizes.
inline Sizes SizesOf(const gert::Shape* shape) {
  Sizes sizes;
  for (size_t dim = 0; shape != nullptr && dim < shape->GetDimNum(); ++dim) sizes.push_back(shape->GetDim(dim));
  return sizes;
}
inline Sizes SizesOf(const gert::StorageShape* shape) { return shape ? SizesOf(&shape->GetStorageShape()) : Sizes(); }

template <class T, class Context>
const T* Attribute(Context* context, size_t index) {
  return context->GetAttrs()->template GetAttrPointer<T>(index);
}

inline Sizes ItemsOf(const gert::ContinuousVector* list) {
  const int64_t* const items = static_cast<const int64_t*>(list->GetData());
  return Sizes(items, items + list->GetSize());
}

inline ge::DataType DtypeOf(const gert::CompileTimeTensorDesc* tensor) {
  return tensor ? tensor->GetDataType() : ge::DT_UNDEFINED;
}

inline int64_t BytesOf(platform_ascendc::PlatformAscendC& platform, platform_ascendc::CoreMemType memory) {
  uint64_t bytes = 0;
  platform.GetCoreMemSize(memory, bytes);
  return static_cast<int64_t>(bytes);
}

inline void SetSizes(gert::Shape* shape, const Sizes& sizes) {
  shape->SetDimNum(sizes.size());
  for (size_t dim = 0; dim < sizes.size(); ++dim) shape->SetDim(dim, sizes[dim]);
}

// A negative index counts from the end.
inline int64_t Dim(const Sizes& sizes, int64_t index) {
  const int64_t at = index < 0 ? index + Rank(sizes) : index;
  return at >= 0 && at < Rank(sizes) ? sizes[at] : 0;
}

inline int64_t Product(const Sizes& sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) product *= size;
  return product;
}

// Python's sizes[begin:end].
inline Sizes Slice(const Sizes& sizes, int64_t begin, int64_t end = INT64_MAX) {
  const int64_t rank = Rank(sizes);
  begin = std::min(rank, begin < 0 ? std::max<int64_t>(begin + rank, 0) : begin);
  end = std::min(rank, end < 0 ? end + rank : end);
  return Sizes(sizes.begin() + begin, sizes.begin() + std::max(begin, end));
}

inline Sizes Concat(Sizes front, const Sizes& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

inline Sizes Repeat(const Sizes& sizes, int64_t count) {
  Sizes repeated;
  for (int64_t made = 0; made < count; ++made) repeated.insert(repeated.end(), sizes.begin(), sizes.end());
  return repeated;
}

inline bool HasNegative(const Sizes& sizes) {
  return std::any_of(sizes.begin(), sizes.end(), [](int64_t size) { return size < 0; });
}

// The result has the sign of b.
inline int64_t FloorMod(int64_t a, int64_t b) {
  const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

inline int64_t FloorDiv(int64_t a, int64_t b) {
  if (b == 0 || (a == INT64_MIN && b == -1)) return 0;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

inline int64_t CeilDiv(int64_t a, int64_t b) { return FloorDiv(a, b) + (FloorMod(a, b) != 0); }

inline int64_t PowerOfTwo(int64_t exponent) { return exponent >= 0 && exponent < 63 ? int64_t{1} << exponent : 1; }

inline int64_t BitLength(int64_t value) {
  int64_t bits = 0;
  for (; value != 0; value /= 2) ++bits;
  return bits;
}

inline bool SumOverflows(int64_t a, int64_t b) { return __builtin_add_overflow(a, b, &a); }

inline bool DifferenceOverflows(int64_t a, int64_t b) { return __builtin_sub_overflow(a, b, &a); }

inline bool ProductOverflows(int64_t a, int64_t b) { return __builtin_mul_overflow(a, b, &a); }

template <class T>
void Print(std::ostream& out, const T& value) {
  out << value;
}
inline void Print(std::ostream& out, ge::DataType dtype) { out << ge::TypeUtils::DataTypeToSerialString(dtype); }
inline void Print(std::ostream& out, const Sizes& sizes) {
  out << "[";
  for (size_t dim = 0; dim < sizes.size(); ++dim) out << (dim == 0 ? "" : ", ") << sizes[dim];
  out << "]";
}

// Logs the pieces as one line, and returns the status of a failure.
template <class... Pieces>
ge::graphStatus LogFailure(uint32_t line, const char* file, const Pieces&... pieces) {
  std::ostringstream message;
  (void)std::initializer_list<int>{(Print(message, pieces), 0)...};
  aclAppLog(ACL_ERROR, "host code", file, line, "%s", message.str().c_str());
  return ge::GRAPH_FAILED;
}

}  // namespace

#define FAIL(...) LogFailure(__LINE__, __FILE__, __VA_ARGS__)
