// Flags and barriers between the pipes of one core.
#pragma once

#include "primitives.h"

enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

ASCENDC_INLINE void set_flag(pipe_t from, pipe_t to, int event, ASCENDC_SITE) {
  ascendc::lang::sync({"set_flag", site}, ascendc::lang::Operation::kSetFlag, from, to, event);
}

ASCENDC_INLINE void wait_flag(pipe_t from, pipe_t to, int event, ASCENDC_SITE) {
  ascendc::lang::sync({"wait_flag", site}, ascendc::lang::Operation::kWaitFlag, from, to, event);
}

ASCENDC_INLINE void pipe_barrier(pipe_t pipe, ASCENDC_SITE) {
  const ascendc::lang::Call call{"pipe_barrier", site};
  ascendc::lang::sync(call, ascendc::lang::Operation::kBarrier, pipe, pipe, 0);
  if (pipe == PIPE_ALL) ascendc::engine::allow_for_polling(call);
}

namespace AscendC {

using TEventID = int8_t;

#define ASCENDC_EVENT(from, to) from##_##to = PIPE_##from * 8 + PIPE_##to
#define ASCENDC_EVENTS(a, b) ASCENDC_EVENT(a, b), ASCENDC_EVENT(b, a)
enum class HardEvent : uint8_t {
  ASCENDC_EVENTS(S, V),
  ASCENDC_EVENTS(S, MTE2),
  ASCENDC_EVENTS(S, MTE3),
  ASCENDC_EVENTS(V, MTE2),
  ASCENDC_EVENTS(V, MTE3),
  ASCENDC_EVENTS(MTE2, MTE3),
  ASCENDC_EVENTS(MTE2, MTE1),
  ASCENDC_EVENTS(MTE1, M),
  ASCENDC_EVENTS(M, FIX),
  ASCENDC_EVENTS(MTE3, MTE1),
  ASCENDC_EVENTS(FIX, MTE2),
  ASCENDC_EVENTS(FIX, MTE3),
  ASCENDC_EVENTS(FIX, S),
  ASCENDC_EVENTS(FIX, MTE1),
  ASCENDC_EVENTS(MTE1, S),
  ASCENDC_EVENTS(M, S),
  ASCENDC_EVENTS(M, MTE2),
  ASCENDC_EVENTS(M, MTE3),
  ASCENDC_EVENTS(M, V),
  ASCENDC_EVENT(V, V),
};
#undef ASCENDC_EVENTS
#undef ASCENDC_EVENT

template <HardEvent event>
ASCENDC_INLINE void SetFlag(int id, ASCENDC_SITE) {
  ascendc::lang::sync({"SetFlag", site}, ascendc::lang::Operation::kSetFlag, pipe_t(static_cast<int>(event) / 8),
                      pipe_t(static_cast<int>(event) % 8), id);
}

template <HardEvent event>
ASCENDC_INLINE void WaitFlag(int id, ASCENDC_SITE) {
  ascendc::lang::sync({"WaitFlag", site}, ascendc::lang::Operation::kWaitFlag, pipe_t(static_cast<int>(event) / 8),
                      pipe_t(static_cast<int>(event) % 8), id);
}

template <pipe_t pipe>
ASCENDC_INLINE void PipeBarrier(ASCENDC_SITE) {
  pipe_barrier(pipe, site);
}

template <pipe_t from, pipe_t to>
struct TQueSync {
  void SetFlag(int id, ASCENDC_SITE) const { set_flag(from, to, id, site); }
  void WaitFlag(int id, ASCENDC_SITE) const { wait_flag(from, to, id, site); }
};

}  // namespace AscendC
