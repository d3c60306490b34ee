// A binding that calls ops in each of the three ways: the SDK's macro, a macro of its own, and OpCommand.
#include <dlfcn.h>
#include <torch/library.h>

#include <thread>

#include "npu_cpp_extension.h"
#include "op_plugin/utils/op_api_common.h"

using at::Tensor;
using at_npu::native::OpCommand;

// ---- As a binding does that carries its own macro. Such a binding has these names at global scope. ----

typedef struct aclTensor aclTensor;
bool is_npu(const Tensor& tensor) { return tensor.is_privateuseone(); }

void* GetOpApiFuncAddr(const string& name) {
  static void* const library = dlopen("libopapi.so", RTLD_LAZY);
  void* const found = library ? dlsym(library, name.c_str()) : nullptr;
  if (!found) ASCEND_LOGW("no %s", name.c_str());
  TORCH_CHECK(found, name, " is not in libopapi.so");
  return found;
}

template <class Result, class... Arguments>
Result call(const string& name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(GetOpApiFuncAddr(name))(arguments...);
}

aclTensor* ConvertType(const Tensor& given) {
  if (!given.defined()) return nullptr;
  const Tensor x = is_npu(given) ? given : at::full({}, given.item(), at::device(at::kPrivateUse1));  // Freed at once.
  return call<aclTensor*>("aclCreateTensor", x.sizes().data(), x.dim(), ACL_FLOAT, x.strides().data(),
                          x.storage_offset(), ACL_FORMAT_ND, nullptr, int64_t{0}, x.storage().data());
}
double ConvertType(double number) { return number; }
const char* ConvertType(const char* text) { return text; }
void Release(aclTensor* tensor) { call<int>("aclDestroyTensor", tensor); }
template <class Other>
void Release(Other) {}

// It drops the first step's status, and frees the workspace before the launch.
template <class... Converted>
void own_call(const string& name, Converted... converted) {
  uint64_t bytes = 0;
  void *executor = nullptr, *stream = c10_npu::getCurrentNPUStream().stream(false);
  call<int>(name + "GetWorkspaceSize", converted..., &bytes, &executor);
  void* const workspace = at_npu::native::OpPreparation::unsafe_empty_workspace(bytes).data_ptr();
  OpCommand command;
  command.Name(name).SetCustomHandler([&] {
    const int code = call<int>(name, workspace, bytes, executor, stream);
    (Release(converted), ...);
    TORCH_CHECK(code == 0, "call failed: ", aclGetRecentErrMsg());
    return code;
  });
  command.Run();
}

template <class... Arguments>
void own_macro(const string& name, const Arguments&... arguments) {
  own_call(name, ConvertType(arguments)...);
}

// ---- Each op. `way` is "sdk", "own" or "command". ----

void affine(const string& way, const Tensor& x, const std::optional<Tensor>& bias, double scale, const Tensor& y) {
  if (way == "sdk") EXEC_NPU_CMD_EXT(aclnnAffine, x, bias, scale, y);
  if (way == "own") own_macro("aclnnAffine", x, bias.value_or(Tensor()), scale, y);
  if (way == "command")
    OpCommand().Name("Affine").Input(x).Input(bias.value_or(Tensor())).Output(y).Attr("scale", float(scale)).Run();
}

void faulty(const string& way, const Tensor& x, const string& fault, const Tensor& y) {
  if (way == "sdk") EXEC_NPU_CMD(aclnnFaulty, x, fault, y);
  if (way == "own") own_macro("aclnnFaulty", x, fault.c_str(), y);
  if (way == "command") OpCommand().Name("Faulty").Input(x).Output(y).Attr("fault", fault).Run();
}

void mul(const string& way, const Tensor& x, const Tensor& y, const Tensor& out) {
  if (way == "sdk") EXEC_NPU_CMD(aclnnMul, x, y, out);
  if (way == "own") own_macro("aclnnMul", x, y, out);
  if (way == "thread") std::thread([&] { EXEC_NPU_CMD_SYNC(aclnnMul, x, y, out); }).join();
}

void echo(const string& way, const Tensor& x, const Tensor& seen, const Tensor& scaled) {
  const std::vector<int64_t> lengths{5, 6}, sizes{3, 4};
  const std::vector<float> weights{2};
  if (way == "sdk") {
    EXEC_NPU_CMD(aclnnEcho, nullptr, x, at::OptionalIntArrayRef(lengths), -3, 0.5, true, "xy", at::IntArrayRef(sizes),
                 at::ArrayRef<float>(weights), seen, scaled);
  } else {
    OpCommand command;
    command.Name("Echo").Input().Input(x).Input(lengths).Output(seen).Output(scaled);
    command.Attr("weights", weights).Attr("sizes", sizes).Attr("mode", string("xy")).Attr("count", -3).Run();
  }
}

void cat_and_scale(at::TensorList parts, const at::Scalar& scale, const Tensor& out) {
  EXEC_NPU_CMD(aclnnCat, parts, 0, out);
  EXEC_NPU_CMD(aclnnMuls, out, scale, out);
}

void by_name(const string& name, at::TensorList inputs, const Tensor& out, c10::List<string> flags,
             const string& mode) {
  OpCommand command;
  command.Name(name);
  for (const Tensor& input : inputs) command.Input(input);
  for (const string& flag : flags.vec()) command.Attr(flag, true);
  if (!mode.empty()) command.Attr("mode", mode);
  command.Output(out).Sync().Run();
}

string compatible(const Tensor& x) {
  DO_COMPATIBILITY(aclnnInplaceZero, "no InplaceZero");
  EXEC_NPU_NO_FORMAT_CHECK_CMD(aclnnInplaceZero, x);
  DO_COMPATIBILITY(aclnnNowhere, "no Nowhere");
  return "both";
}

void mistake(const string& which, const Tensor& x) {
  if (which == "count") EXEC_NPU_CMD(aclnnAffine, x, x);
  if (which == "float") EXEC_NPU_CMD(aclnnAffine, x, x, 2.0f, x);
  if (which == "integer") EXEC_NPU_CMD(aclnnAffine, x, x, 2, x);
  if (which == "vector") EXEC_NPU_CMD(aclnnAffine, x, std::vector<int64_t>{1}, 2.0, x);
  if (which == "cpu") EXEC_NPU_CMD(aclnnAffine, x, x.cpu(), 2.0, x);
  if (which == "unknown") EXEC_NPU_CMD(aclnnNowhere, x);
  if (which == "built-in count") EXEC_NPU_CMD(aclnnMul, x, x);
  if (which == "built-in scalar") EXEC_NPU_CMD(aclnnAdd, x, x, 1.0, x);
  if (which == "destroyed") {
    aclTensor* const described = ConvertType(x);
    for (int use = 0; use < 2; ++use) EXEC_NPU_CMD(aclnnAddInto, described, x);
  }
  if (which == "handler") {
    uint64_t bytes;
    call<int>("aclnnInplaceZeroGetWorkspaceSize", nullptr, &bytes, nullptr);  // A failure that is not the handler's.
    OpCommand::RunOpApi("mine", [] { return 7; });
  }
}

TORCH_LIBRARY(binding_tests, library) {
  library.def("affine(str way, Tensor x, Tensor? bias, float scale, Tensor(a!) y) -> ()", &affine);
  library.def("faulty(str way, Tensor x, str fault, Tensor(a!) y) -> ()", &faulty);
  library.def("mul(str way, Tensor x, Tensor y, Tensor(a!) out) -> ()", &mul);
  library.def("echo(str way, Tensor x, Tensor(a!) seen, Tensor(b!) scaled) -> ()", &echo);
  library.def("cat_and_scale(Tensor[] parts, Scalar scale, Tensor(a!) out) -> ()", &cat_and_scale);
  library.def("by_name(str name, Tensor[] inputs, Tensor(a!) out, str[] flags, str mode='') -> ()", &by_name);
  library.def("compatible(Tensor(a!) x) -> str", &compatible);
  library.def("mistake(str which, Tensor(a!) x) -> ()", &mistake);
}
