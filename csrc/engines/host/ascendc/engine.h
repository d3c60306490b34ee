// The host engine: the language's primitives on a CPU.
#pragma once

#include "copy.h"
#include "core.h"
#include "permute.h"
#include "repeats.h"
#include "vector.h"
#include "waiting.h"
