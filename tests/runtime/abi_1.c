/* Makes the calls that a program built for version 1 of the ABI makes, through that version's declarations. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  const char* name;
  uint32_t soc_version, cube_cores, vector_cores, ub_bytes;
} Chip;

const Chip* ascendc_chip(void);
int ascendc_initialize(uint32_t abi_version);
const void* ascendc_host(void);

int main(void) {
  const Chip* const chip = ascendc_chip();
  printf("%s: %u bytes for each core\n", chip->name, chip->ub_bytes / chip->vector_cores);
  if (ascendc_initialize(1) != 0 && ascendc_host() == NULL) abort(); /* C++ code throws here, and nothing catches it. */
  return 0;
}
