// Another name under which kernels include <kernel_operator.h>.
#include <kernel_operator.h>
