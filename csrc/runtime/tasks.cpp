// The work other than kernels that callers can submit: their own functions, copies and fills.
#include "devices/device.h"
#include "error.h"
#include "graph/recording.h"

using namespace ascendc::runtime;

namespace {

class TaskNode final : public Node {
 public:
  TaskNode(int device, const AscendcTask& task)
      : Node(device, task.name, nullptr, task.operands, task.operand_count), task_(task) {
    scalars = or_empty(task.scalars);
  }
  ~TaskNode() override { task_.destroy(task_.context); }

  void run(const Stream&, const RunObservers&) override {
    if (const char* error = task_.run(task_.context)) fail(ASCENDC_ERROR, name, ": ", error);
  }

 private:
  const AscendcTask task_;  // Its strings and operands were the caller's, and must not be used.
};

struct CopyNode final : Node {
  using Node::Node;

  void run(const Stream& stream, const RunObservers&) override {
    Device::instance().copy(stream, const_cast<void*>(operands[0].address), operands[1].address, operands[0].bytes);
  }
};

struct FillNode final : Node {
  FillNode(int device, const AscendcOperand& target, int byte)
      : Node(device, "memset", nullptr, &target, 1), byte(byte) {}

  void run(const Stream& stream, const RunObservers&) override {
    Device::instance().fill(stream, const_cast<void*>(operands[0].address), byte, operands[0].bytes);
  }

  const int byte;
};

// Call this before anything else that may fail, because only the node destroys the task's context.
std::unique_ptr<Node> new_task_node(Stream* handle, const AscendcTask* task) {
  return std::make_unique<TaskNode>(ascendc_stream_device(handle), read_sized(task, offsetof(AscendcTask, operands)));
}

}  // namespace

AscendcStatus ascendc_launch_task(Stream* handle, const AscendcTask* task) {
  return guarded([&] {
    auto node = new_task_node(handle, task);
    submit(resolve(handle), std::move(node));
  });
}

AscendcStatus ascendc_launch_host_callback(Stream* handle, const AscendcTask* task) {
  return guarded([&] {
    auto node = new_task_node(handle, task);
    Stream& stream = resolve(handle);
    check_outside_task_group(stream, "A host callback");
    if (stream.capture_id != 0) Device::instance().require(Device::Feature::kCapturedHostCallbacks);
    Device::instance().synchronize(stream);
    submit(stream, std::move(node));
  });
}

AscendcStatus ascendc_launch_copy(Stream* handle, void* target, const void* source, size_t bytes) {
  return guarded([&] {
    Stream& stream = resolve(handle);
    const AscendcOperand operands[] = {{"target", target, bytes, 0, ASCENDC_NOT_COPIED, ASCENDC_USE_WRITE},
                                       {"source", source, bytes, 0, ASCENDC_NOT_COPIED, ASCENDC_USE_READ}};
    if (bytes != 0) submit(stream, std::make_unique<CopyNode>(stream.device, "memcpy", nullptr, operands, 2));
  });
}

AscendcStatus ascendc_launch_fill(Stream* handle, void* target, int byte, size_t bytes) {
  return guarded([&] {
    Stream& stream = resolve(handle);
    const AscendcOperand operand{"target", target, bytes, 0, ASCENDC_NOT_COPIED, ASCENDC_USE_WRITE};
    if (bytes != 0) submit(stream, std::make_unique<FillNode>(stream.device, operand, byte));
  });
}
