#include "signals.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

#include "read_only_inputs.h"

namespace ascendc::runtime::host {
namespace {

constexpr int kCrashSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
constexpr int kTickSignal = SIGURG;  // Programs and debuggers ignore it by default.
constexpr size_t kHandlerStackBytes = 256 << 10;

// A thread_local will not do: its first use in a thread allocates, which a handler must not.
pthread_key_t signals_key;
struct sigaction previous_actions[NSIG];

const void* instruction_of(void* context) {
  const mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#ifdef __x86_64__
  return reinterpret_cast<const void*>(registers.gregs[REG_RIP]);
#else
  return reinterpret_cast<const void*>(registers.pc);
#endif
}

// On x86-64 a handler starts with the default rounding and denormal modes, which would stay if it never returned.
void restore_float_modes([[maybe_unused]] void* context) {
#ifdef __x86_64__
  if (const auto* saved = static_cast<ucontext_t*>(context)->uc_mcontext.fpregs) __builtin_ia32_ldmxcsr(saved->mxcsr);
#endif
}

void call_previous_handler(int signal, siginfo_t* details, void* context) {
  const struct sigaction& previous = previous_actions[signal];
  const bool is_sent = details->si_code <= 0;
  if (previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN) {
    if (previous.sa_flags & SA_RESETHAND) ::signal(signal, SIG_DFL);
    return previous.sa_flags & SA_SIGINFO ? previous.sa_sigaction(signal, details, context)
                                          : previous.sa_handler(signal);
  }
  if (signal == kTickSignal || (previous.sa_handler == SIG_IGN && is_sent)) return;
  ::signal(signal, SIG_DFL);
  if (is_sent || signal == SIGTRAP) raise(signal);  // Otherwise the instruction faults again.
}

void install_handler(int signal, void (*handler)(int, siginfo_t*, void*), int flags) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART | flags;
  sigaction(signal, nullptr, &previous_actions[signal]);
  sigaction(signal, &action, nullptr);
}

}  // namespace

ThreadSignals& ThreadSignals::of_this_thread() {
  static std::once_flag installed;
  std::call_once(installed, &install);
  if (void* const known = pthread_getspecific(signals_key)) return *static_cast<ThreadSignals*>(known);
  auto* const created = new ThreadSignals();
  pthread_setspecific(signals_key, created);
  return *created;
}

void ThreadSignals::install() {
  pthread_key_create(&signals_key, [](void* own) { delete static_cast<ThreadSignals*>(own); });
  for (const int signal : kCrashSignals) install_handler(signal, &handle_crash, SA_ONSTACK);
  // The tick's handler runs on the kernel's stack, because the listener may switch away from it and come back.
  install_handler(kTickSignal, &handle_tick, 0);
  pthread_atfork(nullptr, nullptr, [] {  // A child inherits no timer.
    if (auto* own = static_cast<ThreadSignals*>(pthread_getspecific(signals_key))) {
      own->has_timer_ = own->is_tick_requested_ = false;
    }
  });
}

ThreadSignals::ThreadSignals() {
  if (stack_t present; sigaltstack(nullptr, &present) == 0 && (present.ss_flags & SS_DISABLE) == 0) return;
  stack_.reset(new char[kHandlerStackBytes]);
  const stack_t own{stack_.get(), 0, kHandlerStackBytes};
  sigaltstack(&own, nullptr);
}

ThreadSignals::~ThreadSignals() {
  if (has_timer_) timer_delete(timer_);
  const stack_t none{nullptr, SS_DISABLE, 0};
  if (stack_) sigaltstack(&none, nullptr);
}

void ThreadSignals::request_tick(std::chrono::milliseconds delay) {
  if (is_tick_requested()) return;
  is_tick_requested_ = true;
  if (!has_timer_) {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kTickSignal;
    event.sigev_value.sival_ptr = &signals_key;
    event._sigev_un._tid = syscall(SYS_gettid);
    has_timer_ = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer_) == 0;
  }
  const itimerspec once{{}, {delay.count() / 1000, delay.count() % 1000 * 1000000}};
  if (has_timer_) timer_settime(timer_, 0, &once, nullptr);
}

void ThreadSignals::unblock() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kCrashSignals) sigaddset(&signals, signal);
  sigaddset(&signals, kTickSignal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

void ThreadSignals::handle_crash(int signal, siginfo_t* details, void* context) {
  const int saved_errno = errno;
  const auto* const own = static_cast<ThreadSignals*>(pthread_getspecific(signals_key));
  SignalListener* const listener = own != nullptr ? own->listener_.load() : nullptr;
  const bool is_from_processor = details->si_code > 0;
  const bool is_raised = details->si_code == SI_TKILL && details->si_pid == getpid();
  const void* const address = is_from_processor ? details->si_addr : nullptr;
  // A handler that was installed later, such as Python's faulthandler, steps aside and raises the signal again. The
  // instruction will then fault once more, and this time tell where.
  if (listener != nullptr && is_raised && signal == SIGSEGV) return;
  if (listener != nullptr && (is_from_processor || is_raised)) {
    restore_float_modes(context);
    listener->on_crash({signal, address, is_from_processor ? instruction_of(context) : nullptr});
  } else if (signal != SIGSEGV || details->si_code != SEGV_ACCERR || !ReadOnlyInputs::unprotect_for_write(address)) {
    call_previous_handler(signal, details, context);
  }
  errno = saved_errno;
}

void ThreadSignals::handle_tick(int signal, siginfo_t* details, void* context) {
  const bool is_ours = details->si_code == SI_TIMER && details->si_value.sival_ptr == &signals_key;
  if (!is_ours) return call_previous_handler(signal, details, context);
  auto* const own = static_cast<ThreadSignals*>(pthread_getspecific(signals_key));
  if (own == nullptr) return;
  const int saved_errno = errno;
  own->is_tick_requested_ = false;
  if (SignalListener* const listener = own->listener_.load()) {
    restore_float_modes(context);
    listener->on_tick(instruction_of(context));
  }
  errno = saved_errno;
}

}  // namespace ascendc::runtime::host
