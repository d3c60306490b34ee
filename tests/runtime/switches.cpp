// Prints how the runtime reads each of its arguments, as the value of an on/off variable.
#include <cstdio>

#include "settings.h"

int main(int count, char** values) {
  for (int index = 1; index < count; ++index) {
    setenv("SWITCH", values[index], /*overwrite=*/1);
    std::printf("%d", ascendc::runtime::read_switch("SWITCH"));
  }
}
