// These list the instantiations of a template entry for the vendor's build. Here each is built when it is asked for.
#pragma once

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)
