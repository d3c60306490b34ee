/* How the aclrt calls check their arguments. Each macro returns from the call if it fails. */
#pragma once

#include "../acl_base.h"

static inline aclError ascendc_acl_bad_argument(const char* call, const char* explanation) {
  char message[256];
  snprintf(message, sizeof(message), "%s: %s", call, explanation);
  return ascendc_acl_refuse(ACL_ERROR_INVALID_PARAM, message);
}

#define ASCENDC_ACL_REQUIRE(condition, explanation)                           \
  do {                                                                        \
    if (!(condition)) return ascendc_acl_bad_argument(__func__, explanation); \
  } while (0)

#define ASCENDC_ACL_NOT_NULL(argument) ASCENDC_ACL_REQUIRE(argument, "`" #argument "` must not be null.")

#define ASCENDC_ACL_TRY(call)                               \
  do {                                                      \
    const aclError ascendc_error = (call);                  \
    if (ascendc_error != ACL_SUCCESS) return ascendc_error; \
  } while (0)

#define ASCENDC_ACL_IS_STREAM(stream) \
  ASCENDC_ACL_TRY(ascendc_acl_result(ascendc_check_stream((AscendcStream*)(stream))))
