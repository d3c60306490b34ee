// All that an operator project's host code uses: op definitions, tiling and inference.
//
// Projects build this as C++11, and define their own `Ceil` and `AlignUp`, so it leaves out the kernel language.
#pragma once

#include <acl/acl_base.h>
#include <securec.h>

// Host code relies on the vendor's headers for these.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <set>

#include "op_host/library_tilers.h"
#include "op_host/matmul_tilers.h"
#include "op_host/registry.h"
