// ATen ops that accelerators run on more dtypes than the CPU does.
#pragma once

#include "aten_op.h"

namespace ascendc::bridge {

// The dtypes that the op's CPU kernel lacks. Empty for most ops.
c10::ArrayRef<c10::ScalarType> dtypes_to_widen(const AtenOp& op);

// Calls the op with each tensor of the `narrow` dtype converted to a wider one, and converts the results back.
void call_widened(const AtenOp& op, c10::ScalarType narrow, torch::jit::Stack& stack);

}  // namespace ascendc::bridge
