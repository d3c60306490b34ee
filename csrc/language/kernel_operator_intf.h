// Another name under which kernels include <kernel_operator.h>.
#pragma once

#include <kernel_operator.h>
