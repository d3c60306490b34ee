// torch_npu's macros for errors.
#pragma once

#include <c10/util/Exception.h>

#include <string>

#include "NPUMacros.h"
#include "npu_log.h"

// Bindings end a message with one of these, as in OPS_ERROR(ErrCode::PARAM). The vendor's number for it is left out.
#define OPS_ERROR(code) std::string()
#define PTA_ERROR(code) std::string()

#define NPU_CHECK_ERROR(call, ...)                                                                \
  do {                                                                                            \
    const int ascendc_code = (call);                                                              \
    TORCH_CHECK(ascendc_code == 0, #call " returned ", ascendc_code, ". ", aclGetRecentErrMsg()); \
  } while (false)
