// The C functions of the built-in ops, which bindings look for in libopapi.so. The framework computes the results.
#include <ascendc/aclnn.h>

namespace ascendc::aclnn::builtin {

using Tensor = const aclTensor*;
using Tensors = const aclTensorList*;
using Scalar = const aclScalar*;
using Ints = const aclIntArray*;
// The vendor's type has 64 bits. Bindings cast the function to their own types, and an `int` leaves the rest undefined.
using Int = int32_t;

AscendcValue value_of(const void* descriptor) { return ascendc_aclnn_descriptor(descriptor); }
AscendcValue value_of(Int number) { return ascendc_aclnn_plain(ASCENDC_VALUE_INT, number, 0, nullptr); }
AscendcValue value_of(bool flag) { return ascendc_aclnn_plain(ASCENDC_VALUE_BOOL, flag, 0, nullptr); }

template <class... Arguments>
aclnnStatus prepare_call(const char* name, uint64_t* bytes, aclOpExecutor** executor, Arguments... arguments) {
  const AscendcOpApi api{sizeof(api), name, nullptr, nullptr, nullptr};
  const AscendcValue values[] = {value_of(arguments)...};
  return ascendc_aclnn_prepare(&api, values, sizeof...(arguments), bytes, executor);
}

#define ASCENDC_LISTED(...) __VA_ARGS__
#define ASCENDC_BUILTIN(name, parameters, ...)                                                                 \
  extern "C" ASCENDC_API aclnnStatus aclnn##name##GetWorkspaceSize(ASCENDC_LISTED parameters, uint64_t* bytes, \
                                                                   aclOpExecutor** executor) {                 \
    return prepare_call(#name, bytes, executor, __VA_ARGS__);                                                  \
  }                                                                                                            \
  extern "C" ASCENDC_API aclnnStatus aclnn##name(void* workspace, uint64_t bytes, aclOpExecutor* executor,     \
                                                 aclrtStream stream) {                                         \
    return ascendc_aclnn_launch(workspace, bytes, executor, stream);                                           \
  }

// Each has its function in python/ascendc/npu/_builtin_ops/table.py.
ASCENDC_BUILTIN(Add, (Tensor x, Tensor y, Scalar alpha, Tensor out), x, y, alpha, out)
ASCENDC_BUILTIN(Adds, (Tensor x, Scalar y, Scalar alpha, Tensor out), x, y, alpha, out)
ASCENDC_BUILTIN(Sub, (Tensor x, Tensor y, Scalar alpha, Tensor out), x, y, alpha, out)
ASCENDC_BUILTIN(Mul, (Tensor x, Tensor y, Tensor out), x, y, out)
ASCENDC_BUILTIN(Muls, (Tensor x, Scalar y, Tensor out), x, y, out)
ASCENDC_BUILTIN(Div, (Tensor x, Tensor y, Tensor out), x, y, out)
ASCENDC_BUILTIN(Cast, (Tensor x, Int dtype, Tensor out), x, dtype, out)
ASCENDC_BUILTIN(Cat, (Tensors tensors, Int dim, Tensor out), tensors, dim, out)
ASCENDC_BUILTIN(InplaceZero, (Tensor out), out)
ASCENDC_BUILTIN(InplaceFillScalar, (Tensor out, Scalar value), out, value)
ASCENDC_BUILTIN(FastGelu, (Tensor x, Tensor out), x, out)
ASCENDC_BUILTIN(FastGeluBackward, (Tensor grad, Tensor x, Tensor out), grad, x, out)
ASCENDC_BUILTIN(IndexSelect, (Tensor x, Int dim, Tensor index, Tensor out), x, dim, index, out)
ASCENDC_BUILTIN(IndexAddV2, (Tensor x, Int dim, Tensor index, Tensor source, Scalar alpha, Int mode, Tensor out), x,
                dim, index, source, alpha, mode, out)
ASCENDC_BUILTIN(MaxPool2dWithMask,
                (Tensor x, Ints kernel, Ints stride, Ints padding, Ints dilation, bool ceil_mode, Tensor out,
                 Tensor mask),
                x, kernel, stride, padding, dilation, ceil_mode, out, mask)
ASCENDC_BUILTIN(ThreeInterpolateBackward, (Tensor grad, Tensor index, Tensor weight, Int points, Tensor out), grad,
                index, weight, points, out)

#undef ASCENDC_BUILTIN
#undef ASCENDC_LISTED

}  // namespace ascendc::aclnn::builtin
