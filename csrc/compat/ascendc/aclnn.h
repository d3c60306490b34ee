/* The C interface behind the aclnn API. Generated `aclnn<Op>` functions, torch_npu's headers and Python all call it.
 *
 * An op is named by its type, as in "AddCustom". It is looked for in the projects that this process has loaded, newest
 * first, then in the vendor folders that the environment names, and then among the built-in ops. */
#pragma once

#include <aclnn/acl_meta.h>
#include <ascendc/op_host_abi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The first step of a call. It matches dtypes and runs the tiling function, and launches nothing. `arguments` are in
 * the order of the op's C function: inputs, attributes, and the outputs that are not named as an input. They are copied.
 * A failure's explanation is in aclGetRecentErrMsg(), as for the next function. */
ASCENDC_API aclnnStatus ascendc_aclnn_prepare(const char* op, const AscendcValue* arguments, size_t count,
                                              uint64_t* workspace_bytes, aclOpExecutor** executor);
/* The second step, which is the body of every `aclnn<Op>`. It frees the executor. */
ASCENDC_API aclnnStatus ascendc_aclnn_launch(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                                             aclrtStream stream);
/* Both steps, for a caller that has no workspace to offer. */
ASCENDC_API aclnnStatus ascendc_aclnn_call(const char* op, const AscendcValue* arguments, size_t count,
                                           aclrtStream stream);
/* Why this thread's last call failed, in the runtime's terms. It picks the kind of exception to throw. */
ASCENDC_API AscendcStatus ascendc_aclnn_last_status(void);

/* Gives the definition of a custom op, or NULL if no project has one of that name. Fails if the op did not build. */
ASCENDC_API aclnnStatus ascendc_aclnn_find(const char* op, const AscendcOpDef** definition);

/* The contents of an aclTensor, aclScalar or array, which last as long as it does. NULL gives an absent value. */
ASCENDC_API AscendcValue ascendc_aclnn_value(const void* descriptor);

/* Runs the op's shape and dtype inference. `arguments` are its inputs and attributes, whose memory is not read.
 * `outputs` gets a tensor with no memory for each declared output. Their sizes last until the thread's next call. */
ASCENDC_API aclnnStatus ascendc_aclnn_infer(const char* op, const AscendcValue* arguments, size_t count,
                                            AscendcValue* outputs, size_t output_count);

/* ---- Vendor folders ---- */

/* A vendor folder's op_api/lib/libcust_opapi.so exports one of these for each op, as `ascendc_op_<Op>`. */
typedef struct AscendcOpApi {
  uint32_t size;
  const char* name;
  const char* host_library; /* Its path, from the vendor folder. NULL if the op did not build. */
  const char* build_error;
  const char* kernel; /* Tells the kernel builder where the source is, and its options. */
} AscendcOpApi;

/* The body of a generated `aclnn<Op>GetWorkspaceSize`. A loaded project's op of the same name takes precedence. */
ASCENDC_API aclnnStatus ascendc_aclnn_prepare_from(const AscendcOpApi* api, const AscendcValue* arguments, size_t count,
                                                   uint64_t* workspace_bytes, aclOpExecutor** executor);

/* Loads a libcust_opapi.so for the rest of the process, and puts its ops before all others. */
ASCENDC_API AscendcStatus ascendc_aclnn_load(const char* library);

/* Sets the start of the command line that runs the `ascendc` command, which builds kernels on first use. */
ASCENDC_API void ascendc_aclnn_set_command(const char* const* words, size_t count);

/* ---- Built-in ops ---- */

/* A framework supplies these. It must last as long as the process. */
typedef struct AscendcBuiltinOps {
  uint32_t size;
  int (*has)(const char* op);
  /* Runs the op on the stream, or records it if the stream is capturing. The op "InplaceCopy" (target, source) makes
   * the copies that AutoContiguous asks for. */
  AscendcStatus (*run)(const char* op, const AscendcValue* arguments, size_t count, AscendcStream* stream);
} AscendcBuiltinOps;

ASCENDC_API void ascendc_aclnn_set_builtin_ops(const AscendcBuiltinOps* ops);

#ifdef __cplusplus
}
#endif
