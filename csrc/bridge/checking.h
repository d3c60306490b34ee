// What the bridge tells the checker: the memory that ATen calls use, and the schemas of custom ops.
#pragma once

#include "aten_op.h"

namespace ascendc::bridge {

// The tensor must have elements.
AscendcOperand operand_of(const char* name, const at::Tensor& tensor, int use);

// Returns the ASCENDC_USE_* bits for one of the op's arguments.
int use_of(const AtenOp& op, const c10::Argument& argument);

// Reports a call that is about to run eagerly.
void check_call(AscendcStream* stream, const AtenOp& op, Arguments arguments);

std::vector<AscendcOperand> operands_of(const AtenOp& op, Arguments arguments);

}  // namespace ascendc::bridge
