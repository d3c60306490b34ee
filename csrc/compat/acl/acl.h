/* The vendor runtime's types, as far as a launch needs them. */
#pragma once

typedef void* aclrtStream;
typedef int aclError;

static const aclError ACL_SUCCESS = 0;
