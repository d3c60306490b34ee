# Skips CMake's test of the ASC compiler. `ascendc doctor` tests the toolchain.
set(CMAKE_ASC_COMPILER_WORKS 1 CACHE INTERNAL "")
