# ascendc_add_ops(<dir> [DESTINATION <install dir>])
#
# Installs the op folders under <dir>. Each <dir>/<op>/kernel.asc is prebuilt for every instruction set: the
# entries that are not templates, and the instantiations listed as `#pragma ascendc instantiate entry<arguments>`.
# Needs Python_EXECUTABLE, and no torch.

if(NOT DEFINED ASCENDC_PYTHON_PATH)
  get_filename_component(ASCENDC_PYTHON_PATH "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
endif()
# pip supplies the build's requirements, filelock among them, through PYTHONPATH.
string(JOIN ":" ASCENDC_PREBUILD_PATH "${ASCENDC_PYTHON_PATH}" $ENV{PYTHONPATH})
set(ASCENDC_PREBUILD
    "${CMAKE_COMMAND}" -E env "CXX=${CMAKE_CXX_COMPILER}" "PYTHONPATH=${ASCENDC_PREBUILD_PATH}"
    "${Python_EXECUTABLE}" -B -m ascendc.compiler.toolkit.prebuild)

function(ascendc_add_ops dir)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" DESTINATION "")
  get_filename_component(root "${dir}" ABSOLUTE)
  if(NOT DEFINED arg_DESTINATION)
    get_filename_component(arg_DESTINATION "${root}" NAME)
  endif()
  string(MAKE_C_IDENTIFIER "${arg_DESTINATION}" prefix)

  file(GLOB kernels CONFIGURE_DEPENDS RELATIVE "${root}" "${root}/*/kernel.asc")
  if(NOT kernels)
    message(FATAL_ERROR "ascendc_add_ops: ${root} has no <op>/kernel.asc.")
  endif()
  install(DIRECTORY "${root}/" DESTINATION "${arg_DESTINATION}" PATTERN __pycache__ EXCLUDE)
  foreach(kernel IN LISTS kernels)
    get_filename_component(op "${kernel}" DIRECTORY)
    set(prebuilt "${CMAKE_CURRENT_BINARY_DIR}/${prefix}/${op}/prebuilt")
    # The target always runs, because the tool knows each kernel's headers and does nothing if none has changed.
    add_custom_target("${prefix}_${op}" ALL
      COMMAND ${ASCENDC_PREBUILD} kernel "${root}/${kernel}" "${prebuilt}"
      COMMENT "Building ${kernel}"
      VERBATIM)
    install(DIRECTORY "${prebuilt}" DESTINATION "${arg_DESTINATION}/${op}")
  endforeach()
endfunction()
