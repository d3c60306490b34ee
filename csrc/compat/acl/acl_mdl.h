/* The vendor's header for models. Of those, this SDK has only the captured graphs. */
#pragma once

#include "acl_rt.h"
