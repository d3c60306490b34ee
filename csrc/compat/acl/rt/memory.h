/* Allocating, copying and filling memory. */
#pragma once

#include "stream.h"

typedef enum { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY } aclrtMemMallocPolicy;
typedef enum { ACL_DDR_MEM, ACL_HBM_MEM } aclrtMemAttr;

typedef enum {
  ACL_MEMCPY_HOST_TO_HOST,
  ACL_MEMCPY_HOST_TO_DEVICE,
  ACL_MEMCPY_DEVICE_TO_HOST,
  ACL_MEMCPY_DEVICE_TO_DEVICE,
  ACL_MEMCPY_DEFAULT, /* The addresses tell which way the copy goes. */
} aclrtMemcpyKind;

static inline aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy policy) {
  (void)policy;
  ASCENDC_ACL_NOT_NULL(address);
  return ascendc_acl_result(ascendc_allocate(ascendc_current_device(), bytes, address));
}

static inline aclError aclrtMallocAlign32(void** address, size_t bytes, aclrtMemMallocPolicy policy) {
  const size_t rounded = (bytes + 31) / 32 * 32;
  return aclrtMalloc(address, rounded < bytes ? bytes : rounded, policy); /* A size that wraps must still fail. */
}

static inline aclError aclrtMallocHost(void** address, size_t bytes) {
  ASCENDC_ACL_NOT_NULL(address);
  return ascendc_acl_result(ascendc_allocate(ASCENDC_PINNED_HOST, bytes, address));
}

static inline aclError aclrtFree(void* address) {
  if (address == NULL || ascendc_free(address)) return ACL_SUCCESS;
  return ascendc_acl_refuse(ACL_ERROR_INVALID_PARAM, "This pointer is not from aclrtMalloc, or is already freed.");
}

static inline aclError aclrtFreeHost(void* address) { return aclrtFree(address); }

/* A device has one memory, under either name. */
static inline aclError aclrtGetMemInfo(aclrtMemAttr memory, size_t* free_bytes, size_t* total_bytes) {
  (void)memory;
  ASCENDC_ACL_NOT_NULL(free_bytes);
  ASCENDC_ACL_NOT_NULL(total_bytes);
  ascendc_memory_info(free_bytes, total_bytes);
  return ACL_SUCCESS;
}

/* Checks one side of a copy or fill. Memory that the runtime does not know is taken to be the host's. */
static inline aclError ascendc_acl_check_span(const void* address, size_t bytes, size_t capacity, int is_on_device) {
  AscendcAllocation known;
  const int is_known = ascendc_find_allocation(address, &known);
  if (bytes == 0) return ACL_SUCCESS;
  if (address == NULL) return ascendc_acl_refuse(ACL_ERROR_INVALID_PARAM, "A copy or fill was given a null pointer.");
  if (is_on_device && (!is_known || known.device == ASCENDC_PINNED_HOST)) {
    return ascendc_acl_refuse(ACL_ERROR_INVALID_PARAM,
                              "This is not device memory. Check the copy's kind, and aclrtMalloc.");
  }
  if (bytes > capacity || (is_known && (bytes > known.bytes ||
                                        (size_t)((const char*)address - (char*)known.address) > known.bytes - bytes))) {
    return ascendc_acl_refuse(ACL_ERROR_INVALID_PARAM, "This copy or fill runs past the end of its buffer.");
  }
  return ACL_SUCCESS;
}

static inline aclError ascendc_acl_check_copy(void* target, size_t target_bytes, size_t capacity, const void* source,
                                              size_t source_bytes, aclrtMemcpyKind kind, aclrtStream stream) {
  AscendcAllocation known;
  const int to_device = kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
  const int from_device = kind == ACL_MEMCPY_DEVICE_TO_HOST || kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
  if ((unsigned)kind > ACL_MEMCPY_DEFAULT) {
    return ascendc_acl_refuse(ACL_ERROR_INVALID_PARAM, "A copy's kind must be one of the ACL_MEMCPY_ constants.");
  }
  ASCENDC_ACL_IS_STREAM(stream);
  ASCENDC_ACL_TRY(ascendc_acl_check_span(target, target_bytes, capacity, to_device));
  ASCENDC_ACL_TRY(ascendc_acl_check_span(source, source_bytes, source_bytes, from_device));
  if (source_bytes != 0 && ascendc_stream_capture_id((AscendcStream*)stream) != 0 &&
      !(ascendc_find_allocation(target, &known) && ascendc_find_allocation(source, &known))) {
    return ascendc_acl_refuse(ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT,
                              "A captured copy needs memory from aclrtMallocHost.");
  }
  return ACL_SUCCESS;
}

static inline aclError aclrtMemcpyAsync(void* target, size_t capacity, const void* source, size_t bytes,
                                        aclrtMemcpyKind kind, aclrtStream stream) {
  ASCENDC_ACL_TRY(ascendc_acl_check_copy(target, bytes, capacity, source, bytes, kind, stream));
  return ascendc_acl_result(ascendc_launch_copy((AscendcStream*)stream, target, source, bytes));
}

static inline aclError aclrtMemcpy(void* target, size_t capacity, const void* source, size_t bytes,
                                   aclrtMemcpyKind kind) {
  ASCENDC_ACL_TRY(ascendc_acl_after_wait(ascendc_synchronize_stream(NULL, "aclrtMemcpy")));
  ASCENDC_ACL_TRY(aclrtMemcpyAsync(target, capacity, source, bytes, kind, NULL));
  return aclrtSynchronizeStream(NULL);
}

/* Copies `rows` rows of `width` bytes. A pitch is the distance in bytes from one row to the next. */
static inline aclError aclrtMemcpy2dAsync(void* target, size_t target_pitch, const void* source, size_t source_pitch,
                                          size_t width, size_t rows, aclrtMemcpyKind kind, aclrtStream stream) {
  size_t row;
  if (width == 0 || rows == 0) return ACL_SUCCESS;
  ASCENDC_ACL_REQUIRE(width <= target_pitch && width <= source_pitch, "Each pitch must be at least the width.");
  ASCENDC_ACL_REQUIRE(rows <= SIZE_MAX / target_pitch && rows <= SIZE_MAX / source_pitch,
                      "These rows do not fit in memory. Check their number and the pitches.");
  ASCENDC_ACL_TRY(ascendc_acl_check_copy(target, (rows - 1) * target_pitch + width, SIZE_MAX, source,
                                         (rows - 1) * source_pitch + width, kind, stream));
  if (width == target_pitch && width == source_pitch) {
    width *= rows;
    rows = 1;
  }
  for (row = 0; row < rows; ++row) {
    ASCENDC_ACL_TRY(ascendc_acl_result(ascendc_launch_copy((AscendcStream*)stream, (char*)target + row * target_pitch,
                                                           (const char*)source + row * source_pitch, width)));
  }
  return ACL_SUCCESS;
}

static inline aclError aclrtMemcpy2d(void* target, size_t target_pitch, const void* source, size_t source_pitch,
                                     size_t width, size_t rows, aclrtMemcpyKind kind) {
  ASCENDC_ACL_TRY(ascendc_acl_after_wait(ascendc_synchronize_stream(NULL, "aclrtMemcpy2d")));
  ASCENDC_ACL_TRY(aclrtMemcpy2dAsync(target, target_pitch, source, source_pitch, width, rows, kind, NULL));
  return aclrtSynchronizeStream(NULL);
}

static inline aclError aclrtMemsetAsync(void* target, size_t capacity, int32_t value, size_t bytes,
                                        aclrtStream stream) {
  ASCENDC_ACL_TRY(ascendc_acl_check_span(target, bytes, capacity, 0));
  return ascendc_acl_result(ascendc_launch_fill((AscendcStream*)stream, target, value, bytes));
}

static inline aclError aclrtMemset(void* target, size_t capacity, int32_t value, size_t bytes) {
  ASCENDC_ACL_TRY(ascendc_acl_after_wait(ascendc_synchronize_stream(NULL, "aclrtMemset")));
  ASCENDC_ACL_TRY(aclrtMemsetAsync(target, capacity, value, bytes, NULL));
  return aclrtSynchronizeStream(NULL);
}
