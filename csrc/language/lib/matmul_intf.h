// The Matmul object, which multiplies matrices of any size, and the macro that registers it.
#pragma once

#include <ascendc/matmul/object.h>

namespace matmul {

// A vector core's object, unless the source defines ASCENDC_CUBE_ONLY.
template <class A, class B = A, class C = A, class Bias = C, const auto& config = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
class Matmul : public ascendc::lang::MatmulObject<A, B, C, Bias, config, Callbacks> {};

// A cube core's own object.
template <class A, class B = A, class C = A, class Bias = C, const auto& config = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
class MatmulImpl : public ascendc::lang::MatmulObject<A, B, C, Bias, config, Callbacks> {
 public:
  MatmulImpl() { this->assign_to(ASCENDC_CUBE_CORE); }
};

}  // namespace matmul

namespace ascendc::lang {

// Each object may be followed by its tiling.
ASCENDC_INLINE void assign_objects(AscendcCoreKind) {}

template <class Object, class... Rest>
ASCENDC_INLINE void assign_objects(AscendcCoreKind owner, Object& object, Rest&&... rest) {
  object.assign_to(owner);
  const auto go_on = [&](auto&& next, auto&&... others) __attribute__((always_inline)) {
    if constexpr (std::is_convertible_v<decltype(next), const TCubeTiling*>) {
      object.Init(next), assign_objects(owner, others...);
    } else {
      assign_objects(owner, next, others...);
    }
  };
  if constexpr (sizeof...(Rest) != 0) go_on(rest...);
}

// Returns whether this core is done. On the chip, a cube core serves the vector cores' objects until those cores end.
template <AscendcCoreKind owner, class... Objects>
ASCENDC_INLINE bool register_matmul(Site site, const AscendC::TPipe*, const void* workspace, Objects&&... objects) {
  mark_cube_work();
  if constexpr (owner == ASCENDC_VECTOR_CORE) mark_vector_work();
  const Call call{"REGIST_MATMUL_OBJ", site};
  if (owner == ASCENDC_VECTOR_CORE || !ascendc_on_cube) require_other_core(call);
  if (BlockObserver* const observer = engine::observer(); observer && owner == ASCENDC_VECTOR_CORE)
    observer->on_matmul_registration(call, workspace);
  if (owner == ASCENDC_VECTOR_CORE && ascendc_on_cube) return true;
  assign_objects(owner, objects...);
  return false;
}

}  // namespace ascendc::lang

// With ASCENDC_CUBE_ONLY, the cube core makes the calls. Any vector cores go on too, and skip them.
#ifdef ASCENDC_CUBE_ONLY
#define ASCENDC_MATMUL_OWNER ASCENDC_CUBE_CORE
#else
#define ASCENDC_MATMUL_OWNER ASCENDC_VECTOR_CORE
#endif

#define REGIST_MATMUL_OBJ(...)                                                                              \
  if (::ascendc::lang::register_matmul<ASCENDC_MATMUL_OWNER>(::ascendc::lang::Site::here(), __VA_ARGS__)) { \
    return;                                                                                                 \
  }
