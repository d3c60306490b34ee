// How an operator-project kernel receives its tiling data, tiling key and workspace.
//
// The macros expand to marker identifiers, each named ascendc_*, which the compiler (frontend/tiling/markers.py) reads
// after preprocessing.
#pragma once

#include <ascendc/exports.h>

#include "primitives.h"

namespace ascendc::lang {

// A launch stub may have split the workspace already, and kernels then treat the user's part as if it were the whole.
inline bool is_user_workspace(GM_ADDR workspace) {
  const uintptr_t system = engine::registers().system_workspace;
  return system != 0 && uintptr_t(workspace) == system + engine::system_workspace_bytes();
}

}  // namespace ascendc::lang

namespace AscendC {

inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) {
  if (ascendc::lang::is_user_workspace(workspace)) return workspace;
  if (auto* const observer = ascendc::engine::observer()) observer->on_workspace(workspace);
  return workspace == nullptr ? nullptr : workspace + ascendc::engine::system_workspace_bytes();
}

inline void SetSysWorkspace(GM_ADDR workspace) {
  if (ascendc::lang::is_user_workspace(workspace)) return;
  if (auto* const observer = ascendc::engine::observer()) observer->on_workspace(workspace);
  ascendc::engine::registers().system_workspace = reinterpret_cast<uintptr_t>(workspace);
}
inline void SetSysWorkspaceForce(GM_ADDR workspace) { SetSysWorkspace(workspace); }
inline GM_ADDR GetSysWorkSpacePtr() { return (GM_ADDR)uintptr_t(ascendc::engine::registers().system_workspace); }

}  // namespace AscendC

using AscendC::GetSysWorkSpacePtr;

namespace ascendc::lang {

struct NoTiling {};

template <class Chosen>
struct Registered {
  static_assert(!std::is_same_v<Chosen, NoTiling>,
                "GET_TILING_DATA has no struct for this tiling key. Pass a tiling_key that one is registered for, or "
                "register a default.");
  using Tiling = Chosen;
};

template <class... Tiling>
inline constexpr bool ascendc_registers_default = true;
template <class... Tiling>
constexpr bool ascendc_registers_for_keys(const char* /*condition*/) {
  return true;
}

// Returns the tiling data at `offset`, or faults if the launch supplied too few bytes.
inline const uint8_t* tiling_bytes(Call call, const void* address, uint64_t offset, uint64_t bytes) {
  if (const uint64_t supplied = exports::bytes_supplied_at(address); supplied < offset + bytes) {
    engine::fault(call,
                  "the kernel reads %llu bytes of tiling data, but the launch gave %llu. Use the struct of this "
                  "entry and tiling key: build it with kernels.struct or, in C++, give its size to SetDataSize.",
                  static_cast<unsigned long long>(offset + bytes), static_cast<unsigned long long>(supplied));
  }
  const Global<const uint8_t> start{static_cast<const uint8_t*>(address) + offset, address};
  return read_all(call, CostClass::kScalar, PIPE_S, start, bytes);
}

template <class Value>
ASCENDC_INLINE void ascendc_read_tiling(Value& value, const void* address, uint64_t offset = 0, ASCENDC_SITE) {
  // An empty struct has a size of 1, but needs no data.
  if constexpr (!std::is_empty_v<Value>) {
    const uint8_t* source = tiling_bytes({"GET_TILING_DATA", site}, address, offset, sizeof(Value));
    __builtin_memcpy(static_cast<void*>(&value), source, sizeof(Value));
  }
}

// A launch stub calls this in place of a kernel whose parameter at `position` is a workspace. It splits off the
// workspace's system part, and gives the kernel the user's part.
template <auto kernel, int position, class = decltype(kernel)>
struct WithWorkspace;

template <auto kernel, int position, class... Parameters>
struct WithWorkspace<kernel, position, void (*)(Parameters...)> {
  static void run(Parameters... arguments) {
    int at = 0;
    (split_if(at++ == position, arguments), ...);
    kernel(arguments...);
  }

  template <class T>
  ASCENDC_INLINE static void split_if(bool is_workspace, T& argument) {
    if constexpr (std::is_same_v<T, GM_ADDR>) {
      if (is_workspace) AscendC::SetSysWorkspace(argument), argument = AscendC::GetUserWorkspace(argument);
    }
  }
};

}  // namespace ascendc::lang

// A kernel is built once for each tiling key, as with the vendor's toolchain.
#ifndef ASCENDC_TILING_KEY
#define ASCENDC_TILING_KEY 0ULL
#endif
// These markers are plain identifiers of value 0, so the macros also work in `#if`, where unknown names are 0.
inline constexpr uint64_t ascendc_key_value = 0, ascendc_key_test = 0;
#define TILING_KEY_VAR (ascendc_key_value + ASCENDC_TILING_KEY)
#define TILING_KEY_IS(key) (ascendc_key_test + (key) == ASCENDC_TILING_KEY)

#define KERNEL_TASK_TYPE(key, type) \
  static_assert(::ascendc::lang::ascendc_task_type(::ascendc::lang::TaskType::type, key));

// These end in a semicolon because kernels often leave theirs out.
#define REGISTER_TILING_DEFAULT(...) static_assert(::ascendc::lang::ascendc_registers_default<__VA_ARGS__>);
#define REGISTER_TILING_FOR_TILINGKEY(condition, ...) \
  static_assert(::ascendc::lang::ascendc_registers_for_keys<__VA_ARGS__>(condition));
#define REGISTER_NONE_TILING

#define GET_TILING_DATA_WITH_STRUCT(Tiling, variable, address) \
  Tiling variable;                                             \
  ::ascendc::lang::ascendc_read_tiling(variable, address);
#define GET_TILING_DATA(variable, address) \
  GET_TILING_DATA_WITH_STRUCT(ascendc_tiling_struct(ASCENDC_TILING_KEY), variable, address)
#define GET_TILING_DATA_MEMBER(Tiling, member, variable, address)             \
  std::remove_cv_t<decltype(static_cast<Tiling*>(nullptr)->member)> variable; \
  ::ascendc::lang::ascendc_read_tiling(variable, address, __builtin_offsetof(Tiling, member));

// The address space of a pointer to tiling data.
#define __tiling_data_ptr__
#define GET_TILING_DATA_PTR_WITH_STRUCT(Tiling, pointer, address)          \
  GET_TILING_DATA_WITH_STRUCT(Tiling, ascendc_copy_for_##pointer, address) \
  Tiling* pointer = &ascendc_copy_for_##pointer;
