// Lets one thread of a launch keep the others out of their blocks for a while. That is rare, so waiting threads poll.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace ascendc::runtime::host {

class ThreadGate {
 public:
  // A thread runs a block only between these two calls.
  void enter() {
    for (++inside_; is_closed_; ++inside_) {
      --inside_;
      while (is_closed_) rest();
    }
  }
  void leave() { --inside_; }

  // Returns false if some thread does not leave in time. Either way, the caller must open the gate again.
  bool close(std::chrono::seconds patience) {
    while (is_closed_.exchange(true)) rest();
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (inside_ != 0 && std::chrono::steady_clock::now() < deadline) rest();
    return std::chrono::steady_clock::now() < deadline;
  }
  void open() { is_closed_ = false; }

 private:
  static void rest() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

  std::atomic<int> inside_{0};
  std::atomic<bool> is_closed_{false};
};

}  // namespace ascendc::runtime::host
