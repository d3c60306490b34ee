/* What an operator project's compiled host code and the runtime agree on.
 *
 * It is plain C, because projects build their host code with their own C++ standard and string ABI. */
#pragma once

#include <ascendc/runtime.h>

/* Raise this for any change to this header that already built host code would misread. */
#define ASCENDC_OP_HOST_ABI_VERSION 1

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

enum { ASCENDC_MAX_RANK = 25 };

typedef enum AscendcStrides {
  ASCENDC_STRIDES_UNDECLARED,
  ASCENDC_STRIDES_COPIED,  /* AutoContiguous() */
  ASCENDC_STRIDES_IGNORED, /* IgnoreContiguous() */
} AscendcStrides;

/* An input or an output. */
typedef struct AscendcTensorDef {
  const char* name;
  const int32_t* dtypes; /* One for each of the op's dtype combinations. */
  int32_t is_optional;
  int32_t is_value_dependent; /* The host code reads its values, so the caller passes an array. */
  AscendcStrides strides;
} AscendcTensorDef;

typedef struct AscendcAttributeDef {
  const char* name;
  AscendcValueKind kind;
  AscendcValue default_value; /* Or absent. */
} AscendcAttributeDef;

typedef struct AscendcTilingField {
  const char* name;
  const char* type; /* As a kernel spells it. For an array, that of an element. */
  uint64_t length;  /* 0 unless it is an array. */
  const struct AscendcTilingStruct* (*nested)(void); /* NULL unless the project defines the field's struct. */
} AscendcTilingField;

/* One BEGIN_TILING_DATA_DEF. Its fields are naturally aligned. */
typedef struct AscendcTilingStruct {
  const char* name;
  uint64_t bytes;
  uint64_t field_count;
  const AscendcTilingField* fields;
} AscendcTilingStruct;

/* One REGISTER_TILING_DATA_CLASS. */
typedef struct AscendcTilingRegistration {
  const char* op; /* With `_<key>` at its end, if the struct is for one tiling key. */
  const AscendcTilingStruct* tiling;
} AscendcTilingRegistration;

/* What an output is inferred to be. */
typedef struct AscendcInferredTensor {
  int32_t dtype; /* -1 until it is known. */
  uint64_t rank;
  int64_t sizes[ASCENDC_MAX_RANK];
} AscendcInferredTensor;

/* One run of an op's tiling or inference function. Arrays are in the order of declaration. The data of a
 * value-dependent input is on the host, and that of every other tensor is NULL. */
typedef struct AscendcHostCall {
  const AscendcValue *inputs, *attributes, *outputs;
  /* For tiling: */
  void* tiling_data;
  uint64_t tiling_capacity, tiling_bytes, tiling_key, workspace_bytes;
  uint32_t blocks;
  /* For inference: */
  AscendcInferredTensor* inferred;
} AscendcHostCall;

/* Returns the function's ge::graphStatus. */
typedef uint32_t (*AscendcHostFunction)(const struct AscendcOpDef* op, AscendcHostCall* call);

typedef struct AscendcOpDef {
  const char* name;
  const char* refusal; /* Why the op cannot run here, or NULL. */
  uint64_t input_count, attribute_count, output_count, combination_count;
  const AscendcTensorDef* inputs;
  const AscendcAttributeDef* attributes;
  const AscendcTensorDef* outputs;
  AscendcHostFunction tile, infer_shape, infer_dtype; /* The last two may be NULL. */
  const void* context;                                /* For those functions. */
} AscendcOpDef;

/* Every library of host code exports a function `ascendc_host_code`, which returns this. */
typedef struct AscendcHostCode {
  uint32_t abi_version;
  uint64_t op_count, registration_count;
  const AscendcOpDef* ops;
  const AscendcTilingRegistration* registrations;
} AscendcHostCode;

#ifdef __cplusplus
extern "C" {
#endif

/* Keeps a line for the error that is raised if the running host function fails. */
ASCENDC_API void ascendc_host_log(const char* line);
/* Ends the running host function, which fails for this reason. Outside one, it ends the process. */
ASCENDC_API __attribute__((noreturn)) void ascendc_host_abort(const char* reason);

#ifdef __cplusplus
}
#endif
