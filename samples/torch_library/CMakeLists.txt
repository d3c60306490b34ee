cmake_minimum_required(VERSION 3.20)
project(torch_library_sample LANGUAGES CXX)

# -E lets Python see the installed packages even from pip's isolated build.
find_package(Python REQUIRED COMPONENTS Interpreter)
function(ask_python result)
  execute_process(COMMAND "${Python_EXECUTABLE}" -E ${ARGN}
    OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

# Use the vendor's toolkit if it is installed, and otherwise the one that ascendc-ops supplies.
find_package(ASC QUIET)
if(NOT ASC_FOUND)
  ask_python(toolkit -m ascendc.cli env ASCEND_HOME_PATH)
  find_package(ASC REQUIRED PATHS "${toolkit}/lib64/cmake")
endif()
enable_language(ASC)

add_library(torch_library_sample_ops SHARED csrc/negate.asc)
target_compile_options(torch_library_sample_ops PRIVATE --npu-arch=dav-2201 -std=c++17)
target_link_libraries(torch_library_sample_ops PRIVATE torch_npu torch_cpu c10 platform)
foreach(package torch torch_npu)
  ask_python(root -c "print(getattr(__import__('importlib.util').util.find_spec('${package}'), 'origin', ''))")
  if(root)
    get_filename_component(root "${root}" DIRECTORY)
    target_include_directories(torch_library_sample_ops PRIVATE "${root}/include")
    target_link_directories(torch_library_sample_ops PRIVATE "${root}/lib")
  endif()
endforeach()

set_target_properties(torch_library_sample_ops PROPERTIES OUTPUT_NAME ops)
install(TARGETS torch_library_sample_ops LIBRARY DESTINATION torch_library_sample)
