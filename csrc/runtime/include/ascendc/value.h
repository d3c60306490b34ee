/* The arguments of an aclnn op, and what the aclnn layer asks of a framework. */
#pragma once

#include "runtime.h"

typedef enum AscendcValueKind {
  ASCENDC_VALUE_ABSENT,
  ASCENDC_VALUE_TENSOR,      /* dtype, count (its rank), sizes, strides, and data (its first element) */
  ASCENDC_VALUE_INT,         /* integer */
  ASCENDC_VALUE_FLOAT,       /* real */
  ASCENDC_VALUE_BOOL,        /* integer */
  ASCENDC_VALUE_STRING,      /* data, which ends in a null character */
  ASCENDC_VALUE_INT_ARRAY,   /* count, data (int64_t) */
  ASCENDC_VALUE_FLOAT_ARRAY, /* count, data (float) */
  ASCENDC_VALUE_BOOL_ARRAY,  /* count, data (bool) */
  ASCENDC_VALUE_SCALAR,      /* dtype, and integer or real as that says */
  ASCENDC_VALUE_LIST,        /* count, data (AscendcValue) */
  ASCENDC_VALUE_INVALID,     /* A pointer that is not a live descriptor. */
} AscendcValueKind;

/* One argument of an op. Its kind says which fields it uses. */
typedef struct AscendcValue {
  AscendcValueKind kind;
  int32_t dtype; /* An aclDataType, whose codes ge::DataType shares. */
  uint64_t count;
  const void* data;
  const int64_t *sizes, *strides; /* In elements. Null strides mean contiguous. */
  int64_t integer;
  double real;
} AscendcValue;

/* Each function keeps to the order of the stream, and works in a capture. The struct must last as long as the process.
 */
typedef struct AscendcFramework {
  uint32_t size;
  /* `owner` is for `release`, which may be called as soon as the work that uses the memory has been launched. */
  AscendcStatus (*allocate)(AscendcStream* stream, uint64_t bytes, void** address, void** owner);
  void (*release)(void* owner);
  /* Copies between two tensors of one shape and dtype, both of which give their strides. */
  AscendcStatus (*copy)(AscendcStream* stream, const AscendcValue* target, const AscendcValue* source,
                        uint64_t element_bytes);
} AscendcFramework;

#ifdef __cplusplus
extern "C" {
#endif

ASCENDC_API void ascendc_set_framework(const AscendcFramework* framework);

#ifdef __cplusplus
}
#endif
