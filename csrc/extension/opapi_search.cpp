// Linked into what `ascendc.load` builds against torch, in place of dlopen and dlsym. There "libopapi.so" means the
// loaded projects and then the runtime. The loader's own search would keep to one library, whichever came first.
#include <dlfcn.h>
#include <string.h>

#include "../aclnn/project_symbols.h"

extern "C" {

void* __real_dlopen(const char* file, int flags);
void* __real_dlsym(void* library, const char* name);

static void* open_runtime() { return __real_dlopen("libascendc_runtime.so", RTLD_LAZY | RTLD_NOLOAD); }

void* __wrap_dlopen(const char* file, int flags) {
  return file != nullptr && strcmp(file, "libopapi.so") == 0 ? open_runtime() : __real_dlopen(file, flags);
}

void* __wrap_dlsym(void* library, const char* name) {
  static void* const runtime = open_runtime();
  void* const found = library == runtime ? ascendc_aclnn_project_symbol(name) : nullptr;
  return found != nullptr ? found : __real_dlsym(library, name);
}
}
