/* Devices and contexts. A context is its device's default stream. */
#pragma once

#include "arguments.h"

typedef enum { ACL_DEVICE, ACL_HOST } aclrtRunMode;
typedef enum { ACL_DEVICE_INFO_AI_CORE_NUM, ACL_DEVICE_INFO_VECTOR_CORE_NUM, ACL_DEVICE_INFO_L2_SIZE } aclDeviceInfo;
typedef enum { ACL_RT_DEV_RES_CUBE_CORE, ACL_RT_DEV_RES_VECTOR_CORE } aclrtDevResLimitType;

typedef enum {
  ACL_DEV_ATTR_AICORE_CORE_NUM = 101,
  ACL_DEV_ATTR_CUBE_CORE_NUM = 102,
  ACL_DEV_ATTR_VECTOR_CORE_NUM = 201,
  ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE = 301,
  ACL_DEV_ATTR_L2_CACHE_SIZE = 302,
} aclrtDevAttr;

static inline aclError aclrtSetDevice(int32_t device) { return ascendc_acl_result(ascendc_set_device(device)); }
static inline aclError aclrtResetDevice(int32_t device) { return ascendc_acl_after_wait(ascendc_check_device(device)); }
static inline aclError aclrtResetDeviceForce(int32_t device) { return aclrtResetDevice(device); }
static inline const char* aclrtGetSocName(void) { return ascendc_current_chip()->name; }

static inline aclError aclrtGetDevice(int32_t* device) {
  ASCENDC_ACL_NOT_NULL(device);
  *device = ascendc_current_device();
  return ACL_SUCCESS;
}

static inline aclError aclrtGetDeviceCount(uint32_t* count) {
  ASCENDC_ACL_NOT_NULL(count);
  *count = ascendc_device_count();
  return ACL_SUCCESS;
}

static inline aclError aclrtGetRunMode(aclrtRunMode* mode) {
  ASCENDC_ACL_NOT_NULL(mode);
  *mode = ACL_HOST;
  return ACL_SUCCESS;
}

static inline aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value) {
  const AscendcChip* const chip = ascendc_current_chip();
  uint64_t free_bytes, total_bytes;
  ASCENDC_ACL_NOT_NULL(value);
  ASCENDC_ACL_TRY(ascendc_acl_result(ascendc_check_device((int)device)));
  switch (attribute) {
    case ACL_DEV_ATTR_AICORE_CORE_NUM:
    case ACL_DEV_ATTR_CUBE_CORE_NUM:
      *value = chip->cores[ASCENDC_CUBE_CORE].count;
      return ACL_SUCCESS;
    case ACL_DEV_ATTR_VECTOR_CORE_NUM:
      *value = chip->cores[ASCENDC_VECTOR_CORE].count;
      return ACL_SUCCESS;
    case ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE:
      ascendc_memory_info(&free_bytes, &total_bytes);
      *value = (int64_t)total_bytes;
      return ACL_SUCCESS;
    case ACL_DEV_ATTR_L2_CACHE_SIZE:
      *value = chip->l2_bytes;
      return ACL_SUCCESS;
  }
  return ascendc_acl_bad_argument(__func__, "This attribute is not known. Pass one of the ACL_DEV_ATTR_ constants.");
}

static inline aclError aclGetDeviceCapability(uint32_t device, aclDeviceInfo info, int64_t* value) {
  const aclrtDevAttr same[] = {ACL_DEV_ATTR_AICORE_CORE_NUM, ACL_DEV_ATTR_VECTOR_CORE_NUM, ACL_DEV_ATTR_L2_CACHE_SIZE};
  ASCENDC_ACL_NOT_NULL(value);
  ASCENDC_ACL_REQUIRE((unsigned)info <= ACL_DEVICE_INFO_L2_SIZE, "Pass one of the ACL_DEVICE_INFO_ constants.");
  return aclrtGetDeviceInfo(device, same[info], value);
}

/* Nothing lowers a limit, so it is the chip's count. */
static inline aclError aclrtGetDeviceResLimit(int32_t device, aclrtDevResLimitType type, uint32_t* cores) {
  ASCENDC_ACL_NOT_NULL(cores);
  ASCENDC_ACL_REQUIRE((unsigned)type <= ACL_RT_DEV_RES_VECTOR_CORE, "Pass one of the ACL_RT_DEV_RES_ constants.");
  *cores =
      ascendc_current_chip()->cores[type == ACL_RT_DEV_RES_CUBE_CORE ? ASCENDC_CUBE_CORE : ASCENDC_VECTOR_CORE].count;
  return ascendc_acl_result(ascendc_check_device(device));
}

static inline aclError aclrtGetResInCurrentThread(aclrtDevResLimitType type, uint32_t* cores) {
  return aclrtGetDeviceResLimit(ascendc_current_device(), type, cores);
}

static inline aclError aclrtSynchronizeDevice(void) {
  return ascendc_acl_after_wait(ascendc_synchronize_device(ascendc_current_device()));
}

static inline aclError aclrtSetCurrentContext(aclrtContext context) {
  ASCENDC_ACL_REQUIRE(ascendc_check_stream((AscendcStream*)context) == ASCENDC_OK,
                      "This is not a context. Pass one from aclrtCreateContext.");
  return aclrtSetDevice(ascendc_stream_device((AscendcStream*)context));
}

static inline aclError aclrtGetCurrentContext(aclrtContext* context) {
  ASCENDC_ACL_NOT_NULL(context);
  return ascendc_acl_result(ascendc_stream_from_id(ascendc_current_device(), 0, (AscendcStream**)context));
}

static inline aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
  ASCENDC_ACL_NOT_NULL(context);
  ASCENDC_ACL_TRY(aclrtSetDevice(device));
  return aclrtGetCurrentContext(context);
}

static inline aclError aclrtDestroyContext(aclrtContext context) { return (void)context, ACL_SUCCESS; }
