// One argument of an op, with its own copy of the arrays that describe it.
#pragma once

#include <string>
#include <vector>

#include "failure.h"

namespace ascendc::aclnn {

// As torch spells it, such as "float16".
std::string dtype_name(int32_t dtype);
// What a caller passes for this kind, with its article.
const char* kind_name(AscendcValueKind kind);

// It can be moved but not copied, and a move keeps its pointers valid.
class Value : public AscendcValue {
 public:
  // A tensor's memory is not copied. A tensor that has no strides gets contiguous ones.
  explicit Value(const AscendcValue& given);
  Value(Value&&) = default;
  Value& operator=(Value&&) = default;

  bool is_tensor() const { return kind == ASCENDC_VALUE_TENSOR; }

  // These four are for a tensor.
  uint64_t elements() const;
  uint64_t extent() const;  // In bytes, from its first element to the end of its last.
  bool is_contiguous() const;
  const char* fault(bool needs_memory) const;  // The end of a sentence that says why it cannot be used, or null.

  // The size of an array's elements together.
  uint64_t array_bytes() const { return bytes_.size(); }

 private:
  std::vector<int64_t> layout_;  // Sizes, and then strides.
  std::vector<char> bytes_;
  std::vector<Value> members_;
  std::vector<AscendcValue> plain_members_;
};

inline std::vector<AscendcValue> plain(const std::vector<Value>& values) { return {values.begin(), values.end()}; }

}  // namespace ascendc::aclnn
