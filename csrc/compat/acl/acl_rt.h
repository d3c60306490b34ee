/* The vendor runtime's devices, streams, events and memory. */
#pragma once

#include "acl_base.h"

/* ---- Devices. A context is its device's default stream. ---- */

typedef enum { ACL_DEVICE_INFO_AI_CORE_NUM, ACL_DEVICE_INFO_VECTOR_CORE_NUM } aclDeviceInfo;
typedef enum { ACL_DEVICE, ACL_HOST } aclrtRunMode;

static inline aclError aclrtSetDevice(int32_t device) { return ascendc_acl_result(ascendc_set_device(device)); }
static inline aclError aclrtResetDevice(int32_t device) { return ascendc_acl_after_wait(ascendc_check_device(device)); }
static inline aclError aclrtGetDevice(int32_t* device) { return *device = ascendc_current_device(), ACL_SUCCESS; }
static inline aclError aclrtGetDeviceCount(uint32_t* count) { return *count = ascendc_device_count(), ACL_SUCCESS; }
static inline aclError aclrtGetRunMode(aclrtRunMode* mode) { return *mode = ACL_HOST, ACL_SUCCESS; }
static inline const char* aclrtGetSocName(void) { return ascendc_current_chip()->name; }

static inline aclError aclGetDeviceCapability(uint32_t device, aclDeviceInfo info, int64_t* value) {
  const AscendcCoreKind kind = info == ACL_DEVICE_INFO_VECTOR_CORE_NUM ? ASCENDC_VECTOR_CORE : ASCENDC_CUBE_CORE;
  *value = ascendc_current_chip()->cores[kind].count;
  return ascendc_acl_result(ascendc_check_device((int)device));
}

static inline aclError aclrtSynchronizeDevice(void) {
  return ascendc_acl_after_wait(ascendc_synchronize_device(ascendc_current_device()));
}

static inline aclError aclrtSetCurrentContext(aclrtContext context) {
  return aclrtSetDevice(ascendc_stream_device((AscendcStream*)context));
}

static inline aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
  const aclError error = ascendc_acl_result(ascendc_stream_from_id(device, 0, (AscendcStream**)context));
  return error != ACL_SUCCESS ? error : aclrtSetDevice(device);
}

static inline aclError aclrtDestroyContext(aclrtContext context) { return (void)context, ACL_SUCCESS; }

/* ---- Streams and events ---- */

static inline aclError aclrtCreateStream(aclrtStream* stream) {
  return ascendc_acl_result(ascendc_stream_from_pool(ascendc_current_device(), (AscendcStream**)stream));
}

static inline aclError aclrtDestroyStream(aclrtStream stream) { return (void)stream, ACL_SUCCESS; }

static inline aclError aclrtSynchronizeStream(aclrtStream stream) {
  return ascendc_acl_after_wait(ascendc_synchronize_stream((AscendcStream*)stream, "aclrtSynchronizeStream"));
}

static inline aclError aclrtCreateEvent(aclrtEvent* event) {
  return ascendc_acl_result(ascendc_event_create((AscendcEvent**)event));
}

static inline aclError aclrtDestroyEvent(aclrtEvent event) {
  return ascendc_event_destroy((AscendcEvent*)event), ACL_SUCCESS;
}

static inline aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return ascendc_acl_result(ascendc_event_record((AscendcEvent*)event, (AscendcStream*)stream));
}

static inline aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return ascendc_acl_result(ascendc_event_wait((AscendcEvent*)event, (AscendcStream*)stream));
}

static inline aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return ascendc_acl_after_wait(ascendc_event_synchronize((AscendcEvent*)event));
}

static inline aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  double elapsed = 0;
  const AscendcStatus status = ascendc_event_elapsed_ms((AscendcEvent*)start, (AscendcEvent*)end, &elapsed);
  *milliseconds = (float)elapsed;
  return ascendc_acl_result(status);
}

/* ---- Memory ---- */

typedef enum { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY } aclrtMemMallocPolicy;

typedef enum {
  ACL_MEMCPY_HOST_TO_HOST,
  ACL_MEMCPY_HOST_TO_DEVICE,
  ACL_MEMCPY_DEVICE_TO_HOST,
  ACL_MEMCPY_DEVICE_TO_DEVICE,
} aclrtMemcpyKind;

static inline aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy policy) {
  (void)policy;
  return ascendc_acl_result(ascendc_allocate(ascendc_current_device(), bytes, address));
}

static inline aclError aclrtMallocHost(void** address, size_t bytes) {
  return ascendc_acl_result(ascendc_allocate(ASCENDC_PINNED_HOST, bytes, address));
}

static inline aclError aclrtFree(void* address) {
  if (address == NULL || ascendc_free(address)) return ACL_SUCCESS;
  return ascendc_acl_refuse(ACL_ERROR_INVALID_PARAM, "This pointer is not from aclrtMalloc, or is already freed.");
}

static inline aclError aclrtFreeHost(void* address) { return aclrtFree(address); }

/* Checks one side of a copy or fill. Memory that the runtime does not know is taken to be the host's. */
static inline aclError ascendc_acl_check_span(const void* address, size_t bytes, size_t capacity, int is_on_device) {
  AscendcAllocation known;
  const int is_known = ascendc_find_allocation(address, &known);
  if (bytes == 0) return ACL_SUCCESS;
  if (is_on_device && (!is_known || known.device == ASCENDC_PINNED_HOST)) {
    return ascendc_acl_refuse(ACL_ERROR_INVALID_PARAM,
                              "This is not device memory. Check the copy's kind, and aclrtMalloc.");
  }
  if (bytes > capacity || (is_known && (size_t)((const char*)address - (char*)known.address) + bytes > known.bytes)) {
    return ascendc_acl_refuse(ACL_ERROR_INVALID_PARAM, "This copy or fill runs past the end of its buffer.");
  }
  return ACL_SUCCESS;
}

static inline aclError aclrtMemcpyAsync(void* target, size_t capacity, const void* source, size_t bytes,
                                        aclrtMemcpyKind kind, aclrtStream stream) {
  AscendcAllocation known;
  const int to_device = kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
  const int from_device = kind == ACL_MEMCPY_DEVICE_TO_HOST || kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
  aclError error = ascendc_acl_check_span(target, bytes, capacity, to_device);
  if (error == ACL_SUCCESS) error = ascendc_acl_check_span(source, bytes, bytes, from_device);
  if (error != ACL_SUCCESS || bytes == 0) return error;
  if (ascendc_stream_capture_id((AscendcStream*)stream) != 0 &&
      !(ascendc_find_allocation(target, &known) && ascendc_find_allocation(source, &known))) {
    return ascendc_acl_refuse(ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT,
                              "A captured copy needs memory from aclrtMallocHost.");
  }
  return ascendc_acl_result(ascendc_launch_copy((AscendcStream*)stream, target, source, bytes));
}

static inline aclError aclrtMemcpy(void* target, size_t capacity, const void* source, size_t bytes,
                                   aclrtMemcpyKind kind) {
  aclError error = ascendc_acl_after_wait(ascendc_synchronize_stream(NULL, "aclrtMemcpy"));
  if (error == ACL_SUCCESS) error = aclrtMemcpyAsync(target, capacity, source, bytes, kind, NULL);
  return error != ACL_SUCCESS ? error : aclrtSynchronizeStream(NULL);
}

static inline aclError aclrtMemsetAsync(void* target, size_t capacity, int32_t value, size_t bytes,
                                        aclrtStream stream) {
  const aclError error = ascendc_acl_check_span(target, bytes, capacity, 0);
  return error != ACL_SUCCESS ? error
                              : ascendc_acl_result(ascendc_launch_fill((AscendcStream*)stream, target, value, bytes));
}

static inline aclError aclrtMemset(void* target, size_t capacity, int32_t value, size_t bytes) {
  aclError error = ascendc_acl_after_wait(ascendc_synchronize_stream(NULL, "aclrtMemset"));
  if (error == ACL_SUCCESS) error = aclrtMemsetAsync(target, capacity, value, bytes, NULL);
  return error != ACL_SUCCESS ? error : aclrtSynchronizeStream(NULL);
}
