// These macros list a template entry's instantiations for the vendor's build. This SDK builds each one on demand.
#pragma once

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)
