// torch_npu's tests for overlapping tensors, which are ATen's.
#pragma once

#include <ATen/MemoryOverlap.h>

namespace at_npu::native {

using at::assert_no_internal_overlap;
using at::assert_no_overlap;
using at::assert_no_partial_overlap;
using at::get_overlap_status;
using at::has_internal_overlap;
using at::MemOverlap;
using at::MemOverlapStatus;

}  // namespace at_npu::native
