// The ATen ops that cannot simply run their CPU kernel on aliases.
#pragma once

#include <torch/library.h>

namespace ascendc::bridge {

void register_storage_ops(torch::Library& library);
void register_composite_ops(torch::Library& library);

}  // namespace ascendc::bridge
