/* Assertions for the native test programs, in C and C++. */
#pragma once

#include <ascendc/runtime.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(condition) \
  if (!(condition)) printf("line %d: %s (%s)\n", __LINE__, #condition, ascendc_last_error()), exit(1)
#define OK(call) EXPECT((call) == ASCENDC_OK)

/* What the compiler turns kernel<<<blocks, nullptr, stream>>> into. It needs <ascendc/launch.h>. */
#define LAUNCH(kernel, blocks, stream) \
  ascendc::Launch(#kernel, [](auto... values) { kernel(values...); }, nullptr, blocks, nullptr, stream)
