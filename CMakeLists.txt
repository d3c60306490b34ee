cmake_minimum_required(VERSION 3.20)
project(ascendc LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

option(ASCENDC_RUNTIME_ONLY "Build only libascendc_runtime, which needs neither Python nor torch" OFF)

find_package(Threads REQUIRED)
find_package(OpenMP)

add_library(ascendc_runtime SHARED)
target_include_directories(ascendc_runtime INTERFACE csrc/runtime/include)
target_link_libraries(ascendc_runtime PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS ascendc_runtime LIBRARY DESTINATION ascendc/lib)

# Compiles one folder of csrc into the library. It sees only its own headers, the ABI's, and those of the folders listed
# after it, so the compiler rejects an include that points upwards.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/${name}/*.cpp)
  add_library(${name}_objects OBJECT ${sources})
  # Each layer is one translation unit, since the standard library's templates take most of each file's build time.
  set_target_properties(${name}_objects PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${name}_objects PRIVATE csrc/${name} csrc/runtime/include ${ARGN})
  target_compile_options(${name}_objects PRIVATE -Wall -Wextra)
  target_link_libraries(ascendc_runtime PRIVATE ${name}_objects)
endfunction()

add_layer(runtime)
add_layer(checker csrc/runtime)
add_layer(aclnn csrc/runtime csrc/compat)

if(OpenMP_CXX_FOUND)
  target_link_libraries(runtime_objects PRIVATE OpenMP::OpenMP_CXX)
else()
  message(WARNING "This compiler has no OpenMP, so kernels will run on one thread.")
endif()

if(ASCENDC_RUNTIME_ONLY)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_runtime NO_EXTRAS csrc/python/module.cpp)
target_include_directories(_runtime PRIVATE csrc/compat)
target_link_libraries(_runtime PRIVATE ascendc_runtime)
set_target_properties(_runtime PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS _runtime LIBRARY DESTINATION ascendc)

# An editable install reads everything else from the checkout, and builds it on first use.
if(SKBUILD_STATE STREQUAL "editable")
  return()
endif()

install(DIRECTORY cmake csrc samples DESTINATION ascendc PATTERN __pycache__ EXCLUDE)

set(ASCENDC_PYTHON_PATH "${PROJECT_SOURCE_DIR}/python")
include(cmake/AscendcOps.cmake)
ascendc_add_ops(ops DESTINATION ascendc/ops)

# This only saves time later. If no torch is found now, or torch is upgraded, the bridge is built at import.
set(bridge_dir "${PROJECT_BINARY_DIR}/prebuilt")
add_custom_target(bridge ALL
  COMMAND ${ASCENDC_PREBUILD} bridge "$<TARGET_FILE_DIR:ascendc_runtime>" "${bridge_dir}"
  DEPENDS ascendc_runtime
  COMMENT "Building the torch bridge"
  VERBATIM)
install(DIRECTORY "${bridge_dir}" DESTINATION ascendc/lib OPTIONAL)
