// The rules about buffers: reservation, overrun, alignment and use after free.
#include "buffers.h"

#include <algorithm>

namespace ascendc::checker {

void Buffers::reserve(const Where& where, uint32_t address, uint32_t count, uint64_t bytes_each) {
  const uint64_t end = address + count * bytes_each;
  if (address <= capacity_ && end > capacity_) {
    reporter_.report(space_ == ASCENDC_UB ? Rule::kUbReservation : Rule::kCubeReservation, where, {},
                     [&] { return describe_excess(where, address, count, bytes_each); });
  }
  if (bytes_each == 0) return;
  // After a Reset, or from a second TPipe, new buffers take the place of old ones.
  const auto overlaps = [&](const Buffer& old) { return old.address < end && address < old.address + old.bytes; };
  buffers_.erase(std::remove_if(buffers_.begin(), buffers_.end(), overlaps), buffers_.end());
  auto place =
      std::find_if(buffers_.begin(), buffers_.end(), [&](const Buffer& buffer) { return buffer.address > address; });
  for (uint32_t index = 0; index < count; ++index) {
    const uint32_t bytes = bytes_each;
    place = std::next(buffers_.insert(place, {address + index * bytes, bytes, where, {}, {}, index == 0}));
  }
}

uint32_t Buffers::on_buffer_event(const Where& where, lang::BufferStep step, pipe_t from, pipe_t to, uint32_t address) {
  Buffer* const buffer = find(address);
  if (buffer == nullptr) return 0;
  if (step == lang::BufferStep::kFreeElsewhere) {
    reporter_.report(Rule::kForeignFree, where, {}, [&] {
      return text(describe(address), " does not belong to this queue. Free it through the one that allocated it.");
    });
    step = lang::BufferStep::kFree;
  }
  if (step == lang::BufferStep::kEnqueue || step == lang::BufferStep::kFree) {
    buffer->released_at = pipes_.release(from);
  } else {
    pipes_.acquire(to, buffer->released_at);
  }
  buffer->freed = step == lang::BufferStep::kFree ? where : Where{};
  return buffer->address == address ? buffer->bytes : 0;
}

void Buffers::check(const Where& where, pipe_t pipe, lang::Use use, const lang::Place& place, uint32_t begin,
                    uint32_t end) {
  if (place.misalignment != 0) {
    reporter_.report(Rule::kAlignment, where, {}, [&] {
      return text("an operand in ", describe(begin), " starts ", int{place.misalignment},
                  " bytes past a 32-byte boundary. Offset it by a multiple of ", 256 / place.element_bits,
                  space_ == ASCENDC_UB ? " elements, and use a mask or DataCopyPad for the rest." : " elements.");
    });
  }
  // An operand made from a raw pointer has no buffer_base, and may span several buffers.
  Buffer* const buffer = place.buffer_base == lang::Place::kNoBufferBase ? nullptr : find(place.buffer_base);
  if (buffer == nullptr || buffer->address != place.buffer_base) return;
  if (pipes_.is_automatic) order_scalar_access(*buffer, pipe, use);
  if (buffer->freed.file != nullptr) {
    reporter_.report(Rule::kUseAfterFree, where, buffer->freed, [&] {
      return text("a tensor of ", describe(buffer->address), " is used after ", buffer->freed,
                  ". Free it after its last use.");
    });
  }
  if (begin >= buffer->address && end <= buffer->address + buffer->bytes) return;
  const bool is_read = use == lang::Use::kRead;
  const Rule in_ub = is_read ? Rule::kUbOverread : Rule::kUbOverrun;
  const Rule elsewhere = is_read ? Rule::kCubeOverread : Rule::kCubeOverrun;
  reporter_.report(space_ == ASCENDC_UB ? in_ub : elsewhere, where, {}, [&] {
    return text(is_read ? "reads" : "writes", " bytes ", int64_t{begin} - buffer->address, " to ",
                int64_t{end} - buffer->address, " of ", describe(buffer->address), ", which has ", buffer->bytes,
                space_ == ASCENDC_UB ? ". Check the count and the offset"
                                     : ". Check the sizes and strides, which count whole fractals",
                ", or make the buffer larger.");
  });
}

// This is known of L0C, and assumed of L0A and L0B.
void Buffers::check_fractal_alignment(const Where& where, const lang::Place& place) {
  const uint32_t excess = place.address % lang::kFractalBytes;
  if (excess == 0 || (space_ != ASCENDC_L0A && space_ != ASCENDC_L0B && space_ != ASCENDC_L0C)) return;
  reporter_.report(space_ == ASCENDC_L0C ? Rule::kAlignment : Rule::kFractalAlignment, where, {}, [&] {
    return text("an operand in ", describe(place.address), " starts ", excess,
                " bytes past a 512-byte boundary. Offset it by a multiple of ",
                8 * lang::kFractalBytes / place.element_bits, " elements.");
  });
}

// The vendor's compiler places its flags before offsets and counts are known. So a scalar access waits for other pipes'
// work on any part of its buffer, and that wait also orders whatever is issued after it.
void Buffers::order_scalar_access(Buffer& buffer, pipe_t pipe, lang::Use use) {
  const bool is_read = use == lang::Use::kRead;
  if (pipe != PIPE_S) {
    buffer.last_use[pipe] = pipes_.tick(pipe);
    if (!is_read) buffer.last_write[pipe] = pipes_.tick(pipe);
    return;
  }
  const PipeClock& conflicts = is_read ? buffer.last_write : buffer.last_use;
  for (int other = 0; other < kPipes; ++other) {
    if (conflicts[other] != 0) pipes_.orders(static_cast<pipe_t>(other), conflicts[other], PIPE_S);
  }
}

bool Buffers::is_of_queue(uint32_t address) {
  const Buffer* const buffer = find(address);
  return buffer != nullptr && buffer->released_at != PipeClock{};
}

std::string Buffers::describe(uint32_t address) {
  const Buffer* const buffer = find(address);
  if (buffer == nullptr) return text(lang::kSpaces[space_].name, " at offset ", address);
  return text("buffer ", name_at(buffer->reserved), "(", buffer->reserved.file, ":", buffer->reserved.line, ")",
              space_ == ASCENDC_UB ? "" : text(" in ", lang::kSpaces[space_].name));
}

Buffers::Buffer* Buffers::find(uint32_t address) {
  const auto starts_after = [](uint32_t byte, const Buffer& buffer) { return byte < buffer.address; };
  const auto next = std::upper_bound(buffers_.begin(), buffers_.end(), address, starts_after);
  return next != buffers_.begin() && address - next[-1].address < next[-1].bytes ? &next[-1] : nullptr;
}

std::string Buffers::describe_excess(const Where& where, uint32_t address, uint32_t count, uint64_t bytes_each) {
  const auto row = [](const Where& reserved, uint32_t buffers, uint64_t bytes) {
    return text("\n    ", buffers, " x ", bytes, " bytes: ", name_at(reserved), "at ", reserved.file, ":",
                reserved.line);
  };
  std::string list;
  for (auto first = buffers_.begin(); first != buffers_.end() && first->address < address;) {
    const auto next = std::find_if(first + 1, buffers_.end(), [](const Buffer& buffer) { return buffer.is_first; });
    list += row(first->reserved, next - first, first->bytes);
    first = next;
  }
  return text("these buffers need ", address + count * bytes_each, " bytes",
              space_ == ASCENDC_UB ? "" : text(" of ", lang::kSpaces[space_].name), ", and the budget is ", capacity_,
              ". Any access past that is an error. Use smaller tiles or fewer buffers.", list,
              row(where, count, bytes_each));
}

// Returns InitBuffer's first argument, quoted and followed by a space. Returns nothing if the source line is ambiguous.
std::string Buffers::name_at(const Where& reserved) {
  constexpr std::string_view kOpening = "InitBuffer(";
  const std::string line = source_line(reserved.file, reserved.line);
  const size_t call = line.find(kOpening), comma = line.find(',', call);
  if (comma == line.npos || line.find(kOpening, comma) != line.npos) return {};
  return text("`", line.substr(call + kOpening.size(), comma - call - kOpening.size()), "` ");
}

}  // namespace ascendc::checker
