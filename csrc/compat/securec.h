/* The bounds-checked string functions that host code copies its tiling data with. */
#pragma once

#include <errno.h>
#include <string.h>

#define EOK 0
typedef int errno_t;

static inline errno_t memcpy_s(void* target, size_t capacity, const void* source, size_t bytes) {
  if (target == NULL || source == NULL) return EINVAL;
  if (bytes > capacity) return ERANGE;
  memcpy(target, source, bytes);
  return EOK;
}

static inline errno_t memset_s(void* target, size_t capacity, int byte, size_t bytes) {
  if (target == NULL) return EINVAL;
  if (bytes > capacity) return ERANGE;
  memset(target, byte, bytes);
  return EOK;
}
