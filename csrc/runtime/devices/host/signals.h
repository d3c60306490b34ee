// Catches the signals that a kernel can cause, and interrupts a long-running kernel with a timer. A signal from outside
// a kernel is passed to the handler that was installed before.
#pragma once

#include <signal.h>
#include <time.h>

#include <atomic>
#include <chrono>
#include <memory>

namespace ascendc::runtime::host {

struct Crash {
  int signal;
  const void* address;  // Of a bad access.
  const void* instruction;
};

// Its methods run in signal handlers, and may leave them by switching to another fiber.
class SignalListener {
 public:
  // If this returns, the instruction is tried again.
  virtual void on_crash(const Crash& crash) = 0;
  virtual void on_tick(const void* instruction) = 0;

 protected:
  ~SignalListener() = default;
};

class ThreadSignals {
 public:
  static ThreadSignals& of_this_thread();

  // Null while the thread is outside a kernel.
  void set_listener(SignalListener* listener) { listener_.store(listener, std::memory_order_release); }

  // Asks for one tick, once the thread has used this much more processor time, unless a tick is already pending.
  // Many short launches therefore share one system call, and a sleeping thread is never woken.
  void request_tick(std::chrono::milliseconds delay);
  bool is_tick_requested() const { return is_tick_requested_.load(std::memory_order_relaxed); }

  // Unblocks these signals, after the thread has left a handler by switching to another fiber.
  static void unblock();

 private:
  ThreadSignals();
  ~ThreadSignals();

  static void install();
  static void handle_crash(int signal, siginfo_t* details, void* context);
  static void handle_tick(int signal, siginfo_t* details, void* context);

  std::atomic<SignalListener*> listener_{nullptr};
  std::atomic<bool> is_tick_requested_{false};
  bool has_timer_ = false;
  timer_t timer_{};
  std::unique_ptr<char[]> stack_;  // For handlers, since the kernel's stack may be full.
};

}  // namespace ascendc::runtime::host
