// Another name under which host code includes this header.
#pragma once

#include <tiling/platform/platform_ascendc.h>
