// The float-type rule: data of one float type must not be used as another. Each 32-byte block of a core's memory has
// the type of the tensor that it was copied from, or of the call that computed it.
#pragma once

#include <algorithm>
#include <cstring>
#include <unordered_set>
#include <vector>

#include "arguments.h"

namespace ascendc::checker {

class FloatTypes {
 public:
  struct Content {
    int type = 0;                      // ASCENDC_HOLDS_*, or 0.
    const Argument* source = nullptr;  // Null if a call computed the data.
  };

  FloatTypes(Reporter& reporter, const Arguments& arguments) : reporter_(reporter), arguments_(arguments) {}

  // Forgets the types of these bytes. Call this before any other method that describes a write to UB.
  void overwrite(uint32_t begin, uint32_t end) { std::fill(block_of(begin), block_after(end), Content{}); }

  void copy_in(const Argument* source, uint32_t begin, uint32_t end) {
    if (const int type = type_of(source)) assign(begin, end, {type, source});
  }

  void copy_within(uint32_t target, uint32_t source, uint32_t bytes) {
    if ((target | source) % kBlockBytes != 0) return;
    extend_to(std::max(target, source) + bytes);
    std::memmove(block_of(target), block_of(source), bytes / kBlockBytes * sizeof(Content));
  }

  void copy_out(const Where& where, const Argument* target, uint32_t begin, uint32_t end) {
    const int wanted = type_of(target);
    for (const Content* block = block_of(begin); wanted != 0 && block < block_after(end); ++block) {
      if (block->type != 0 && block->type != wanted && !block->source) return check_result(where, target, block->type);
    }
  }

  // For a source of an arithmetic instruction.
  void read(const Where& where, const lang::Place& place, uint32_t begin, uint32_t end) {
    const int type = type_of(place);
    for (const Content* block = block_of(begin); type != 0 && block < block_after(end); ++block) {
      if (block->source == nullptr || block->type == type) continue;
      return report(where, type, "computes in ", " on data from ", *block->source);
    }
  }

  // For the target of an arithmetic instruction. A partly written block may hold two types, so only whole blocks get
  // one.
  void write(const lang::Place& place, uint32_t begin, uint32_t end) {
    const uint32_t first = blocks_up_to(begin) * kBlockBytes, stop = end / kBlockBytes * kBlockBytes;
    if (const int type = type_of(place); type != 0 && first < stop) assign(first, stop, {type, nullptr});
  }

  // The checker cannot see scalar arithmetic, so a store counts as a plain copy if an earlier load had the same bits.
  void load_scalar(const lang::Place& place, const void* value) {
    const int type = type_of(place);
    const auto has_another_type = [type](const Argument& argument) {
      return type_of(&argument) != 0 && argument.float_type != type;
    };
    if (type != 0 && std::any_of(arguments_.all().begin(), arguments_.all().end(), has_another_type)) {
      loaded_scalars_.insert(bits_at(value, place));
    }
  }

  void store_scalar(const Where& where, const Argument* target, const lang::Place& place, const void* value) {
    if (!place.is_float) return;
    const uint64_t bits = bits_at(value, place);
    // Zero has the same bits in every type.
    if (bits != 0 && loaded_scalars_.count(bits) == 0) check_result(where, target, type_of(place));
  }

  // The rest serve matrices, which move between memories.
  static Content content_of(const Argument* source) {
    return type_of(source) ? Content{type_of(source), source} : Content{};
  }
  static Content result_in(const lang::Place& place) { return {type_of(place), nullptr}; }
  Content content_at(uint32_t address) const {
    return address / kBlockBytes < blocks_.size() ? blocks_[address / kBlockBytes] : Content{};
  }

  void replace(uint32_t begin, uint32_t end, Content content) {
    if (content.type == 0 || (begin | end) % kBlockBytes != 0) overwrite(begin, end);
    const uint32_t first = blocks_up_to(begin) * kBlockBytes, stop = end / kBlockBytes * kBlockBytes;
    if (content.type != 0 && first < stop) assign(first, stop, content);
  }

  void check_operand(const Where& where, const lang::Place& place, Content content) {
    const int type = type_of(place);
    if (type != 0 && content.source != nullptr && content.type != type)
      report(where, type, "computes in ", " on data from ", *content.source);
  }

  void check_result(const Where& where, const Argument* target, int type) {
    if (type_of(target) != 0 && target->float_type != type) report(where, type, "writes results in ", " to ", *target);
  }

 private:
  static constexpr uint32_t kBlockBytes = lang::kBlockBytes;

  static int type_of(const lang::Place& place) {
    if (!place.is_float) return 0;
    if (place.element_bits == 16) return place.is_bfloat ? ASCENDC_HOLDS_BFLOAT16 : ASCENDC_HOLDS_FLOAT16;
    return place.element_bits == 32 ? ASCENDC_HOLDS_FLOAT32 : ASCENDC_HOLDS_FLOAT64;
  }

  // A workspace has no type, since a kernel may keep anything there.
  static int type_of(const Argument* argument) {
    return argument != nullptr && argument->kind != Argument::Kind::kScratch ? argument->float_type : 0;
  }

  static const char* dtype_name(int type) {
    return type == ASCENDC_HOLDS_FLOAT16    ? "float16"
           : type == ASCENDC_HOLDS_BFLOAT16 ? "bfloat16"
           : type == ASCENDC_HOLDS_FLOAT32  ? "float32"
                                            : "float64";
  }

  static uint64_t bits_at(const void* value, const lang::Place& place) {
    uint64_t bits = 0;
    std::memcpy(&bits, value, place.element_bits / 8);
    return bits;
  }

  static size_t blocks_up_to(uint32_t end) { return (end + kBlockBytes - 1) / kBlockBytes; }

  // These two bound the blocks that hold a range of bytes, leaving out those beyond the end of `blocks_`.
  Content* block_of(uint32_t begin) { return blocks_.data() + std::min<size_t>(begin / kBlockBytes, blocks_.size()); }
  Content* block_after(uint32_t end) { return blocks_.data() + std::min(blocks_up_to(end), blocks_.size()); }

  void extend_to(uint32_t end) { blocks_.resize(std::max(blocks_.size(), blocks_up_to(end))); }

  void assign(uint32_t begin, uint32_t end, Content content) {
    extend_to(end);
    std::fill(block_of(begin), block_after(end), content);
  }

  void report(const Where& where, int type, const char* action, const char* preposition, const Argument& tensor) {
    reporter_.report(Rule::kFloatType, where, {}, [&] {
      return text(action, dtype_name(type), preposition, tensor.name, ", which is ", dtype_name(tensor.float_type),
                  ". Pass a ", dtype_name(type), " tensor, or launch the kernel that is built for this one's dtype.");
    });
  }

  Reporter& reporter_;
  const Arguments& arguments_;
  std::vector<Content> blocks_;  // Ends at the last block that has had a type.
  std::unordered_set<uint64_t> loaded_scalars_;
};

}  // namespace ascendc::checker
