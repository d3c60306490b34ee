// The host engine: the language's primitives on a CPU.
#pragma once

#include <ascendc/addressable_ub.h>

#include "host_copy.h"
#include "host_core.h"
#include "host_permute.h"
#include "host_repeats.h"
#include "host_vector.h"
#include "host_waiting.h"
