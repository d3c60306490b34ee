// Another name under which kernels include <lib/matmul_intf.h>.
#include <lib/matmul_intf.h>
