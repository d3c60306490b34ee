// One of the names under which host code includes <ascendc/op_host.h>.
#include <ascendc/op_host.h>
