// Forwards the events of one block to every observer of that block. AscendcCore::observer always points to one of
// these, even for a single observer, because this class alone knows how to leave a kernel.
#pragma once

#include <exception>
#include <memory>
#include <vector>

#include "ascendc/block_observer.h"

namespace ascendc::runtime {

// Keep this object off the block's stack: after a crash that stack is dropped without unwinding.
class BlockObservers final : public lang::BlockObserver {
  using Call = lang::Call;
  using Place = lang::Place;

 public:
  // If an observer throws, the later ones miss that event and the block's entry returns non-zero. The launch's first
  // exception is kept in `error`, which the launch must rethrow in preference to the block's (empty) fault text.
  BlockObservers(const AscendcCore& core, std::exception_ptr& error) : core_(core), error_(error) {}

  // Ignores null.
  void add(std::shared_ptr<BlockObserver> observer) {
    if (observer) observers_.push_back(std::move(observer));
  }

  void start(bool synchronises_automatically, void (*escape)()) override {
    escape_ = escape;
    forward(&BlockObserver::start, synchronises_automatically, nullptr);
  }
  void finish(bool has_atomic_mode, bool counts_lanes) override {
    forward(&BlockObserver::finish, has_atomic_mode, counts_lanes);
  }
  void on_instruction(const lang::Instruction& instruction) override {
    forward(&BlockObserver::on_instruction, instruction);
  }
  void on_reserve(const Call& call, AscendcSpace space, uint32_t address, uint32_t count,
                  uint64_t bytes_each) override {
    forward(&BlockObserver::on_reserve, call, space, address, count, bytes_each);
  }
  void on_buffer_event(const Call& call, lang::BufferStep step, pipe_t from, pipe_t to, AscendcSpace space,
                       uint32_t address) override {
    forward(&BlockObserver::on_buffer_event, call, step, from, to, space, address);
  }
  void on_signal(const Call& call, const lang::Counter& counter, pipe_t pipe) override {
    forward(&BlockObserver::on_signal, call, counter, pipe);
  }
  void on_awaited(const Call& call, const lang::Counter& counter, uint64_t value) override {
    forward(&BlockObserver::on_awaited, call, counter, value);
  }
  void on_scalar_cache_flush() override { forward(&BlockObserver::on_scalar_cache_flush); }
  void on_undefined_padding(const Call& call, const Place& place, uint64_t bytes) override {
    forward(&BlockObserver::on_undefined_padding, call, place, bytes);
  }
  void on_raw_pointer(const Place& place, uint64_t bytes) override {
    forward(&BlockObserver::on_raw_pointer, place, bytes);
  }
  void on_workspace(const void* address) override { forward(&BlockObserver::on_workspace, address); }
  void on_matmul_registration(const Call& call, const void* workspace) override {
    forward(&BlockObserver::on_matmul_registration, call, workspace);
  }
  void on_field_overflow(const Call& call, const char* field, int64_t value, uint64_t largest) override {
    forward(&BlockObserver::on_field_overflow, call, field, value, largest);
  }
  void on_partial_unit(const Call& call, uint64_t bytes, uint32_t unit) override {
    forward(&BlockObserver::on_partial_unit, call, bytes, unit);
  }
  void on_unused_division(const Call& call, bool is_by_zero) override {
    forward(&BlockObserver::on_unused_division, call, is_by_zero);
  }

 private:
  // An exception must not unwind the kernel, whose destructors may make further calls, so this jumps out instead.
  template <class Method, class... Arguments>
  ASCENDC_INLINE void forward(Method method, const Arguments&... arguments) {
    core_.checkpoint();  // Observers allocate memory, which takes locks.
    try {
      for (const auto& observer : observers_) (*observer.*method)(arguments...);
      return;
    } catch (...) {
      if (!error_) error_ = std::current_exception();
    }
    escape_();
  }

  const AscendcCore& core_;
  std::vector<std::shared_ptr<BlockObserver>> observers_;
  std::exception_ptr& error_;
  void (*escape_)() = nullptr;
};

}  // namespace ascendc::runtime
