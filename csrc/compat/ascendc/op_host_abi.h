/* What an operator project's compiled host code and the runtime agree on.
 *
 * It is plain C, because projects build their host code with their own C++ standard and string ABI. */
#pragma once

#include <ascendc/value.h>

/* Raise this for any change to this header that already built host code would misread. */
#define ASCENDC_OP_HOST_ABI_VERSION 1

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
  const char* type;                                  /* As a kernel spells it. For an array, that of an element. */
  uint64_t length;                                   /* 0 unless it is an array. */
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
  int32_t has_shape;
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

/* Ends the running host function, which fails for this reason. Outside one, it ends the process. */
ASCENDC_API __attribute__((noreturn)) void ascendc_host_abort(const char* reason);

#ifdef __cplusplus
}
#endif
