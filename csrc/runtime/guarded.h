// The C boundary: no exception crosses it.
#pragma once

#include "error.h"

namespace ascendc::runtime {

inline thread_local std::string last_error;

template <class Action>
AscendcStatus guarded(Action action) noexcept {
  try {
    action();
    return ASCENDC_OK;
  } catch (const Error& error) {
    last_error = error.what();
    return error.status;
  } catch (const std::exception& error) {
    last_error = error.what();
    return ASCENDC_ERROR;
  }
}

}  // namespace ascendc::runtime
