/* The vendor's runtime API, over ours, for C and C++. */
#pragma once

#include "acl_base.h"
#include "acl_rt.h"

static inline aclError aclInit(const char* config_path) {
  (void)config_path;
  return ascendc_acl_result(ascendc_initialize(ASCENDC_ABI_VERSION));
}

static inline aclError aclFinalize(void) { return ascendc_acl_after_wait(ASCENDC_OK); }
