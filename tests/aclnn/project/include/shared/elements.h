// A header that host code finds only through the project's search for include folders.
#pragma once

#include "register/op_def_registry.h"

inline uint32_t ElementsOf(const gert::TilingContext* context) {
  return context->GetInputShape(0)->GetStorageShape().GetShapeSize();
}

inline ge::graphStatus ShapeOfFirstInput(gert::InferShapeContext* context) {
  *context->GetOutputShape(0) = *context->GetInputShape(0);
  return ge::GRAPH_SUCCESS;
}
