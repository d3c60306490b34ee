// An error that also has one of the aclnn API's codes.
#pragma once

#include <ascendc/aclnn.h>

#include "error.h"

namespace ascendc::aclnn {

using runtime::fail;
using runtime::text;

class Failure : public runtime::Error {
 public:
  template <class... Parts>
  explicit Failure(aclnnStatus code, const Parts&... parts)
      : Error(code == ACLNN_ERR_INNER_FIND_KERNEL_ERROR ? ASCENDC_BUILD_ERROR : ASCENDC_ERROR, text(parts...)),
        code(code) {}

  const aclnnStatus code;
};

// For a call whose status is the runtime's.
inline void check(AscendcStatus status) {
  if (status != ASCENDC_OK) throw runtime::Error(status, ascendc_last_error());
}

}  // namespace ascendc::aclnn
