// The host engine: the language's primitives on a CPU.
#pragma once

#include "host_copy.h"
#include "host_core.h"
#include "host_vector.h"
