/* Streams, and functions of the host that run in a stream's order. */
#pragma once

#include <stdlib.h>
#include <sys/time.h>

#include "arguments.h"

/* These tune a card's queues, and change no result. */
#define ACL_STREAM_FAST_LAUNCH 0x1U
#define ACL_STREAM_FAST_SYNC 0x2U

typedef enum { ACL_STREAM_STATUS_COMPLETE, ACL_STREAM_STATUS_NOT_READY } aclrtStreamStatus;
typedef void (*aclrtHostFunc)(void* argument);

static inline aclError aclrtCreateStream(aclrtStream* stream) {
  ASCENDC_ACL_NOT_NULL(stream);
  return ascendc_acl_result(ascendc_stream_from_pool(ascendc_current_device(), (AscendcStream**)stream));
}

static inline aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t priority, uint32_t flags) {
  (void)priority;
  ASCENDC_ACL_REQUIRE((flags & ~(ACL_STREAM_FAST_LAUNCH | ACL_STREAM_FAST_SYNC)) == 0,
                      "The supported flags are ACL_STREAM_FAST_LAUNCH and ACL_STREAM_FAST_SYNC. Pass those, or 0.");
  return aclrtCreateStream(stream);
}

/* Streams come from a pool, which lasts as long as the process. */
static inline aclError aclrtDestroyStream(aclrtStream stream) {
  return ascendc_acl_result(ascendc_check_stream((AscendcStream*)stream));
}

static inline aclError aclrtDestroyStreamForce(aclrtStream stream) { return aclrtDestroyStream(stream); }

static inline aclError aclrtCtxGetCurrentDefaultStream(aclrtStream* stream) {
  ASCENDC_ACL_NOT_NULL(stream);
  return ascendc_acl_result(ascendc_stream_from_id(ascendc_current_device(), 0, (AscendcStream**)stream));
}

static inline aclError aclrtStreamGetId(aclrtStream stream, int32_t* id) {
  ASCENDC_ACL_NOT_NULL(id);
  ASCENDC_ACL_IS_STREAM(stream);
  *id = (int32_t)ascendc_stream_id((AscendcStream*)stream);
  return ACL_SUCCESS;
}

static inline aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
  int is_idle = 0;
  ASCENDC_ACL_NOT_NULL(status);
  ASCENDC_ACL_TRY(ascendc_acl_result(ascendc_query_stream((AscendcStream*)stream, &is_idle)));
  *status = is_idle ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
  return ACL_SUCCESS;
}

static inline aclError aclrtSynchronizeStream(aclrtStream stream) {
  return ascendc_acl_after_wait(ascendc_synchronize_stream((AscendcStream*)stream, "aclrtSynchronizeStream"));
}

static inline int64_t ascendc_acl_milliseconds(void) {
  struct timeval now;
  gettimeofday(&now, NULL);
  return (int64_t)now.tv_sec * 1000 + now.tv_usec / 1000;
}

static inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds) {
  const int64_t deadline = ascendc_acl_milliseconds() + milliseconds;
  aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;
  ASCENDC_ACL_REQUIRE(milliseconds >= -1, "The timeout is a number of milliseconds, or -1 for none.");
  while (milliseconds != -1) {
    ASCENDC_ACL_TRY(aclrtStreamQuery(stream, &status));
    if (status == ACL_STREAM_STATUS_COMPLETE) break;
    if (ascendc_acl_milliseconds() > deadline) {
      return ascendc_acl_refuse(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
                                "The stream's work did not end in time. Wait again, or pass a longer timeout.");
    }
  }
  return aclrtSynchronizeStream(stream);
}

typedef struct AscendcAclHostCall {
  aclrtHostFunc function;
  void* argument;
} AscendcAclHostCall;

static inline const char* ascendc_acl_run_host_call(void* context) {
  const AscendcAclHostCall* const call = (const AscendcAclHostCall*)context;
  call->function(call->argument);
  return NULL;
}

static inline aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc function, void* argument) {
  AscendcTask task = {sizeof(AscendcTask), "aclrtLaunchHostFunc", ascendc_acl_run_host_call, free, NULL, NULL, 0, NULL};
  const AscendcAclHostCall call = {function, argument};
  ASCENDC_ACL_NOT_NULL(function);
  ASCENDC_ACL_IS_STREAM(stream);
  task.context = malloc(sizeof(call)); /* A graph keeps it for every replay. */
  if (task.context == NULL) return ascendc_acl_refuse(ACL_ERROR_RT_MEMORY_ALLOCATION, "The host is out of memory.");
  *(AscendcAclHostCall*)task.context = call;
  return ascendc_acl_result(ascendc_launch_host_callback((AscendcStream*)stream, &task));
}
