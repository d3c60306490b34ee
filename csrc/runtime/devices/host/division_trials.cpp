#include "division_trials.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "error.h"

namespace ascendc::runtime::host {
namespace {

// Small ones come first, so that a result which indexes a raw pointer is caught before it can lead far astray.
// Between them they set each of the low bits, which a mask may pick out.
constexpr uint64_t kPlaceholders[] = {1, 67, 1'000'124};
constexpr size_t kChunkBytes = 4096;

template <class Visit>
void for_each_changed_chunk(char* address, std::string_view old, Visit visit) {
  for (size_t offset = 0; offset < old.size(); offset += kChunkBytes) {
    const std::string_view chunk = old.substr(offset, kChunkBytes);
    if (std::memcmp(address + offset, chunk.data(), chunk.size()) != 0) visit(address + offset, chunk);
  }
}

}  // namespace

DivisionTrials::DivisionTrials(const std::vector<AscendcOperand>& operands, const AscendcDivision& first)
    : divisions_{first} {
  for (const AscendcOperand& operand : operands) {
    if (operand.address != nullptr) save(operand.address, operand.bytes);
  }
  operand_count_ = saved_.size();
}

std::optional<std::string> DivisionTrials::judge(const std::function<std::optional<std::string>()>& run) {
  const auto run_and_undo = [&] {
    effects_ = {}, results_varied_ = 0;
    const std::optional<std::string> failure = run();
    note_changes();
    undo();
    return failure;
  };
  if (const auto failure = run_and_undo()) {
    return describe(divisions_.back(), "") + " With 0 for the result, the block goes on to fail: " + *failure;
  }
  expected_ = effects_;
  const size_t rounds = divisions_.size() == 1 ? 1 : divisions_.size() + 1;
  for (varied_ = 0; varied_ < rounds; ++varied_) {
    for (const uint64_t placeholder : kPlaceholders) {
      placeholder_ = placeholder;
      if (run_and_undo() || effects_.hash != expected_->hash) {
        return describe(divisions_[varied_ % divisions_.size()], ", and the kernel uses the result");
      }
    }
  }
  return std::nullopt;
}

uint64_t DivisionTrials::placeholder_for(const AscendcDivision& division) {
  const auto is_same_line = [&](const AscendcDivision& other) {
    return other.line == division.line && std::strcmp(other.file, division.file) == 0;
  };
  if (!expected_) {
    if (std::none_of(divisions_.begin(), divisions_.end(), is_same_line)) divisions_.push_back(division);
    return 0;
  }
  // An idle core often shares no work among no tiles, and loops over the result. Any divisor would make that 0.
  if (division.is_of_zero && expected_->accesses == 0 && !expected_->has_changed_memory) return 0;
  if (varied_ < divisions_.size() && !is_same_line(divisions_[varied_])) return 0;
  // Equal placeholders could cancel each other.
  return placeholder_ == 1 ? 1 : placeholder_ + 2 * (results_varied_++ % 16);
}

bool DivisionTrials::is_saved(const void* address, uint64_t bytes) const {
  return std::any_of(saved_.begin(), saved_.end(), [&](const Saved& saved) {
    const uint64_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(saved.address);
    return offset < saved.bytes.size() && bytes <= saved.bytes.size() - offset;
  });
}

bool DivisionTrials::on_access(const void* address, uint64_t bytes) {
  if (!is_saved(address, bytes)) save(address, bytes);
  effects_.add(reinterpret_cast<uintptr_t>(address)), effects_.add(bytes);
  ++effects_.accesses;
  return !expected_ || effects_.accesses <= expected_->accesses;
}

void DivisionTrials::on_signal(uint64_t counter) {
  effects_.add(counter);
  note_changes();
}

void DivisionTrials::on_print(const char* text) { effects_.add(std::hash<std::string_view>{}(text)); }

std::string DivisionTrials::describe(const AscendcDivision& division, const std::string& finding) {
  return text(division.file, ":", division.line, ": integer division ",
              division.is_by_zero ? "by zero" : "of the lowest number by -1 overflows", finding,
              ". Check the tiling values that reach this line.");
}

void DivisionTrials::save(const void* address, uint64_t bytes) {
  char* const start = static_cast<char*>(const_cast<void*>(address));
  saved_.push_back({start, std::string(start, bytes)});
}

void DivisionTrials::note_changes() {
  for (const Saved& saved : saved_) {
    for_each_changed_chunk(saved.address, saved.bytes, [&](const char* chunk, std::string_view old) {
      effects_.add(reinterpret_cast<uintptr_t>(chunk));
      effects_.add(std::hash<std::string_view>{}({chunk, old.size()}));
      effects_.has_changed_memory = true;
    });
  }
}

// Ranges may overlap, so the oldest copy is written last.
void DivisionTrials::undo() {
  for (auto saved = saved_.rbegin(); effects_.has_changed_memory && saved != saved_.rend(); ++saved) {
    for_each_changed_chunk(saved->address, saved->bytes,
                           [](char* chunk, std::string_view old) { old.copy(chunk, old.size()); });
  }
  saved_.resize(operand_count_);
}

}  // namespace ascendc::runtime::host
