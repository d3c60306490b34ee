# A build is the same for every chip, and ASCENDC_SOC picks the chip when a program runs. This tells a project that names
# a chip, since its code or its tests may count on that chip's cores.
include_guard(GLOBAL)

if(SOC_VERSION AND NOT SOC_VERSION STREQUAL "$ENV{ASCENDC_SOC}")
  string(TOLOWER "${SOC_VERSION}" _ascendc_chip)
  if(_ascendc_chip MATCHES "^ascend910(b|_93)")
    message(STATUS "ascendc-ops: SOC_VERSION=${SOC_VERSION} does not choose the chip. "
                   "If the program counts on that chip's cores, name the chip in ASCENDC_SOC when you run it.")
  else()
    message(STATUS "ascendc-ops: SOC_VERSION=${SOC_VERSION} is not modelled. The kernels are built for an Atlas A2 or A3.")
  endif()
endif()
