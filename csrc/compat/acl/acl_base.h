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
  ACL_ERROR_RT_STREAM_SYNC_TIMEOUT = 507046,
};

typedef enum aclDataType {
  ACL_DT_UNDEFINED = -1,
  ACL_FLOAT = 0,
  ACL_FLOAT16 = 1,
  ACL_INT8 = 2,
  ACL_INT32 = 3,
  ACL_UINT8 = 4,
  ACL_INT16 = 6,
  ACL_UINT16 = 7,
  ACL_UINT32 = 8,
  ACL_INT64 = 9,
  ACL_UINT64 = 10,
  ACL_DOUBLE = 11,
  ACL_BOOL = 12,
  ACL_STRING = 13,
  ACL_COMPLEX64 = 16,
  ACL_COMPLEX128 = 17,
  ACL_BF16 = 27,
  ACL_INT4 = 29,
  ACL_UINT1 = 30,
  ACL_COMPLEX32 = 33,
} aclDataType;

typedef enum aclFormat {
  ACL_FORMAT_UNDEFINED = -1,
  ACL_FORMAT_NCHW = 0,
  ACL_FORMAT_NHWC = 1,
  ACL_FORMAT_ND = 2,
  ACL_FORMAT_NC1HWC0 = 3,
  ACL_FORMAT_FRACTAL_Z = 4,
  ACL_FORMAT_NDHWC = 27,
  ACL_FORMAT_FRACTAL_NZ = 29,
  ACL_FORMAT_NCDHW = 30,
  ACL_FORMAT_NCL = 47,
} aclFormat;

typedef enum aclLogLevel { ACL_DEBUG, ACL_INFO, ACL_WARNING, ACL_ERROR } aclLogLevel;

#ifdef __cplusplus
extern "C" {
#endif
/* The bytes of one element, or 0 for a type that has no whole number of them. */
ASCENDC_API size_t aclDataTypeSize(aclDataType dtype);
/* A tiling function's lines go into its error, if it fails. Elsewhere, warnings and errors are printed. */
ASCENDC_API void aclAppLog(aclLogLevel level, const char* file, const char* function, uint32_t line, const char* format,
                           ...);
#ifdef __cplusplus
}
#endif

static inline const char* aclGetRecentErrMsg(void) { return ascendc_last_error(); }

/* Callers often ignore the error code, so each failure is also printed. */
static inline aclError ascendc_acl_refuse(aclError code, const char* explanation) {
  fprintf(stderr, "ascendc: %s\n", explanation);
  ascendc_set_error(ASCENDC_ERROR, explanation);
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
