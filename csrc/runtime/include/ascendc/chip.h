/* The chips that the SDK can stand in for. To add one, add a row to the table. ASCENDC_SOC picks a row by name. */
#pragma once

#include "kernel_abi.h"

/* The cores of one kind. */
typedef struct AscendcCoreProfile {
  uint32_t count;
  uint32_t bytes[ASCENDC_LOCAL_SPACES]; /* Of each core, by AscendcSpace. 0 for a memory that it lacks. */
} AscendcCoreProfile;

typedef struct AscendcChip {
  uint32_t size;
  const char* name;
  uint32_t soc_version;
  AscendcCoreProfile cores[ASCENDC_CORE_KINDS]; /* By AscendcCoreKind. */
  uint32_t l2_bytes;
  uint64_t system_workspace_bytes;
  const char* family; /* As AddConfig and builds name it. */
} AscendcChip;

/* clang-format off */
#define ASCENDC_A2_VECTOR_CORES(count) {count, {192 << 10, 0, 0, 0, 0, 0}}
#define ASCENDC_A2_CUBE_CORES(count) {count, {0, 512 << 10, 64 << 10, 64 << 10, 128 << 10, 1 << 10}}
#define ASCENDC_CHIP(family, name, soc_version, vector_cores, cube_cores, l2_mib) {sizeof(AscendcChip), name, \
    soc_version, {ASCENDC_A2_VECTOR_CORES(vector_cores), ASCENDC_A2_CUBE_CORES(cube_cores)}, l2_mib << 20, 16 << 20, \
    family}
#define ASCENDC_A2(...) ASCENDC_CHIP("ascend910b", __VA_ARGS__)
#define ASCENDC_A3(...) ASCENDC_CHIP("ascend910_93", __VA_ARGS__) /* It has the A2's cores. */

/* The first row is the default. */
static const AscendcChip ascendc_chips[] = {
    ASCENDC_A2("Ascend910B1",  220, 48, 24, 192),
    ASCENDC_A2("Ascend910B2",  221, 48, 24, 192),
    ASCENDC_A2("Ascend910B2C", 222, 48, 24, 192),
    ASCENDC_A2("Ascend910B3",  223, 40, 20, 192),
    ASCENDC_A2("Ascend910B4",  224, 40, 20, 96),
    ASCENDC_A3("Ascend910_9362", 255, 40, 20, 168),
    ASCENDC_A3("Ascend910_9363", 256, 40, 20, 192),
    ASCENDC_A3("Ascend910_9372", 254, 40, 20, 192),
    ASCENDC_A3("Ascend910_9381", 252, 48, 24, 192),
    ASCENDC_A3("Ascend910_9382", 253, 48, 24, 192),
    ASCENDC_A3("Ascend910_9391", 250, 48, 24, 192),
    ASCENDC_A3("Ascend910_9392", 251, 48, 24, 192),
};
/* clang-format on */
