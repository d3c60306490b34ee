// torch_npu's logging macros. Only errors are printed, since bindings warn about every optional symbol that they miss.
#pragma once

#include <acl/acl_base.h>

#define ASCEND_LOGE(...) aclAppLog(ACL_ERROR, __FILE__, __func__, __LINE__, __VA_ARGS__)
#define ASCEND_LOGW(...) (true ? void() : ASCEND_LOGE(__VA_ARGS__))
#define ASCEND_LOGI(...) ASCEND_LOGW(__VA_ARGS__)
#define ASCEND_LOGD(...) ASCEND_LOGW(__VA_ARGS__)
