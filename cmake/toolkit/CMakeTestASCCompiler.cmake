# `ascendc doctor` is what tests the toolchain.
set(CMAKE_ASC_COMPILER_WORKS 1 CACHE INTERNAL "")
