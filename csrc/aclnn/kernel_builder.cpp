// Gets an op's kernels from the `ascendc` command. That runs as a process, so a program needs no Python of its own.
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "op.h"

namespace ascendc::aclnn {
namespace {

using Words = std::vector<std::string>;

std::atomic<const Words*> ascendc_command{new Words{"ascendc"}};

// Returns all that the command printed to its standard output.
std::string output_of(Words command) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail(ASCENDC_BUILD_ERROR, "Cannot build a kernel: ", std::strerror(errno), ".");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string output;
  char chunk[1 << 14];
  for (ssize_t bytes; (bytes = TEMP_FAILURE_RETRY(::read(ends[0], chunk, sizeof(chunk)))) > 0;)
    output.append(chunk, bytes);
  close(ends[0]);
  if (error != 0) {
    fail(ASCENDC_BUILD_ERROR, "Cannot start ", command[0],
         ", which builds kernels on first use: ", std::strerror(error), ". Run this program under `ascendc run`.");
  }
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return output;
}

// The builds of one kernel. ascendc/cli/programs/build_kernel.py describes the command's answer.
struct KernelBuilds {
  Words ask(AscendcVariant variant) const {
    Words command = *ascendc_command, answer;
    command.insert(command.end(), {"--program", "programs.build_kernel", op.vendor_folder, op.host_library, op.name,
                                   op.kernel_options, text(combination), text(key), text(variant)});
    std::istringstream output(output_of(std::move(command)));
    for (std::string field; std::getline(output, field, '\0');) answer.push_back(std::move(field));
    if (answer.size() < 2) {
      const char* const cause = runtime::is_interrupted() ? "was interrupted." : "ended early. Check what it printed.";
      throw Failure(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, "The build of the kernel of ", op.name, " ", cause);
    }
    if (answer[0] == "error") throw Failure(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, answer[1]);
    return answer;
  }

  const AscendcCode* load(const Words& answer) const {
    void* const library = dlopen(answer.at(1).c_str(), RTLD_NOW | RTLD_LOCAL);
    void* const exports = library != nullptr ? dlsym(library, "ascendc_exports") : nullptr;
    if (exports == nullptr) throw Failure(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, "Built code did not load: ", dlerror());
    const char* const table = reinterpret_cast<const char* (*)()>(exports)();
    return reinterpret_cast<const AscendcCode*>(table + std::stoul(answer.at(2)));
  }

  static const AscendcCode* code(void* context, AscendcVariant variant) {
    const KernelBuilds& builds = *static_cast<KernelBuilds*>(context);
    if (variant == ascendc_host_variant()) return builds.load(builds.first);
    const Words answer = builds.ask(variant);
    if (answer[0] != "built") throw Failure(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, answer[1]);
    return builds.load(answer);
  }

  const Op& op;
  const size_t combination;
  const uint64_t key;
  const Words first = ask(ascendc_host_variant());
};

}  // namespace
}  // namespace ascendc::aclnn

AscendcKernel* AscendcOp::kernel_for(size_t combination, uint64_t key, std::string& explanation) {
  using namespace ascendc::aclnn;
  {
    const std::lock_guard lock(mutex);
    if (const auto known = kernels.find({combination, key}); known != kernels.end()) return known->second;
  }
  // Two threads may both get here. The build cache then makes one of them wait for the other's result.
  std::unique_ptr<KernelBuilds> builds(new KernelBuilds{*this, combination, key});
  const Words& answer = builds->first;
  if (answer[0] == "no branch") return explanation = answer[1], nullptr;
  const char *const entry = answer.at(3).c_str(), *const device_code = answer.at(4).c_str();
  AscendcKernel* kernel;
  check(ascendc_kernel_create(entry, &KernelBuilds::code, builds.release(), &kernel));
  ascendc_kernel_set_device_code(kernel, device_code, entry);
  const std::lock_guard lock(mutex);
  return kernels.try_emplace({combination, key}, kernel).first->second;
}

void ascendc_aclnn_set_command(const char* const* words, size_t count) {
  ascendc::aclnn::ascendc_command = new ascendc::aclnn::Words(words, words + count);
}
