cmake_minimum_required(VERSION 3.20)
project(ascendc LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenMP)

file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS csrc/runtime/*.cpp csrc/checker/*.cpp)
add_library(ascendc_runtime SHARED ${runtime_sources})
# One translation unit per folder, since the standard library's templates are most of each file's build.
set_target_properties(ascendc_runtime PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS runtime_sources)
  string(REGEX REPLACE ".*/csrc/(runtime/devices/cuda|[a-z]+)/.*" "\\1" group "${source}")
  string(MAKE_C_IDENTIFIER "${group}" group)
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
endforeach()
# Its private span_of would hide that of op_call.h from the files after it.
set_source_files_properties(csrc/checker/graph/stale_ranges.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(ascendc_runtime PUBLIC csrc/runtime/include PRIVATE csrc csrc/runtime csrc/checker)
target_compile_options(ascendc_runtime PRIVATE -Wall -Wextra)
target_link_libraries(ascendc_runtime PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
if(OpenMP_CXX_FOUND)
  target_link_libraries(ascendc_runtime PRIVATE OpenMP::OpenMP_CXX)
else()
  message(WARNING "This compiler has no OpenMP, so kernels will run on one thread.")
endif()

pybind11_add_module(_runtime NO_EXTRAS csrc/python/module.cpp)
target_link_libraries(_runtime PRIVATE ascendc_runtime)
set_target_properties(_runtime PROPERTIES INSTALL_RPATH "$ORIGIN/lib")

install(TARGETS ascendc_runtime LIBRARY DESTINATION ascendc/lib)
install(TARGETS _runtime LIBRARY DESTINATION ascendc)

# An editable install reads everything else from the checkout, and builds it on first use.
if(SKBUILD_STATE STREQUAL "editable")
  return()
endif()

install(DIRECTORY cmake csrc samples DESTINATION ascendc PATTERN __pycache__ EXCLUDE)

set(ASCENDC_PYTHON_PATH "${PROJECT_SOURCE_DIR}/python")
include(cmake/AscendcOps.cmake)
ascendc_add_ops(ops DESTINATION ascendc/ops)

# A head start only: where no torch is found, or it is upgraded later, the bridge is built at import.
set(bridge_dir "${PROJECT_BINARY_DIR}/prebuilt")
add_custom_target(bridge ALL
  COMMAND ${ASCENDC_PREBUILD} bridge "$<TARGET_FILE_DIR:ascendc_runtime>" "${bridge_dir}"
  DEPENDS ascendc_runtime
  COMMENT "Building the torch bridge"
  VERBATIM)
install(DIRECTORY "${bridge_dir}" DESTINATION ascendc/lib OPTIONAL)
