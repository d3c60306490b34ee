// The runtime's ties to the program that loads it: the version check, the last error and the interpreter.
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "error.h"
#include "settings.h"

using namespace ascendc::runtime;

namespace {

thread_local std::string last_error;
std::atomic<bool> defers_errors{true};
std::atomic<AscendcStatus> deferred_error{ASCENDC_OK};
std::atomic<const AscendcInterpreter*> current_interpreter{nullptr};

}  // namespace

AscendcStatus ascendc_initialize(uint32_t abi_version) {
  return guarded([&] {
    if (abi_version != ASCENDC_ABI_VERSION) {
      fail(ASCENDC_ERROR, "This code was built for version ", abi_version,
           " of the AscendC runtime's ABI, but version ", ASCENDC_ABI_VERSION, " is installed. Rebuild it.");
    }
    if (!settings().problem.empty()) fail(ASCENDC_ERROR, settings().problem);
  });
}

const char* ascendc_last_error() { return last_error.c_str(); }

AscendcStatus ascendc_set_error(AscendcStatus status, const char* message) {
  last_error = message;
  return status;
}

int ascendc_defer_error(AscendcStatus status) {
  if (!defers_errors) return 0;
  std::fprintf(stderr, "ascendc: %s\n", last_error.c_str());
  deferred_error = status;
  return 1;
}

AscendcStatus ascendc_take_deferred_error() { return deferred_error.exchange(ASCENDC_OK); }
void ascendc_stop_deferring_errors() { defers_errors = false; }

void ascendc_set_interpreter(const AscendcInterpreter* interpreter) { current_interpreter = interpreter; }
const AscendcInterpreter* ascendc_interpreter() { return current_interpreter; }

// Code built for version 1 of the ABI imports these two symbols. They exist only so that such code loads and gets as
// far as its first launch, whose call of ascendc_initialize fails and tells the user to rebuild.

// That code calls this just before it throws the last error. A plain program would abort on the exception.
extern "C" ASCENDC_API const void* ascendc_host() {
  ascendc_initialize(1);
  if (current_interpreter != nullptr) return nullptr;
  std::fprintf(stderr, "ascendc: %s\n", last_error.c_str());
  std::exit(EXIT_FAILURE);
}

// Tiling code divides by these figures before it launches, so they have to be sound, and in version 1's layout.
extern "C" ASCENDC_API const void* ascendc_chip() {
  static constexpr struct {
    const char* name = "Ascend910B1";
    uint32_t soc_version = 220, cube_cores = 24, vector_cores = 48, ub_bytes = 192 << 10;
    uint64_t system_workspace_bytes = 16 << 20;
    uint32_t l1_bytes = 512 << 10, l0_input_bytes = 64 << 10, l0_output_bytes = 128 << 10, l2_bytes = 192 << 20;
  } kChip;
  return &kChip;
}
