// Tells observers how a Matmul object's work, on PIPE_M, is ordered with the core's other pipes.
#pragma once

#include <kernel_operator.h>

namespace ascendc::lang {

// The wait follows the set at once, so the id is never left set.
ASCENDC_INLINE void order_pipes(Call call, pipe_t earlier, pipe_t later) {
  constexpr int kId = EVENT_ID7;
  sync(included(call), Operation::kSetFlag, earlier, later, kId);
  sync(included(call), Operation::kWaitFlag, earlier, later, kId);
}

// A request follows the earlier ones, and the core's copies out. The chip copies operands into and out of a vector
// core's memories itself, so a request that has one there follows the core's other work too.
ASCENDC_INLINE void order_request(Call call, bool has_local_operand) {
  if (!engine::observer()) return;
  sync(included(call), Operation::kBarrier, PIPE_M, PIPE_M, 0);
  order_pipes(call, PIPE_S, PIPE_M);
  order_pipes(call, PIPE_MTE3, PIPE_M);
  if (has_local_operand || ascendc_on_cube) order_pipes(call, PIPE_MTE2, PIPE_M);
  if (has_local_operand && !ascendc_on_cube) order_pipes(call, PIPE_V, PIPE_M);
}

// Whatever the core does next follows every request so far.
ASCENDC_INLINE void await_requests(Call call) { order_pipes(call, PIPE_M, PIPE_S); }

}  // namespace ascendc::lang
