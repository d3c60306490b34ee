// These macros list a template entry's instantiations for the vendor's build. This SDK builds each one on demand.
#pragma once

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)

#define GET_TPL_TILING_KEY(...)                                                                                   \
  [] {                                                                                                            \
    static_assert(false, "Template tiling keys are not supported. Use SetTilingKey with TILING_KEY_IS instead."); \
    return 0ULL;                                                                                                  \
  }()
