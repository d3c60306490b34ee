// The float-type rule: data of one float type must not be used as another.
#include "float_types.h"

#include <algorithm>
#include <cstring>

namespace ascendc::checker {
namespace {

using lang::kBlockBytes;

int float_type_of(const lang::Place& place) {
  if (!place.is_float) return 0;
  if (place.element_bits == 16) return place.is_bfloat ? ASCENDC_HOLDS_BFLOAT16 : ASCENDC_HOLDS_FLOAT16;
  return place.element_bits == 32 ? ASCENDC_HOLDS_FLOAT32 : ASCENDC_HOLDS_FLOAT64;
}

// A workspace has no type, since a kernel may keep anything there.
int float_type_of(const Argument* argument) {
  return argument != nullptr && argument->kind != Argument::Kind::kScratch ? argument->float_type : 0;
}

const char* dtype_name(int type) {
  return type == ASCENDC_HOLDS_FLOAT16    ? "float16"
         : type == ASCENDC_HOLDS_BFLOAT16 ? "bfloat16"
         : type == ASCENDC_HOLDS_FLOAT32  ? "float32"
                                          : "float64";
}

std::string remedy_for(int type) {
  return text("Pass a ", dtype_name(type), " tensor, or launch the kernel that is built for this one's dtype.");
}

uint64_t bits_at(const void* value, const lang::Place& place) {
  uint64_t bits = 0;
  std::memcpy(&bits, value, place.element_bits / 8);
  return bits;
}

uint32_t blocks_up_to(uint32_t end) { return (end + kBlockBytes - 1) / kBlockBytes; }

}  // namespace

FloatTypes::FloatTypes(Reporter& reporter, const Arguments& arguments) : reporter_(reporter), arguments_(arguments) {}

void FloatTypes::overwrite(uint32_t begin, uint32_t end) {
  const size_t stop = std::min<size_t>(blocks_up_to(end), blocks_.size());
  for (size_t block = begin / kBlockBytes; block < stop; ++block) blocks_[block] = {};
}

void FloatTypes::copy_in(const Argument* source, uint32_t begin, uint32_t end) {
  const int type = float_type_of(source);
  if (type == 0) return;
  blocks_.resize(std::max<size_t>(blocks_.size(), blocks_up_to(end)));
  std::fill(blocks_.begin() + begin / kBlockBytes, blocks_.begin() + blocks_up_to(end), Content{type, source});
}

void FloatTypes::copy_within(uint32_t target, uint32_t source, uint32_t bytes) {
  if ((target | source) % kBlockBytes != 0) return;
  blocks_.resize(std::max<size_t>(blocks_.size(), blocks_up_to(std::max(target, source) + bytes)));
  std::memmove(blocks_.data() + target / kBlockBytes, blocks_.data() + source / kBlockBytes,
               bytes / kBlockBytes * sizeof(Content));
}

void FloatTypes::copy_out(const Where& where, const Argument* target, uint32_t begin, uint32_t end) {
  const size_t stop = std::min<size_t>(blocks_up_to(end), blocks_.size());
  const int wanted = float_type_of(target);
  for (size_t block = begin / kBlockBytes; wanted != 0 && block < stop; ++block) {
    const Content& content = blocks_[block];
    if (content.type != 0 && content.type != wanted && !content.source)
      return check_result(where, target, content.type);
  }
}

void FloatTypes::read(const Where& where, const lang::Place& place, uint32_t begin, uint32_t end) {
  const size_t stop = std::min<size_t>(blocks_up_to(end), blocks_.size());
  const int type = float_type_of(place);
  for (size_t block = begin / kBlockBytes; type != 0 && block < stop; ++block) {
    const Content& content = blocks_[block];
    if (content.source == nullptr || content.type == type) continue;
    return reporter_.report(Rule::kFloatType, where, {}, [&] {
      return text("computes in ", dtype_name(type), " on data from ", content.source->name, ", which is ",
                  dtype_name(content.type), ". ", remedy_for(type));
    });
  }
}

// A partly written block may hold two types, so only whole blocks get one.
void FloatTypes::write(const lang::Place& place, uint32_t begin, uint32_t end) {
  const int type = float_type_of(place);
  if (type == 0 || blocks_up_to(begin) >= end / kBlockBytes) return;
  blocks_.resize(std::max<size_t>(blocks_.size(), end / kBlockBytes));
  std::fill(blocks_.begin() + blocks_up_to(begin), blocks_.begin() + end / kBlockBytes, Content{type, nullptr});
}

void FloatTypes::load_scalar(const lang::Place& place, const void* value) {
  const int type = float_type_of(place);
  const auto has_another_type = [type](const Argument& argument) {
    return float_type_of(&argument) != 0 && argument.float_type != type;
  };
  if (type != 0 && std::any_of(arguments_.all().begin(), arguments_.all().end(), has_another_type)) {
    loaded_scalars_.insert(bits_at(value, place));
  }
}

void FloatTypes::store_scalar(const Where& where, const Argument* target, const lang::Place& place, const void* value) {
  if (!place.is_float) return;
  const uint64_t bits = bits_at(value, place);
  // Zero has the same bits in every type.
  if (bits != 0 && loaded_scalars_.count(bits) == 0) check_result(where, target, float_type_of(place));
}

void FloatTypes::check_result(const Where& where, const Argument* target, int type) {
  if (float_type_of(target) == 0 || target->float_type == type) return;
  reporter_.report(Rule::kFloatType, where, {}, [&] {
    return text("writes results in ", dtype_name(type), " to ", target->name, ", which is ",
                dtype_name(target->float_type), ". ", remedy_for(type));
  });
}

}  // namespace ascendc::checker
