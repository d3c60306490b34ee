#include "access.h"

#include <atomic>

#include "allocator.h"
#include "error.h"

namespace ascendc::runtime {
namespace {

std::atomic<bool> strict_writes{false};

uint64_t offset_in(const void* start, const void* address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
}

// Empty for a write that lies inside some tensor, which the kernel may know of through a struct.
std::string describe_overrun(const AscendcCore& core, const void* address, uint64_t bytes) {
  constexpr const char* kRemedy = " Shorten the last tile; DataCopyPad writes any number of bytes.";
  for (const AscendcOperand* it = core.operands; it != core.operands + core.operand_count; ++it) {
    if (const uint64_t offset = offset_in(it->address, address); offset < it->bytes) {
      return text("writing ", bytes, " bytes at offset ", offset, " of argument ", it->name, " overruns its ",
                  it->bytes, " bytes by ", offset + bytes - it->bytes, ".", kRemedy);
    }
  }
  AscendcAllocation tensor;
  if (Allocator::instance().find(address, tensor) && offset_in(tensor.address, address) + bytes <= tensor.bytes)
    return {};
  return text("the ", bytes, " bytes written at GM address ", address, " lie in no tensor.", kRemedy);
}

}  // namespace

const char* judge_access(const AscendcCore* core, const void* address, uint64_t bytes, int is_write) {
  thread_local std::string verdict;
  verdict = is_write && strict_writes ? describe_overrun(*core, address, bytes) : "";
  // As on the chip, running past a tensor into its neighbour is otherwise no fault.
  if (verdict.empty() && !Allocator::instance().is_mapped(address, bytes)) {
    verdict = text(bytes, " bytes at GM address ", address,
                   " lie outside device memory. Check SetGlobalBuffer and the offset.");
  }
  return verdict.empty() ? nullptr : verdict.c_str();
}

bool set_strict_writes(bool on) { return strict_writes.exchange(on); }

}  // namespace ascendc::runtime
