// The library calls' tiling structs, for a header that host code shares with its kernel.
#include <ascendc/tilings.h>
