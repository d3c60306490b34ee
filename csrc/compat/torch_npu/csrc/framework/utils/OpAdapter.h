// The header that brings all that torch_npu has for writing an op.
#pragma once

#include <ATen/ATen.h>

#include "../OpCommand.h"
#include "OpPreparation.h"
