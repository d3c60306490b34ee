// Binds the checker's options, and the calls that tell it about ops and graphed callables.
#pragma once

#include "devices.h"
#include "fast_function.h"
#include "tasks.h"

namespace ascendc::python {

inline void bind_checker(py::module_& module) {
  module.attr("is_checking") = fast_predicate([] { return ascendc_is_checking() != 0; });
  module.def("check_options", [] {
    const AscendcCheckOptions options = ascendc_check_options();
    return std::tuple(options.is_on != 0, options.is_strict != 0, options.ignored);
  });
  module.def("set_check_options", [](bool is_on, bool is_strict, uint64_t ignored) {
    check(ascendc_set_check_options({is_on, is_strict, ignored}));
  });
  module.def("rule_names", [] {
    std::vector<std::string> names;
    while (const char* name = ascendc_rule_name(names.size())) names.push_back(name);
    return names;
  });
  module.attr("wants_op_calls") = fast_predicate([] { return ascendc_is_checking() || is_capturing(); });
  module.attr("is_observed") = fast_predicate([] { return ascendc_wants_to_check_work() || ascendc_is_profiling(); });
  module.def("op_begin", [](const char* name, const std::vector<UsedTensor>& arguments) {
    ascendc_op_begin(name, /*is_declared=*/1, operands_from(arguments).data(), arguments.size());
  });
  module.def("op_set_outputs", [](const std::vector<UsedTensor>& outputs) {
    ascendc_op_set_outputs(operands_from(outputs).data(), outputs.size());
  });
  module.def("op_end", [](bool has_succeeded) { check(ascendc_op_end(has_succeeded)); });
  module.def("generation_of", [](uintptr_t address) {
    AscendcAllocation live;
    return ascendc_find_allocation(reinterpret_cast<const void*>(address), &live) ? live.generation : 0;
  });
  module.def("mark_outdated", [](uintptr_t address, uint64_t generation) {
    ascendc_mark_outdated(reinterpret_cast<const void*>(address), generation);
  });
  module.def("note_graphed_call", [](const char* difference, uintptr_t address, size_t bytes) {
    check(ascendc_note_graphed_call(difference, reinterpret_cast<const void*>(address), bytes));
  });
}

}  // namespace ascendc::python
