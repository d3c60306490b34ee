// Calls the op Store through its generated header: at once, in a capture, and in a replay.
#include <acl/acl.h>

#include <cstdio>
#include <cstdlib>

#include "aclnn_store.h"

static void check(int status) {
  if (status != 0) std::puts(aclGetRecentErrMsg()), std::exit(1);
}

int main() {
  aclrtStream stream;
  void* memory;
  check(aclInit(nullptr));
  check(aclrtSetDevice(0));
  check(aclrtCreateStream(&stream));
  check(aclrtMalloc(&memory, 4, ACL_MEM_MALLOC_HUGE_FIRST));
  const int64_t size = 1;
  const aclTensor* const x = aclCreateTensor(&size, 1, ACL_INT32, nullptr, 0, ACL_FORMAT_ND, &size, 1, memory);
  const auto call = [&] {
    uint64_t bytes;
    aclOpExecutor* executor;
    check(aclnnStoreGetWorkspaceSize(x, &bytes, &executor));
    check(aclnnStore(nullptr, bytes, executor, stream));
  };
  const auto print_and_clear = [&] {
    int value;
    check(aclrtSynchronizeStream(stream));
    check(aclrtMemcpy(&value, 4, memory, 4, ACL_MEMCPY_DEVICE_TO_HOST));
    check(aclrtMemset(memory, 4, 0, 4));
    std::printf("%d\n", value);
  };

  call();
  print_and_clear();
  aclmdlRI graph;
  check(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  call();
  check(aclmdlRICaptureEnd(stream, &graph));
  print_and_clear();
  check(aclmdlRIExecuteAsync(graph, stream));
  print_and_clear();
}
