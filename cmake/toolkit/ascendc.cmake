# ascendc_library and its companions: a library of kernels, with an aclrtlaunch_<entry>.h for each entry.

# Under a project that asks for CMake 3.19 or older, Ninja would reject the depfiles and rebuild every kernel each time.
if(POLICY CMP0116)
  cmake_policy(SET CMP0116 NEW)
endif()

get_filename_component(_ascendc_file "${CMAKE_CURRENT_LIST_FILE}" REALPATH)
get_filename_component(_ascendc_folder "${_ascendc_file}" DIRECTORY)
include("${_ascendc_folder}/AscendcChip.cmake")

function(ascendc_library name kind)
  get_filename_component(this_file "${CMAKE_CURRENT_FUNCTION_LIST_FILE}" REALPATH)
  get_filename_component(toolkit "${this_file}/../../.." ABSOLUTE)
  set(headers "${CMAKE_BINARY_DIR}/include/${name}")
  set(object_dir "${CMAKE_CURRENT_BINARY_DIR}/${name}_objects")
  file(MAKE_DIRECTORY "${headers}" "${object_dir}")
  set(includes "$<TARGET_PROPERTY:${name},INCLUDE_DIRECTORIES>")
  set(definitions "$<TARGET_PROPERTY:${name},COMPILE_DEFINITIONS>")
  set(objects "")
  foreach(source IN LISTS ARGN)
    get_filename_component(source "${source}" ABSOLUTE)
    list(LENGTH objects position)
    set(object "${object_dir}/${position}.o")
    # The header is a byproduct, so that Ninja rebuilds the callers of a changed signature in the same run.
    set(declarations "${headers}/${name}_stubs_${position}.h")
    # Projects force Debug as boilerplate, and a kernel that is not optimised is ten times slower. ASCENDC_DEBUG wins.
    add_custom_command(OUTPUT "${object}"
      BYPRODUCTS "${declarations}"
      COMMAND "${toolkit}/bin/bisheng" -c -x asc "${source}" -o "${object}" "--launch-stubs=${declarations}"
              -MD -MF "${object}.d" "$<$<CONFIG:Debug>:-O3;-g1>" "-I$<JOIN:${includes},;-I>"
              "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>" "$<TARGET_PROPERTY:${name},COMPILE_OPTIONS>"
      DEPENDS "${source}"
      DEPFILE "${object}.d"
      COMMENT "Building AscendC source ${source}"
      COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND objects "${object}")
  endforeach()

  add_library(${name} ${kind} ${objects})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  if(NOT DEFINED CMAKE_LIBRARY_OUTPUT_DIRECTORY)
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")
  endif()
  target_include_directories(${name} PUBLIC "${headers}" "${toolkit}/include")
  target_link_directories(${name} PUBLIC "${toolkit}/lib64")
  # After target_link_libraries with a keyword, the project's own calls would all have to use one too.
  set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES ascendc_runtime)
  set_property(TARGET ${name} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ascendc_runtime)
  install(TARGETS ${name} LIBRARY DESTINATION lib ARCHIVE DESTINATION lib)
  install(DIRECTORY "${headers}" DESTINATION include)
endfunction()

function(ascendc_include_directories name)
  target_include_directories(${name} ${ARGN})
endfunction()

function(ascendc_compile_definitions name)
  target_compile_definitions(${name} ${ARGN})
endfunction()

function(ascendc_compile_options name)
  target_compile_options(${name} ${ARGN})
endfunction()
