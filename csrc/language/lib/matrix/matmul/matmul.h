// Another name under which kernels include <lib/matmul_intf.h>.
#pragma once

#include <lib/matmul_intf.h>
