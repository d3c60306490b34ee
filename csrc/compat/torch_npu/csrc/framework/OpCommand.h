// torch_npu's OpCommand, for custom handlers. torch_npu queues a handler for another thread, but here it runs at once.
#pragma once

#include <c10/util/Exception.h>

#include <functional>
#include <string>
#include <utility>

#include "../core/npu/NPUStream.h"

namespace at_npu::native {

class OpCommand {
 public:
  using Handler = std::function<int()>;

  OpCommand& Name(const std::string& name) {
    name_ = name;
    return *this;
  }

  OpCommand& SetCustomHandler(Handler handler) {
    handler_ = std::move(handler);
    return *this;
  }

  void Run() { RunOpApi(name_, handler_); }

  static void RunOpApi(const std::string& name, const Handler& handler, bool sync = false) {
    TORCH_CHECK(handler, "OpCommand ", name,
                " has no handler, and the vendor's built-in ops are not available. Call SetCustomHandler.");
    const int status = handler();
    TORCH_CHECK(status == 0, "The handler of ", name, " returned error code ", status, ".");
    if (sync) c10_npu::getCurrentNPUStream().synchronize();
  }

  static void RunOpApiV2(const std::string& name, const Handler& handler, bool sync = false) {
    RunOpApi(name, handler, sync);
  }

 private:
  std::string name_;
  Handler handler_;
};

}  // namespace at_npu::native
