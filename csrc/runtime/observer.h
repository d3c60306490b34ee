// How tools such as the checker follow what the runtime does. The runtime always does the work itself, so any number of
// observers can run side by side. There are three levels, each with a shorter life than the one before:
//   Observer       lasts as long as the process, and is told of submitted work, synchronisation and memory;
//   RunObserver    follows one eager node or one replay;
//   BlockObserver  follows the instructions of one block of a kernel.
// A method is called on the thread that does the work. Unless its comment says otherwise, it may refuse that work by
// throwing, and the caller then gets the error.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "stream.h"

namespace ascendc::lang {
class BlockObserver;
}

namespace ascendc::runtime {

class KernelNode;
class Node;
struct OpCall;
struct Recording;

class RunObserver {
 public:
  virtual ~RunObserver() = default;

  virtual void begin_node(const Node&) {}
  virtual void end_node(const Node&) {}
  // Called after the last node. If a node fails, the observer is destroyed without a call of end_node or finish.
  virtual void finish() {}

  // If any observer returns true, a kernel runs as its instrumented variant, and all its blocks on the calling thread.
  virtual bool observes_blocks() const { return false; }
  // Returns null to skip this block. The result is released when the block ends or, after a crash, when the launch
  // does. Blocks that wait for each other overlap in time. This runs on the block's own stack, and must not throw.
  virtual std::shared_ptr<lang::BlockObserver> begin_block(const KernelNode&, const AscendcCore&) { return nullptr; }
};

using RunObservers = std::vector<std::unique_ptr<RunObserver>>;

// An ordering between streams, or between the device and the host, that has just been established.
struct SyncEvent {
  // kHostWait also stands for a query that found the work done.
  enum class Kind { kEventRecord, kEventWait, kHostWait };

  Kind kind;
  int device;                           // -1 if the host waited for an event.
  const Stream* stream = nullptr;       // Null if the host waited for an event, or for the whole device.
  const AscendcEvent* event = nullptr;  // Null if the host waited for a stream, or for the whole device.
};

class Observer {
 public:
  // Called before an eager node or, if `graph` is not null, a replay. Returns null to skip this run.
  virtual std::unique_ptr<RunObserver> begin_run(const Stream&, const Recording* /*graph*/) { return nullptr; }
  // Called after a node has been added to a graph instead of being run.
  virtual void on_capture(const Node&, const Stream&) {}
  // Called when an op has returned without an error.
  virtual void on_op_end(OpCall&) {}
  virtual void on_sync(const SyncEvent&) {}
  // Called when the program declares, with Tensor.record_stream, that the stream uses this address's allocation.
  virtual void on_record_stream(const void* /*address*/, const Stream&) {}
  // Called just after an allocation, and just before it is freed. These two must not throw.
  virtual void on_allocate(const AscendcAllocation&, bool /*is_in_graph_pool*/) {}
  virtual void on_free(const AscendcAllocation&) {}

 protected:
  ~Observer() = default;
};

// Adding fails if the Device cannot be observed. Another thread may still call an observer just after its removal.
ASCENDC_API void add_observer(Observer& observer);
ASCENDC_API void remove_observer(Observer& observer);

// Fixed slots need no lock, so an observer can be added while other threads launch.
inline std::atomic<Observer*> observer_slots[8];
inline std::atomic<int> observer_count{0};

inline bool has_observers() { return observer_count.load(std::memory_order_relaxed) != 0; }

template <class Visit>
void for_each_observer(Visit visit) {
  if (!has_observers()) return;
  for (const auto& slot : observer_slots) {
    if (Observer* const observer = slot.load()) visit(*observer);
  }
}

}  // namespace ascendc::runtime
