/* The C interface behind the aclnn API. Generated `aclnn<Op>` functions, torch_npu's headers and Python all call it.
 *
 * A function that fails leaves its explanation in aclGetRecentErrMsg(). */
#pragma once

#include <aclnn/acl_meta.h>
#include <ascendc/op_host_abi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Both last as long as the process. */
typedef struct AscendcOp AscendcOp;
typedef struct AscendcProject AscendcProject;

/* Loads a libcust_opapi.so, and puts its ops before all others. Loading one again picks up edits to its kernels. */
ASCENDC_API AscendcStatus ascendc_aclnn_load(const char* library, AscendcProject** project);

/* Finds an op by its type, such as "AddCustom". With no project, it looks in the loaded projects, newest first, then in
 * the vendor folders that the environment names, and then among the built-in ops. */
ASCENDC_API AscendcStatus ascendc_aclnn_find(AscendcProject* project, const char* name, AscendcOp** op);
/* NULL for a built-in op. */
ASCENDC_API const AscendcOpDef* ascendc_aclnn_definition(const AscendcOp* op);

/* Runs an op, or records it if the stream is capturing. `arguments` are in the order of the op's C function: inputs,
 * attributes, and the outputs that are not named as an input. */
ASCENDC_API AscendcStatus ascendc_aclnn_call(AscendcOp* op, const AscendcValue* arguments, size_t count,
                                             AscendcStream* stream);

/* Runs a custom op's shape and dtype inference. `arguments` are its inputs and attributes, and no tensor's memory is
 * read. `outputs` has room for each declared output. */
ASCENDC_API AscendcStatus ascendc_aclnn_infer(AscendcOp* op, const AscendcValue* arguments, size_t count,
                                              AscendcInferredTensor* outputs);

/* Sets the start of the command line that runs the `ascendc` command, which builds kernels on first use. */
ASCENDC_API void ascendc_aclnn_set_command(const char* const* words, size_t count);

/* ---- For the functions of the aclnn API ---- */

/* A vendor folder's op_api/lib/libcust_opapi.so exports one of these for each op, as `ascendc_op_<Op>`. */
typedef struct AscendcOpApi {
  uint32_t size;
  const char* name;
  const char* host_library; /* Its path, from the vendor folder. NULL for a built-in op, or one that did not build. */
  const char* kernel;       /* Tells the kernel builder where the source is, and its options. */
  const char* build_error;  /* Or NULL. */
} AscendcOpApi;

/* The contents of an aclTensor, aclScalar, array or list, which last as long as it does. NULL is an absent value. */
ASCENDC_API AscendcValue ascendc_aclnn_descriptor(const void* descriptor);

static inline AscendcValue ascendc_aclnn_plain(AscendcValueKind kind, int64_t integer, double real, const char* text) {
  const AscendcValue value = {kind == ASCENDC_VALUE_STRING && !text ? ASCENDC_VALUE_ABSENT : kind,
                              ACL_DT_UNDEFINED,
                              0,
                              text,
                              NULL,
                              NULL,
                              integer,
                              real};
  return value;
}

/* The body of an `aclnn<Op>GetWorkspaceSize`. It matches dtypes and runs the tiling function, and launches nothing. A
 * loaded project's op takes the place of any other of its name, since bindings keep the function that they found. */
ASCENDC_API aclnnStatus ascendc_aclnn_prepare(const AscendcOpApi* api, const AscendcValue* arguments, size_t count,
                                              uint64_t* workspace_bytes, aclOpExecutor** executor);
/* The body of every `aclnn<Op>`. It frees the executor. */
ASCENDC_API aclnnStatus ascendc_aclnn_launch(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                                             aclrtStream stream);
/* How this thread's last call of those two ended. It tells which kind of exception to throw. */
ASCENDC_API AscendcStatus ascendc_aclnn_last_status(void);

/* ---- Built-in ops ---- */

/* A framework supplies these. The struct must last as long as the process. An op that an OpCommand names is called
 * "OpCommand <Op>", and gets four lists: its inputs, its attributes' names, their values, and its outputs. */
typedef struct AscendcBuiltinOps {
  uint32_t size;
  int (*has)(const char* name);
  /* Runs the op on the stream, or records it if the stream is capturing. */
  AscendcStatus (*run)(const char* name, const AscendcValue* arguments, size_t count, AscendcStream* stream);
} AscendcBuiltinOps;

ASCENDC_API void ascendc_aclnn_set_builtin_ops(const AscendcBuiltinOps* ops);

#ifdef __cplusplus
}
#endif
