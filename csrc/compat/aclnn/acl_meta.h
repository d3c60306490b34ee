/* The descriptors that an aclnn function takes its arguments in. Creating one copies the arrays that it is given. */
#pragma once

#include <acl/acl_base.h>
#include <stdbool.h>

#define ACL_FUNC_VISIBILITY ASCENDC_API

typedef int32_t aclnnStatus;
typedef struct aclOpExecutor aclOpExecutor;
typedef struct aclTensor aclTensor;
typedef struct aclScalar aclScalar;
typedef struct aclIntArray aclIntArray;
typedef struct aclFloatArray aclFloatArray;
typedef struct aclBoolArray aclBoolArray;
typedef struct aclTensorList aclTensorList;
typedef struct aclScalarList aclScalarList;

#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002
#define ACLNN_ERR_RUNTIME_ERROR 361001
#define ACLNN_ERR_INNER_INFERSHAPE_ERROR 561001
#define ACLNN_ERR_INNER_TILING_ERROR 561002
#define ACLNN_ERR_INNER_FIND_KERNEL_ERROR 561003

#ifdef __cplusplus
extern "C" {
#endif

/* `data` is the start of the storage, and the tensor starts `offset` elements in. Null strides mean contiguous. */
ASCENDC_API aclTensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType dtype, const int64_t* strides,
                                       int64_t offset, aclFormat format, const int64_t* storage_sizes,
                                       uint64_t storage_rank, void* data);
ASCENDC_API aclScalar* aclCreateScalar(void* value, aclDataType dtype);
ASCENDC_API aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t count);
ASCENDC_API aclFloatArray* aclCreateFloatArray(const float* values, uint64_t count);
ASCENDC_API aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t count);
/* A list owns its members. */
ASCENDC_API aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count);
ASCENDC_API aclScalarList* aclCreateScalarList(const aclScalar* const* scalars, uint64_t count);

/* Each accepts NULL. */
ASCENDC_API aclnnStatus aclDestroyTensor(const aclTensor* tensor);
ASCENDC_API aclnnStatus aclDestroyScalar(const aclScalar* scalar);
ASCENDC_API aclnnStatus aclDestroyIntArray(const aclIntArray* array);
ASCENDC_API aclnnStatus aclDestroyFloatArray(const aclFloatArray* array);
ASCENDC_API aclnnStatus aclDestroyBoolArray(const aclBoolArray* array);
ASCENDC_API aclnnStatus aclDestroyTensorList(const aclTensorList* list);
ASCENDC_API aclnnStatus aclDestroyScalarList(const aclScalarList* list);

#ifdef __cplusplus
}
#endif
