/* Capturing a stream's work into a graph, which the vendor calls a model's run instance, and replaying it. */
#pragma once

#include "stream.h"

typedef void* aclmdlRI; /* The id of the graph's capture, so a handle that is out of date can be recognised. */
typedef void* aclrtTaskGrp;

/* In the order of AscendcCaptureMode. */
typedef enum {
  ACL_MODEL_RI_CAPTURE_MODE_GLOBAL,
  ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL,
  ACL_MODEL_RI_CAPTURE_MODE_RELAXED,
} aclmdlRICaptureMode;

/* A refused call leaves a capture as it was, so none is ever invalidated. */
typedef enum {
  ACL_MODEL_RI_CAPTURE_STATUS_NONE,
  ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE,
  ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED,
} aclmdlRICaptureStatus;

#define ASCENDC_ACL_IS_CAPTURE_MODE(mode)                                    \
  ASCENDC_ACL_REQUIRE((unsigned)(mode) <= ACL_MODEL_RI_CAPTURE_MODE_RELAXED, \
                      "The mode must be one of the ACL_MODEL_RI_CAPTURE_MODE_ constants.")

static inline aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  ASCENDC_ACL_IS_CAPTURE_MODE(mode);
  return ascendc_acl_result(ascendc_capture_begin((AscendcStream*)stream, (AscendcCaptureMode)mode));
}

static inline aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* graph) {
  uint64_t id = 0;
  ASCENDC_ACL_NOT_NULL(graph);
  *graph = NULL;
  ASCENDC_ACL_TRY(ascendc_acl_result(ascendc_capture_end((AscendcStream*)stream, &id)));
  *graph = (aclmdlRI)(uintptr_t)id;
  return ACL_SUCCESS;
}

/* This also sees the captures of torch.npu.graph. Either result may be null. */
static inline aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status, aclmdlRI* graph) {
  uint64_t id;
  ASCENDC_ACL_IS_STREAM(stream);
  id = ascendc_stream_capture_id((AscendcStream*)stream);
  if (status != NULL) *status = id != 0 ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  if (graph != NULL) *graph = (aclmdlRI)(uintptr_t)id;
  return ACL_SUCCESS;
}

static inline aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode) {
  ASCENDC_ACL_NOT_NULL(mode);
  ASCENDC_ACL_IS_CAPTURE_MODE(*mode);
  *mode = (aclmdlRICaptureMode)ascendc_exchange_thread_capture_mode((AscendcCaptureMode)*mode);
  return ACL_SUCCESS;
}

/* As with a launch, a kernel's fault is left for the next wait, unless a framework wants errors at once. */
static inline aclError aclmdlRIExecuteAsync(aclmdlRI graph, aclrtStream stream) {
  const AscendcStatus status = ascendc_capture_replay((uintptr_t)graph, (AscendcStream*)stream);
  return status == ASCENDC_KERNEL_ERROR && ascendc_defer_error(status) ? ACL_SUCCESS : ascendc_acl_result(status);
}

static inline aclError aclmdlRIExecute(aclmdlRI graph, int32_t timeout_milliseconds) {
  ASCENDC_ACL_TRY(ascendc_acl_after_wait(ascendc_synchronize_stream(NULL, "aclmdlRIExecute")));
  ASCENDC_ACL_TRY(aclmdlRIExecuteAsync(graph, NULL));
  return aclrtSynchronizeStreamWithTimeout(NULL, timeout_milliseconds);
}

static inline aclError aclmdlRIDestroy(aclmdlRI graph) {
  return ascendc_acl_result(ascendc_capture_destroy((uintptr_t)graph));
}

static inline aclError aclmdlRICaptureTaskGrpBegin(aclrtStream stream) {
  return ascendc_acl_result(ascendc_task_group_begin((AscendcStream*)stream));
}

static inline aclError aclmdlRICaptureTaskGrpEnd(aclrtStream stream, aclrtTaskGrp* group) {
  ASCENDC_ACL_NOT_NULL(group);
  return ascendc_acl_result(ascendc_task_group_end((AscendcStream*)stream, (AscendcTaskGroup**)group));
}

static inline aclError aclmdlRICaptureTaskUpdateBegin(aclrtStream stream, aclrtTaskGrp group) {
  ASCENDC_ACL_NOT_NULL(group);
  return ascendc_acl_result(ascendc_task_update_begin((AscendcStream*)stream, (const AscendcTaskGroup*)group));
}

static inline aclError aclmdlRICaptureTaskUpdateEnd(aclrtStream stream) {
  return ascendc_acl_result(ascendc_task_update_end((AscendcStream*)stream));
}
