# Adds the toolkit's headers and libraries to a CMake build, after all of the project's own. Projects look for
# torch_npu's in site-packages, where the stand-in is not. `ascendc run` names this file in CMAKE_TOOLCHAIN_FILE.
get_filename_component(_ascendc_toolkit "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES "${_ascendc_toolkit}/fallback_include")
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT "-L\"${_ascendc_toolkit}/lib64\"")
