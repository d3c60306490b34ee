// Finds an op by its name, in the loaded projects, the vendor folders and the built-in ops.
#include <dlfcn.h>

#include <filesystem>
#include <fstream>

#include "op.h"
#include "project_symbols.h"
#include "settings.h"

// One load of a libcust_opapi.so.
struct AscendcProject {
  void* library;
  std::map<std::string, AscendcOp*> ops{};  // Null for a name that it does not have.
};

namespace ascendc::aclnn {
namespace {

namespace fs = std::filesystem;

// Nothing here is ever freed, since graphs and bindings keep what they have found.
struct Lookup {
  runtime::ForkSafeMutex mutex;
  std::vector<AscendcProject*> projects;  // The newest is first.
  std::map<const AscendcOpApi*, Op*> vendor_ops;
  std::map<std::string, Op*> builtins;
  std::map<std::string, const AscendcOpApi*> in_environment;
};

Lookup& lookup = *new Lookup();
std::atomic<const AscendcBuiltinOps*> installed_builtins{nullptr};

const AscendcOpApi* api_in(void* library, const std::string& name) {
  return static_cast<const AscendcOpApi*>(dlsym(library, ("ascendc_op_" + name).c_str()));
}

const AscendcOpDef& load_definition(const std::string& library, const std::string& name) {
  void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const describe = handle != nullptr ? dlsym(handle, "ascendc_host_code") : nullptr;
  if (describe == nullptr)
    fail(ASCENDC_BUILD_ERROR, "The host code of ", name, " did not load: ", dlerror(),
         ". Build or load its project again.");
  const AscendcHostCode& code = *reinterpret_cast<const AscendcHostCode* (*)()>(describe)();
  for (size_t index = 0; code.abi_version == ASCENDC_OP_HOST_ABI_VERSION && index < code.op_count; ++index) {
    const AscendcOpDef& op = code.ops[index];
    if (op.name != name) continue;
    if (op.refusal != nullptr) throw Failure(ACLNN_ERR_PARAM_INVALID, name, " cannot run: ", op.refusal);
    return op;
  }
  fail(ASCENDC_BUILD_ERROR, library, " has no op ", name, " for this version of the SDK. Build its project again.");
}

Op* new_op(const AscendcOpApi& api) {
  if (api.build_error != nullptr)
    throw Failure(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, api.name, " did not build. ", api.build_error);
  Dl_info file;
  dladdr(&api, &file);
  const fs::path folder = fs::weakly_canonical(file.dli_fname).parent_path().parent_path().parent_path();
  const std::string library = folder / api.host_library;
  return new Op{api.name, &load_definition(library, api.name), folder, library, api.kernel};
}

Op* find_in(AscendcProject& project, const std::string& name) {
  if (const auto known = project.ops.find(name); known != project.ops.end()) return known->second;
  const AscendcOpApi* const api = api_in(project.library, name);
  Op* const op = api != nullptr ? new_op(*api) : nullptr;
  return project.ops[name] = op;
}

Op* find_in_projects(const std::string& name) {
  for (AscendcProject* project : lookup.projects) {
    if (Op* const op = find_in(*project, name)) return op;
  }
  return nullptr;
}

Op& vendor_op(const AscendcOpApi& api) {
  Op*& op = lookup.vendor_ops[&api];
  return *(op != nullptr ? op : op = new_op(api));
}

std::vector<std::string> split(const std::string& list, char separator) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream, item, separator);) {
    if (!item.empty()) items.push_back(item);
  }
  return items;
}

// In the order in which torch_npu searches them.
std::vector<std::string> vendor_folders() {
  std::vector<std::string> folders = split(runtime::environment("ASCEND_CUSTOM_OPP_PATH"), ':');
  const std::string installed = runtime::environment("ASCEND_OPP_PATH"), prefix = "load_priority=";
  std::ifstream config(installed + "/vendors/config.ini");
  for (std::string line; std::getline(config, line);) {
    if (line.rfind(prefix, 0) != 0) continue;
    for (const std::string& name : split(line.substr(prefix.size()), ','))
      folders.push_back(installed + "/vendors/" + name);
  }
  return folders;
}

const AscendcOpApi* find_in_environment(const std::string& name) {
  for (const std::string& folder : vendor_folders()) {
    std::error_code missing;
    const fs::path path = fs::canonical(folder + "/op_api/lib/libcust_opapi.so", missing);
    void* const library = missing ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (const AscendcOpApi* const api = library != nullptr ? api_in(library, name) : nullptr) return api;
  }
  return nullptr;
}

// Call this without the lock, which a thread that holds Python's may be waiting for.
Op& builtin_op(const std::string& name) {
  {
    const std::lock_guard lock(lookup.mutex);
    if (const auto known = lookup.builtins.find(name); known != lookup.builtins.end()) return *known->second;
  }
  const AscendcBuiltinOps* const builtins = installed_builtins;
  if (builtins == nullptr || !builtins->has(name.c_str())) refuse_unknown_op("aclnn" + name);
  const std::lock_guard lock(lookup.mutex);
  Op*& op = lookup.builtins[name];
  return *(op != nullptr ? op : op = new Op{name});
}

}  // namespace

const AscendcBuiltinOps* builtin_ops() { return installed_builtins; }

void refuse_unknown_op(const std::string& name) {
  throw Failure(
      ACLNN_ERR_PARAM_INVALID, name,
      " is not in any loaded project or vendor folder, and is not one of the built-in ops that this SDK supports",
      builtin_ops() == nullptr ? " without torch" : "",
      ". If it is your op, call ascendc.load_project first, or name its vendor folder in ASCEND_CUSTOM_OPP_PATH.");
}

Op* find_custom_op(const std::string& name) {
  const std::lock_guard lock(lookup.mutex);
  if (Op* const op = find_in_projects(name)) return op;
  // As with a binding's own search, the environment is not read again for an op that has been found.
  const AscendcOpApi*& api = lookup.in_environment[name];
  if (api == nullptr && lookup.builtins.count(name) == 0) api = find_in_environment(name);
  return api != nullptr ? &vendor_op(*api) : nullptr;
}

Op& find_op(AscendcProject* project, const std::string& name) {
  if (project == nullptr) {
    Op* const op = find_custom_op(name);
    return op != nullptr ? *op : builtin_op(name);
  }
  const std::lock_guard lock(lookup.mutex);
  if (Op* const op = find_in(*project, name)) return *op;
  throw Failure(ACLNN_ERR_PARAM_INVALID, "This project has no op ", name, ".");
}

Op& op_behind(const AscendcOpApi& api) {
  {
    const std::lock_guard lock(lookup.mutex);
    if (Op* const op = find_in_projects(api.name)) return *op;
    if (api.host_library != nullptr || api.build_error != nullptr) return vendor_op(api);
  }
  return builtin_op(api.name);
}

}  // namespace ascendc::aclnn

AscendcStatus ascendc_aclnn_load(const char* library, AscendcProject** project) {
  using namespace ascendc::aclnn;
  return ascendc::runtime::guarded([&] {
    // It is global for the sake of bindings that call the functions directly.
    void* const handle = dlopen(library, RTLD_NOW | RTLD_GLOBAL);
    if (handle == nullptr) fail(ASCENDC_BUILD_ERROR, "Built code did not load: ", dlerror());
    const std::lock_guard lock(lookup.mutex);
    lookup.projects.insert(lookup.projects.begin(), *project = new AscendcProject{handle});
  });
}

void* ascendc_aclnn_project_symbol(const char* name) {
  using namespace ascendc::aclnn;
  // A project's handle also leads to the runtime's symbols, which must not hide those of an older project.
  void* const runtime = dlopen("libascendc_runtime.so", RTLD_LAZY | RTLD_NOLOAD);
  void* const own = dlsym(runtime, name);
  dlclose(runtime);
  const std::lock_guard lock(lookup.mutex);
  for (const AscendcProject* project : lookup.projects) {
    if (void* const found = dlsym(project->library, name); found != nullptr && found != own) return found;
  }
  return nullptr;
}

void ascendc_aclnn_set_builtin_ops(const AscendcBuiltinOps* ops) { ascendc::aclnn::installed_builtins = ops; }
