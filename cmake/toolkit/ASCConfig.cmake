# find_package(ASC): makes ASC a language that project() and enable_language() know, compiled by `bisheng`.
get_filename_component(ASC_ROOT "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")
include_directories(SYSTEM "${ASC_ROOT}/include")
link_directories("${ASC_ROOT}/lib64")
link_libraries("${ASC_ROOT}/lib64/libascendc_runtime.so")
include("${CMAKE_CURRENT_LIST_DIR}/AscendcChip.cmake")
