// Catches the crashes of host code, lets Ctrl-C stop it, and collects its log.
#include "host_function.h"

#include <setjmp.h>
#include <sys/mman.h>

#include <cstdarg>
#include <deque>

#include "code.h"
#include "devices/host/signals.h"

namespace ascendc::aclnn {
namespace {

using runtime::host::Crash;
using runtime::host::ThreadSignals;

// Memory that cannot be touched follows the buffer, so that an overflow is caught at its first byte.
class TilingBuffer {
 public:
  static constexpr size_t kCapacity = 32 << 10;

  TilingBuffer() : start_(static_cast<char*>(mmap(nullptr, kWritable + kGuard, PROT_NONE, kPrivate, -1, 0))) {
    if (start_ == MAP_FAILED || mprotect(start_, kWritable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  }
  ~TilingBuffer() { munmap(start_, kWritable + kGuard); }

  void* data() const { return start_ + kWritable - kCapacity; }
  bool is_past_the_end(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start_ + kWritable) < kGuard;
  }

 private:
  static constexpr size_t kWritable = 64 << 10, kGuard = 16 << 20;  // Whole pages of any size.
  static constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

  char* const start_;
};

class HostRun final : runtime::host::SignalListener {
 public:
  static inline thread_local HostRun* current = nullptr;

  HostRun(const AscendcOpDef& op, AscendcHostFunction function, const TilingBuffer& buffer)
      : op_(op), function_(function), buffer_(buffer) {}

  HostResult run(AscendcHostCall& call) {
    current = this;
    const bool has_returned = call_until_stopped(call);
    signals_.set_listener(nullptr);
    current = nullptr;
    if (!has_returned) ThreadSignals::unblock();
    HostResult result{crash_.signal != 0 ? describe_crash() : reason_, ""};
    if (status_ != 0)
      result.fault = text("it returned ", static_cast<int32_t>(status_), ". Check what it requires of its arguments.");
    for (const std::string& line : log_) result.log += "\n  " + line;
    return result;
  }

  [[noreturn]] void stop(const char* reason) {
    reason_ = reason;
    siglongjmp(exit_, 1);
  }

  void add_to_log(std::string line) {
    constexpr size_t kKeptLines = 20;
    if (log_.size() == kKeptLines) log_.pop_front();
    log_.push_back(std::move(line));
  }

 private:
  static constexpr std::chrono::milliseconds kTickPeriod{100}, kTickAgainSoon{1};

  bool call_until_stopped(AscendcHostCall& call) {
    if (sigsetjmp(exit_, /*savesigs=*/0) != 0) return false;
    signals_.set_listener(this);
    signals_.request_tick(kTickPeriod);
    status_ = function_(&op_, &call);
    return true;
  }

  void on_crash(const Crash& crash) override {
    crash_ = crash;
    siglongjmp(exit_, 1);
  }

  // Python's handlers can run only while the thread is in the project's own code, where it holds no lock of libc's.
  void on_tick(const void* instruction) override {
    if (!code_.holds(instruction)) return signals_.request_tick(kTickAgainSoon);
    signals_.set_listener(nullptr);
    if (runtime::is_interrupted()) stop("it was interrupted.");
    signals_.set_listener(this);
    signals_.request_tick(kTickPeriod);
  }

  std::string describe_crash() const {
    if (crash_.signal == SIGFPE) return "integer division by zero. Check the sizes and attributes that it divides by.";
    if (crash_.signal == SIGABRT) return "it aborted, as a failed assert does. Check what it printed.";
    if (buffer_.is_past_the_end(crash_.address)) {
      return text("its tiling data overflows the buffer, which has ", TilingBuffer::kCapacity,
                  " bytes. Keep within GetCapacity().");
    }
    return text(
        "it crashed (", strsignal(crash_.signal),
        "). Check its indices and pointers: an absent tensor, or an index past the last, gives a null pointer.");
  }

  const AscendcOpDef& op_;
  const AscendcHostFunction function_;
  const TilingBuffer& buffer_;
  const runtime::LoadedCode code_ = runtime::LoadedCode::around(reinterpret_cast<const void*>(function_));
  ThreadSignals& signals_ = ThreadSignals::of_this_thread();
  sigjmp_buf exit_;
  uint32_t status_ = 0;
  Crash crash_{};
  std::string reason_;
  std::deque<std::string> log_;
};

}  // namespace

HostResult run_host_function(const AscendcOpDef& op, AscendcHostFunction function, AscendcHostCall& call) {
  thread_local const TilingBuffer buffer;
  call.tiling_capacity = TilingBuffer::kCapacity;
  call.tiling_data = std::memset(buffer.data(), 0, TilingBuffer::kCapacity);
  return HostRun(op, function, buffer).run(call);
}

}  // namespace ascendc::aclnn

void ascendc_host_abort(const char* reason) {
  if (auto* const run = ascendc::aclnn::HostRun::current) run->stop(reason);
  std::fprintf(stderr, "ascendc: host code failed: %s\n", reason);
  std::exit(EXIT_FAILURE);
}

void aclAppLog(aclLogLevel level, const char* first, const char* second, uint32_t line, const char* format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof(message), format, arguments);
  va_end(arguments);
  // Projects disagree on whether the file or the function comes first, and only a file's name has a dot.
  const char* const file = second != nullptr && std::strchr(second, '.') != nullptr ? second : first;
  std::string whole = text(file != nullptr ? file : "", ":", line, ": ", message);
  whole.erase(whole.find_last_not_of('\n') + 1);
  if (auto* const run = ascendc::aclnn::HostRun::current) return run->add_to_log(std::move(whole));
  if (level >= ACL_WARNING) std::fprintf(stderr, "%s\n", whole.c_str());
}
