/* The C interface behind torch_npu's OpCommand. It is apart from aclnn.h, whose names bindings declare themselves. */
#pragma once

#include <ascendc/value.h>

typedef struct AscendcOpCommand {
  uint32_t size;
  const char* name; /* The op's type, such as "AddCustom". */
  uint64_t input_count, attribute_count, output_count;
  const AscendcValue *inputs, *attributes, *outputs;
  const AscendcValue* attribute_names; /* Strings, one for each attribute. */
} AscendcOpCommand;

#ifdef __cplusplus
extern "C" {
#endif

/* Runs an op, or records it if the stream is capturing. Tensors are in order, and attributes are by name. */
ASCENDC_API AscendcStatus ascendc_run_op_command(const AscendcOpCommand* command, AscendcStream* stream);

/* As ascendc_aclnn_last_status, but returns ASCENDC_OK if no call has ended since this function's last use. */
ASCENDC_API AscendcStatus ascendc_aclnn_take_status(void);

#ifdef __cplusplus
}
#endif
