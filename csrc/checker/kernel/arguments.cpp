// Finds the argument that a GM access is meant for, and reports an access that leaves it.
#include "arguments.h"

#include <algorithm>
#include <cctype>
#include <cstring>

namespace ascendc::checker {
namespace {

// Only this many bytes of a tensor are searched for pointers. Real tables are smaller, and a full search would be slow.
constexpr uint64_t kLargestPointerTable = 1 << 20;

bool is_named_workspace(std::string name) {
  for (char& letter : name) letter = std::tolower(static_cast<unsigned char>(letter));
  return name.find("workspace") != name.npos || name.find("work_space") != name.npos;
}

bool points_into(const void* memory, uint64_t bytes, Span target) {
  for (uint64_t offset = 0; offset + 8 <= std::min(bytes, kLargestPointerTable); offset += 8) {
    uint64_t word;
    std::memcpy(&word, static_cast<const char*>(memory) + offset, 8);
    if (target.holds(word)) return true;
  }
  return false;
}

}  // namespace

Arguments::Arguments(Reporter& reporter, const runtime::KernelNode& node) : reporter_(reporter), node_(node) {
  for (size_t index = 0; index < node.operands.size(); ++index) {
    const AscendcOperand& operand = node.operands[index];
    if (operand.address == nullptr) continue;
    const bool is_unnamed = std::isdigit(static_cast<unsigned char>(operand.name[0]));
    Argument argument{is_unnamed ? text("argument ", operand.name) : text("argument '", operand.name, "'"),
                      span_of(operand), operand.generation};
    const uint64_t bare_start = index < node.allocation_starts.size() ? node.allocation_starts[index] : 0;
    const OpCall::Tensor* const known = node.op ? node.op->tensor_at(argument.span.begin) : nullptr;
    if (known != nullptr && bare_start != 0) {
      argument.span = known->span;
      argument.name +=
          known->role == OpCall::Role::kOutput ? text(" (", known->name, ")") : text(" ('", known->name, "')");
    } else if (bare_start != 0) {
      argument.span.begin = bare_start;
    }
    if (known != nullptr) {
      argument.is_input = known->role == OpCall::Role::kInput;
      if (known->role == OpCall::Role::kOutput) argument.kind = Argument::Kind::kOutput;
    } else if (is_named_workspace(operand.name) || (node.op && node.op->is_declared)) {
      argument.kind = Argument::Kind::kScratch;
    }
    argument.is_new = node.op && known == nullptr && operand.copy_to == ASCENDC_NOT_COPIED;
    argument.float_type = known != nullptr && bare_start != 0 ? known->float_type : operand.use & ASCENDC_HOLDS_MASK;
    arguments_.push_back(argument);
  }
}

Argument* Arguments::check_bounds(const Where& where, const lang::Access& access) {
  const auto& [use, place, extent, block_stride] = access;
  const uint64_t end = place.address + extent.span();
  if (Argument* const found = holding(place.buffer_base, place.address, end)) return found;
  if (is_kernel_data(place.address, end)) {
    if (use == lang::Use::kRead) return nullptr;
    reporter_.report(Rule::kConstantWrite, where, {}, [] {
      return "writes to an array that is part of the kernel's code. Write to a workspace or an output instead.";
    });
    return nullptr;
  }
  Argument* intended = holding(place.buffer_base, place.buffer_base, place.buffer_base + 1);
  if (intended == nullptr && (intended = reached_through_pointer(place.buffer_base)) &&
      intended->span.holds(place.address, end))
    return intended;
  if (intended == nullptr) intended = nearest(place.buffer_base);
  if (intended != nullptr && place.buffer_base != 0) report_overrun(where, access, *intended);
  if (!runtime::Allocator::instance().is_mapped(reinterpret_cast<const void*>(place.address), extent.span())) {
    runtime::fail(ASCENDC_KERNEL_ERROR, where.file, ":", where.line, ": ", where.name, ": ", extent.span(),
                  " bytes at GM address ", reinterpret_cast<const void*>(place.address),
                  " lie outside device memory. Check SetGlobalBuffer and the offset.",
                  place.buffer_base == 0 ? " An empty tensor, or None, arrives as a null pointer." : "",
                  " [gm-overrun]", reporter_.context());
  }
  return intended;
}

void Arguments::note_workspace(const void* address) {
  const uint64_t byte = reinterpret_cast<uintptr_t>(address);
  for (Argument& argument : arguments_) {
    if (!argument.span.holds(byte) || argument.kind == Argument::Kind::kScratch) continue;
    argument.kind = Argument::Kind::kScratch;
    argument.name += " (the workspace)";
  }
}

// Returns the argument that holds both the bytes and the base. The base may be the tensor's end, since some kernels
// work backwards.
Argument* Arguments::holding(uint64_t buffer_base, uint64_t begin, uint64_t end) {
  for (Argument& argument : arguments_) {
    if (begin < end && argument.span.holds(begin, end) && buffer_base >= argument.span.begin &&
        buffer_base <= argument.span.end)
      return &argument;
  }
  // A base that lies before its tensor is also valid, if the offsets bring the access inside.
  const auto holds_base = [buffer_base](const Argument& argument) { return argument.span.holds(buffer_base); };
  if (begin == buffer_base || std::any_of(arguments_.begin(), arguments_.end(), holds_base)) return nullptr;
  Argument* const close = nearest(buffer_base);
  return close != nullptr && begin < end && close->span.holds(begin, end) ? close : nullptr;
}

// Finds a tensor that is not an argument, but whose address the kernel got in a struct or a table of pointers.
Argument* Arguments::reached_through_pointer(uint64_t buffer_base) {
  const auto allocation = runtime::Allocator::instance().find(reinterpret_cast<const void*>(buffer_base));
  if (!allocation) return nullptr;
  const Span span = span_of(*allocation);
  const auto lies_inside = [&](const Argument& argument) { return span.holds(argument.span.begin); };
  if (std::any_of(arguments_.begin(), arguments_.end(), lies_inside)) {
    // An argument shares this allocation, so the launch's words point into it anyway. Only an exact match counts.
    if (!points_into(node_.words(), node_.word_bytes(), {buffer_base, buffer_base + 1})) return nullptr;
  } else if (!points_into(node_.words(), node_.word_bytes(), span) &&
             std::none_of(arguments_.begin(), arguments_.end(), [&](const Argument& argument) {
               return points_into(reinterpret_cast<const void*>(argument.span.begin),
                                  argument.span.end - argument.span.begin, span);
             })) {
    return nullptr;
  }
  const OpCall::Tensor* const known = node_.op ? node_.op->tensor_at(buffer_base) : nullptr;
  const std::string name = known ? text("'", known->name, "'") : text("the tensor at ", allocation->address);
  return &arguments_.emplace_back(Argument{name, span, allocation->generation});
}

bool Arguments::is_kernel_data(uint64_t begin, uint64_t end) {
  const auto holds_access = [&](const Span& span) { return span.holds(begin, end); };
  if (std::any_of(kernel_data_.begin(), kernel_data_.end(), holds_access)) return true;
  const void* const address = reinterpret_cast<const void*>(begin);
  if (runtime::Allocator::instance().is_mapped(address, 1)) return false;
  for (const AscendcKernel::Entry& entry : node_.kernel->build(ASCENDC_VARIANT_INSTRUMENTED).entries) {
    if (entry.function == nullptr || !entry.code.has_data(address, end - begin)) continue;
    const auto segment = runtime::LoadedCode::around(address);
    kernel_data_.push_back({segment.begin, segment.begin + segment.bytes});
    return true;
  }
  return false;
}

// Prefers a tensor that lies before the address, because overshooting is far more common than undershooting.
Argument* Arguments::nearest(uint64_t address) {
  const auto distance = [address](const Argument& argument) {
    return address >= argument.span.begin ? address - std::min(address, argument.span.end)
                                          : 16 * (argument.span.begin - address);
  };
  const auto is_nearer = [&](const Argument& a, const Argument& b) { return distance(a) < distance(b); };
  return arguments_.empty() ? nullptr : &*std::min_element(arguments_.begin(), arguments_.end(), is_nearer);
}

void Arguments::report_overrun(const Where& where, const lang::Access& access, const Argument& intended) {
  const lang::Extent& extent = access.extent;
  const int64_t size = intended.span.end - intended.span.begin, first = access.place.address - intended.span.begin;
  const int64_t excess = first + static_cast<int64_t>(extent.span()) - size;
  const bool is_read = access.use == lang::Use::kRead;
  const bool only_rounds_up =
      is_read && first >= 0 && extent.bytes % lang::kBlockBytes == 0 && excess < lang::kBlockBytes;
  reporter_.report(only_rounds_up ? Rule::kGmOverread : Rule::kGmOverrun, where, {}, [&] {
    const bool may_have_wrapped = first < 0 || first / std::max(1, access.place.element_bits / 8) >= int64_t{1} << 31;
    return text(is_read ? "reads " : "writes ", extent.span(), " bytes at offset ", first, " of ", intended.name,
                ", which has ", size, first < 0 ? "" : text(": an overrun of ", excess, " bytes"), ". ",
                may_have_wrapped ? "The offset is negative or has wrapped at 32 bits: compute it in 64 bits."
                : intended.kind == Argument::Kind::kScratch
                    ? "Ask for a larger workspace, or check the offset."
                    : "Shorten the last tile. To or from UB, DataCopyPad copies any number of bytes.");
  });
}

}  // namespace ascendc::checker
