/* The vendor runtime's types and error codes. */
#pragma once

#include <ascendc/runtime.h>
#include <stdio.h>

typedef int aclError;
typedef void* aclrtStream;
typedef void* aclrtEvent;
typedef void* aclrtContext;
typedef uint16_t aclFloat16;

enum {
  ACL_SUCCESS = 0,
  ACL_ERROR_NONE = 0,
  ACL_ERROR_INVALID_PARAM = 100000,
  ACL_ERROR_RT_STREAM_CAPTURED = 107027,
  ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT = 107030,
  ACL_ERROR_RT_MEMORY_ALLOCATION = 207001,
  ACL_ERROR_RT_VECTOR_CORE_EXCEPTION = 507035,
};

static inline const char* aclGetRecentErrMsg(void) { return ascendc_last_error(); }

/* Callers often ignore the error code, so each failure is also printed. */
static inline aclError ascendc_acl_refuse(aclError code, const char* explanation) {
  fprintf(stderr, "ascendc: %s\n", explanation);
  return code;
}

static inline aclError ascendc_acl_code(AscendcStatus status) {
  switch (status) {
    case ASCENDC_OK:
      return ACL_SUCCESS;
    case ASCENDC_OUT_OF_MEMORY:
      return ACL_ERROR_RT_MEMORY_ALLOCATION;
    case ASCENDC_GRAPH_ERROR:
    case ASCENDC_CAPTURE_REFUSED:
      return ACL_ERROR_RT_STREAM_CAPTURED;
    case ASCENDC_KERNEL_ERROR:
      return ACL_ERROR_RT_VECTOR_CORE_EXCEPTION;
    default:
      return ACL_ERROR_INVALID_PARAM;
  }
}

static inline aclError ascendc_acl_result(AscendcStatus status) {
  return status == ASCENDC_OK ? ACL_SUCCESS : ascendc_acl_refuse(ascendc_acl_code(status), ascendc_last_error());
}

/* A wait also reports the launch that has failed since the previous wait. */
static inline aclError ascendc_acl_after_wait(AscendcStatus status) {
  return status == ASCENDC_OK ? ascendc_acl_code(ascendc_take_deferred_error()) : ascendc_acl_result(status);
}

/* Before g++ 13, C++ on Arm defines __FLT16_MAX__ but has only __fp16. */
#if defined(__aarch64__)
#define ASCENDC_ACL_HALF __fp16
#elif defined(__FLT16_MAX__)
#define ASCENDC_ACL_HALF _Float16
#endif

#ifdef ASCENDC_ACL_HALF
__extension__ static inline float aclFloat16ToFloat(aclFloat16 bits) {
  ASCENDC_ACL_HALF value;
  __builtin_memcpy(&value, &bits, sizeof(bits));
  return (float)value;
}

__extension__ static inline aclFloat16 aclFloatToFloat16(float number) {
  const ASCENDC_ACL_HALF value = (ASCENDC_ACL_HALF)number;
  aclFloat16 bits;
  __builtin_memcpy(&bits, &value, sizeof(bits));
  return bits;
}
#endif
