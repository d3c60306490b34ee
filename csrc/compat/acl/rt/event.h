/* Events, which order and time the work of streams. */
#pragma once

#include "arguments.h"

/* On a card these choose what an event can do. Every event here can do all of it. */
#define ACL_EVENT_SYNC 0x1U
#define ACL_EVENT_CAPTURE_STREAM_PROGRESS 0x2U
#define ACL_EVENT_TIME_LINE 0x8U

typedef enum { ACL_EVENT_RECORDED_STATUS_NOT_READY, ACL_EVENT_RECORDED_STATUS_COMPLETE } aclrtEventRecordedStatus;
typedef enum { ACL_EVENT_STATUS_COMPLETE, ACL_EVENT_STATUS_NOT_READY } aclrtEventStatus;

static inline aclError aclrtCreateEvent(aclrtEvent* event) {
  ASCENDC_ACL_NOT_NULL(event);
  return ascendc_acl_result(ascendc_event_create((AscendcEvent**)event));
}

static inline aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flags) {
  ASCENDC_ACL_REQUIRE((flags & ~(ACL_EVENT_SYNC | ACL_EVENT_CAPTURE_STREAM_PROGRESS | ACL_EVENT_TIME_LINE)) == 0,
                      "The supported flags are ACL_EVENT_SYNC, ACL_EVENT_CAPTURE_STREAM_PROGRESS and "
                      "ACL_EVENT_TIME_LINE. Pass only those.");
  return aclrtCreateEvent(event);
}

static inline aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flags) {
  return aclrtCreateEventWithFlag(event, flags);
}

static inline aclError aclrtDestroyEvent(aclrtEvent event) {
  return ascendc_event_destroy((AscendcEvent*)event), ACL_SUCCESS;
}

static inline aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  ASCENDC_ACL_NOT_NULL(event);
  return ascendc_acl_result(ascendc_event_record((AscendcEvent*)event, (AscendcStream*)stream));
}

/* A card needs this before an event is used again. Here a wait is always for the latest record before it. */
static inline aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  ASCENDC_ACL_NOT_NULL(event);
  return ascendc_acl_result(ascendc_check_stream((AscendcStream*)stream));
}

static inline aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  ASCENDC_ACL_NOT_NULL(event);
  return ascendc_acl_result(ascendc_event_wait((AscendcEvent*)event, (AscendcStream*)stream));
}

static inline aclError aclrtSynchronizeEvent(aclrtEvent event) {
  ASCENDC_ACL_NOT_NULL(event);
  return ascendc_acl_after_wait(ascendc_event_synchronize((AscendcEvent*)event));
}

static inline aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  int has_happened = 0;
  ASCENDC_ACL_NOT_NULL(event);
  ASCENDC_ACL_NOT_NULL(status);
  ASCENDC_ACL_TRY(ascendc_acl_result(ascendc_event_query((AscendcEvent*)event, &has_happened)));
  *status = has_happened ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  return ACL_SUCCESS;
}

static inline aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus* status) {
  aclrtEventRecordedStatus recorded = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  ASCENDC_ACL_NOT_NULL(status);
  ASCENDC_ACL_TRY(aclrtQueryEventStatus(event, &recorded));
  *status = recorded == ACL_EVENT_RECORDED_STATUS_COMPLETE ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY;
  return ACL_SUCCESS;
}

static inline aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  double elapsed = 0;
  ASCENDC_ACL_NOT_NULL(milliseconds);
  ASCENDC_ACL_NOT_NULL(start);
  ASCENDC_ACL_NOT_NULL(end);
  ASCENDC_ACL_TRY(ascendc_acl_result(ascendc_event_elapsed_ms((AscendcEvent*)start, (AscendcEvent*)end, &elapsed)));
  *milliseconds = (float)elapsed;
  return ACL_SUCCESS;
}
