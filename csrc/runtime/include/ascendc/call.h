// Identifies one AscendC call in a kernel, for error messages and for observers.
#pragma once

#include <stdint.h>

#define ASCENDC_INLINE inline __attribute__((always_inline))

namespace ascendc::lang {

// A line of a kernel. Every call ends in a defaulted Site, which compiles to nothing outside error paths and hooks.
class Site {
 public:
  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return Site(Tag{}, file, line);
  }

  const char* file;
  int line;

 private:
  struct Tag {};  // Keeps a kernel's braced parameter lists from converting to a Site.
  constexpr Site(Tag, const char* file, int line) : file(file), line(line) {}
};

// The last parameter of every AscendC call. It declares `site`, which holds the line of the kernel that made the call.
#define ASCENDC_SITE ::ascendc::lang::Site site = ::ascendc::lang::Site::here()

// Groups the chip's instructions by how long one repeat takes.
enum class CostClass : uint8_t {
  kDefault,   // Only in a Call: each primitive picks the class from its pipe and its operands.
  kIncluded,  // Not an instruction. The event lists further accesses of an instruction that has the same call serial.
  kRoutine,   // A library routine, which on the chip is an unknown number of instructions for each repeat.
  kScalar,
  kSync,
  kCopy,
  kUnary,  // The vector unit's simple instructions, by the number of tensors that they read: up to 1, 2 or 3.
  kBinary,
  kTernary,
  kDivide,
  kTranscendental,
  kPairReduce,
  kBlockReduce,
  kWholeReduce,
  kRearrange,
  kGather,
  kSort,
  kMerge,
  kProduct,  // The cube unit's. A repeat is 16 by 16 by 16 elements.
};

// Only a build with ASCENDC_INSTRUMENTED holds the hooks that report to observers, and the data that the hooks need.
#ifdef ASCENDC_INSTRUMENTED
inline constexpr bool kIsInstrumented = true;
inline thread_local uint32_t calls_made = 0;
ASCENDC_INLINE uint32_t next_serial() { return ++calls_made; }
using DeclaredCost = CostClass;
#else
inline constexpr bool kIsInstrumented = false;
constexpr uint32_t next_serial() { return 0; }
struct DeclaredCost {
  constexpr DeclaredCost(CostClass) {}
  constexpr operator CostClass() const { return CostClass::kDefault; }
};
#endif

struct Call {
#ifndef __CUDACC_RTC__
  ASCENDC_INLINE Call(const char* name, Site site) : name(name), site(site) {}
  // Copies field by field. Otherwise g++ builds the whole struct in memory before each check, in case the check faults.
  ASCENDC_INLINE Call(const Call& other)
      : name(other.name), site(Site::here(other.site.file, other.site.line)), serial(other.serial), cost(other.cost) {}
  Call& operator=(const Call&) = default;
#endif

  const char* name;
  Site site;
  uint32_t serial = next_serial();          // All the events of one call share this number.
  DeclaredCost cost = CostClass::kDefault;  // For the language's hooks. An observer reads Instruction::cost.
};

}  // namespace ascendc::lang
