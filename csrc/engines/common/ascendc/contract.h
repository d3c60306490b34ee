// Everything that an engine supplies to the language. An engine runs the language's primitives on some processor. It is
// a folder with an <ascendc/engine.h>, which includes this file and defines each function that it declares. The include
// path selects the engine.
//
// A kernel runs as a number of blocks. Each has a vector core of its own, or a cube core, or both kinds. A core has its
// own memories, such as UB, and shares global memory (GM). The language checks bounds and tells the observer before it
// calls a primitive, so an engine only moves and computes. Primitives must take effect in program order.
#pragma once

#include <ascendc/block_observer.h>

#include "element_functions.h"
#include "lanes.h"
#include "matrices.h"

// The attribute of a function that reports a fault. A build in which `fault` returns defines this as empty.
#ifndef ASCENDC_FAULTS
#define ASCENDC_FAULTS [[noreturn]]
#endif

namespace AscendC {
class TPipe;
}

namespace ascendc::engine {

using lang::Call, lang::Extent, lang::kBlockBytes, lang::Lanes, lang::Mask, lang::Repeated;

// A number of elements or bytes in UB, in the width of the processor's registers.
#ifdef __CUDACC_RTC__
using Count = uint32_t;
#else
using Count = size_t;
#endif

// The core that runs this block.
inline uint32_t block_index();
inline uint32_t block_count();
inline uint8_t* ub();
inline uint32_t ub_bytes();  // How much of UB this launch can access.
inline uint64_t system_workspace_bytes();
// One of the core's memories other than UB.
inline AscendcLocalMemory memory(AscendcSpace space);

// State that one call leaves for a later one, such as the vector mask. A field converts to T and is assigned from T.
template <class T, int kInitial, int kNumber>
struct StateField;
inline lang::Registers<StateField>& registers();

// The TPipe that GetTPipePtr() returns. `forget_pipe` does nothing unless it is given the live one.
inline AscendC::TPipe* live_pipe();
inline void adopt_pipe(AscendC::TPipe* pipe);
inline void forget_pipe(const AscendC::TPipe* pipe);

// Faults unless the kernel may access these bytes of GM, through a tensor that starts at `buffer_base`.
inline void check_access(Call call, const void* buffer_base, const void* address, uint64_t bytes);
// The kernel has been given a raw pointer into UB, whose accesses the engine will not see.
inline void expose();
// Later reads through raw pointers must see what other blocks have written to GM.
inline void refresh_scalar_cache();

// Blocks share counters, which start at 0. `signal` adds 1 and returns the new value. `await` returns null once the
// counter has reached `value`, or else the reason why it never will.
inline uint64_t signal(Call call, uint64_t counter);
inline const char* await(uint64_t counter, uint64_t value);

// The InitBuffer that first went past the end of UB, and how many bytes are reserved in all. Otherwise zeros.
struct ExcessReservation {
  const char* file;
  int line;
  uint32_t bytes;
};

enum class Route { kFromGm, kToGm, kWithinCore };

// Copies bursts of bytes between GM and the core's memories, or among those. The extents differ at most in pitch. In an
// atomic mode, a copy to GM combines elements of type T with those already there.
inline void copy(Route route, void* target, Extent to, const void* source, Extent from);
inline bool has_atomic_mode();
inline void clear_atomic_mode();

// clang-format off
template <class T, class Combine> void set_atomic_mode();

// One element of UB or GM. An address in GM may be misaligned.
template <class T> T load(const T* address);
template <class T> void store(T* address, T value);

// dst[i] = element(sources[i]...), with 16-bit floats widened to float. Operands may overlap. As on the chip, each
// 256-byte repeat is then read before it is written. The second form takes strides and a mask.
template <class D, class Element, class... S> void map(D* dst, Count count, Element element, const S*... sources);
template <class D, class Element, class... S>
void map(Repeated<D> dst, const Lanes& lanes, Element element, Repeated<S>... sources);
// dst[i] = element(i), in UB or GM.
template <class T, class Element> void generate(T* dst, uint64_t count, Element element);
// Combines every element(source[i]), in an order that depends only on the count.
template <class T, class Combine, class Element>
float reduce(const T* source, Count count, Combine combine, Element element);
// Combines each kGroup lanes, and stores result(total, the first lane that equals it), `pitch` bytes apart per repeat.
template <uint32_t kGroup, class T, class Combine, class Result>
void reduce_groups(uint8_t* dst, uint32_t pitch, const Lanes& lanes, Combine combine, Result result,
                   Repeated<T> source);
// The position of the first element that matches, or `count`.
template <class T, class Matches> uint32_t find(const T* source, Count count, Matches matches);
// dst[i] = the element of UB at `base` plus offsets[i] bytes. Each repeat is read before it is written.
template <class T> void gather(T* dst, Count count, uint32_t base, const uint32_t* offsets);
// Fills runs of `lanes` elements at byte offsets to(run), from byte offsets from(run, lane). The operands may overlap.
template <class T, class To, class From>
void rearrange(uint8_t* dst, Count dst_bytes, To to, uint32_t runs, uint32_t lanes, const uint8_t* source,
               Count source_bytes, From from);
// Calls use(position), where position(n) is that of the element with the n-th highest key. Ties keep their order.
template <class T, class Key, class User> void sort(const T* source, Count count, Key key, User use);

// target(r, c) = element(source(r, c)), with 16-bit floats widened to float. With element::Same and one type, it moves
// bits. The operands are in any memories. They do not overlap, unless they are the same and `element` is constant.
template <class D, class S, class Element>
void convert(lang::MatrixView<D> target, lang::MatrixView<const S> source, Element element, lang::Store store);
// c(i, j) = element(the sum over p of a(i, p) * b(p, j), j). The sum has the type lang::Sum<T>, and an order that depends
// only on the operands' shapes and layouts. `is_hf32` rounds floats first. The operands are in any memories.
template <class D, class T, class Element>
void multiply(lang::MatrixView<D> c, lang::MatrixView<const T> a, lang::MatrixView<const T> b, Element element,
              lang::Store store, bool is_hf32);
// clang-format on

// These two format as printf does, and `fault` then ends the block and fails the launch. Each engine declares them
// itself, since a CPU takes C varargs where a GPU needs a template:
//   ASCENDC_FAULTS void fault(Call call, const char* format, ...);
//   int print(const char* format, ...);

}  // namespace ascendc::engine

// Optional parts, most of which serve one engine's optimisation. To replace one, an engine declares the same name in
// ascendc::engine before any use of it. That hides the default, which is found only through the using-directive below.
namespace ascendc::engine_defaults {

inline constexpr bool kNeedsAlignment = false;  // The language must refuse a misaligned element of UB.

// For a build in which every block is one vector core, and every LocalTensor is in UB.
inline constexpr bool kHasOnlyUb = true;
constexpr uint32_t sub_block_index() { return 0; }
constexpr uint32_t cores_per_block(AscendcCoreKind kind) { return kind == ASCENDC_VECTOR_CORE; }

// The block's observer, such as the checker, or null.
constexpr lang::BlockObserver* observer() { return nullptr; }
// False in host code, which shares its printf with the kernels in the same file.
constexpr bool is_in_kernel() { return true; }
// Whether `print` needs an integer for %d in 32 bits. Otherwise it gets 64, which suits %d and %ld alike.
inline constexpr bool kPrintsNarrowIntegers = false;
ASCENDC_INLINE bool has_live_pipe() { return engine::live_pipe() != nullptr; }

// For an engine that gives a launch only as much UB as it reserves: the chip's full size, and each InitBuffer.
ASCENDC_INLINE uint32_t ub_capacity() { return engine::ub_bytes(); }
ASCENDC_INLINE void reserve(uint32_t /*address*/, uint32_t /*count*/, uint32_t /*bytes_each*/) {}

// The result of an integer division that has none. An engine may instead fail the block, if the block uses the result.
ASCENDC_INLINE uint64_t placeholder_for(lang::Site, bool /*is_by_zero*/, bool /*is_of_zero*/) { return 0; }

// For an engine that can remember why a tensor lies outside UB, so that the fault for an access to it can say so.
ASCENDC_INLINE engine::ExcessReservation excess_reservation() { return {}; }
ASCENDC_INLINE void set_excess_reservation(engine::ExcessReservation) {}

// For an engine that defers copies. `flush` comes before any access to UB but that of a copy, or a counted map or
// reduce. After `finish_copies_out`, other blocks must see this block's earlier copies to GM.
ASCENDC_INLINE void flush(const void* /*address*/, uint64_t /*bytes*/) {}
ASCENDC_INLINE void finish_copies_out() {}

// As `check_access`, but an engine may raise the fault later if it skips the copy.
ASCENDC_INLINE void check_source_of_copy(lang::Call call, const void* base, const void* address, uint64_t bytes) {
  engine::check_access(call, base, address, bytes);
}

// Comes with each access to GM, since the kernel may be in a loop that waits for another block's write.
ASCENDC_INLINE void allow_for_polling(lang::Call) {}

// For an engine whose UB is not memory. `handle` makes the operand that copy, load, store, generate and the counted map
// and reduce receive, and the engine overloads those for its type. `pointer_to` converts it back for other primitives.
template <class T>
ASCENDC_INLINE T* handle(lang::Call, T* pointer, uint32_t /*address*/, uint32_t /*buffer_base*/, uint64_t /*bytes*/) {
  return pointer;
}

template <class T>
ASCENDC_INLINE const T* pointer_to(const T* operand) {
  return operand;
}

// For an engine that tracks the buffers of a queue that has several. Without rotation, AllocTensor takes the first free
// buffer. `on_buffer_handed_out` returns the buffer_base for the tensor that AllocTensor or DeQue gives out.
inline constexpr bool kQueuesRotateBuffers = true;
ASCENDC_INLINE void on_buffer_allocated(uint32_t /*buffer_base*/) {}
ASCENDC_INLINE uint32_t on_buffer_handed_out(uint32_t buffer_base) { return buffer_base; }

}  // namespace ascendc::engine_defaults

namespace ascendc::engine {
using namespace engine_defaults;
}

// Two more things lie outside ascendc::engine. An engine with faster maths defines ASCENDC_HAS_NATIVE_MATH, which
// element_functions.h reads. And each has an <ascendc/exports.h>, which turns a kernel into an entry point.
namespace ascendc::exports {

// The size of the tiling data at `address`, if that is the kernel's last argument. Otherwise the largest number.
inline uint64_t bytes_supplied_at(const void* address);

}  // namespace ascendc::exports
