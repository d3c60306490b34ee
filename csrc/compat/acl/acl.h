/* The vendor's runtime API for C and C++, implemented over this SDK's runtime. */
#pragma once

#include "acl_base.h"
#include "acl_rt.h"

static inline aclError aclInit(const char* config_path) {
  (void)config_path;
  return ascendc_acl_result(ascendc_initialize(ASCENDC_ABI_VERSION));
}

static inline aclError aclFinalize(void) { return ascendc_acl_after_wait(ASCENDC_OK); }
