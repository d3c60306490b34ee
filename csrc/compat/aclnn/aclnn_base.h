/* The start and end of a program's use of the aclnn API. Neither has anything to do here. */
#pragma once

#include <aclnn/acl_meta.h>

static inline aclnnStatus aclnnInit(const char* config_path) { return (void)config_path, ACLNN_SUCCESS; }
static inline aclnnStatus aclnnFinalize(void) { return ACLNN_SUCCESS; }
