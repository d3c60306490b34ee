// Binds graphs, and the task groups and external events with which a captured graph is updated.
#pragma once

#include "devices.h"

namespace ascendc::python {

// Owns one object of the C ABI, and converts to its pointer.
template <class T, auto destroy>
class Owner {
 public:
  explicit Owner(T* object) : object_(object) {}
  Owner(const Owner&) = delete;
  ~Owner() { destroy(object_); }

  operator T*() const { return object_; }

 private:
  T* const object_;
};

using Graph = Owner<AscendcGraph, ascendc_graph_destroy>;
using TaskGroup = Owner<AscendcTaskGroup, ascendc_task_group_destroy>;
using ExternalEvent = Owner<AscendcExternalEvent, ascendc_external_event_destroy>;
using Pool = std::pair<uint64_t, uint64_t>;  // The fields of an AscendcPoolId.

// Returns the capture's id.
inline uint64_t begin_capture(const Graph& graph, Pool pool, int mode) {
  check(ascendc_graph_begin(graph, current_stream(), {pool.first, pool.second}, static_cast<AscendcCaptureMode>(mode)));
  return ascendc_stream_capture_id(current_stream());
}

inline void replay(const Graph& graph) {
  AscendcStream* stream = current_stream();
  check_without_gil([&] { return ascendc_graph_replay(graph, stream); });
}

inline Pool pool_of(const Graph& graph) {
  const auto id = output_of<AscendcPoolId>(ascendc_graph_pool, static_cast<AscendcGraph*>(graph));
  return {id.own, id.shared};
}

inline py::list nodes_of(const Graph& graph) {
  py::list nodes;
  check(ascendc_graph_visit(graph, &nodes, [](void* list, const AscendcNode* node) {
    py::list operands;
    for (const auto* operand = node->operands; operand != node->operands + node->operand_count; ++operand) {
      operands.append(py::make_tuple(operand->name, reinterpret_cast<uintptr_t>(operand->address), operand->bytes,
                                     int{ascendc_owner_of(operand)}));
    }
    static_cast<py::list*>(list)->append(py::make_tuple(node->name, node->op_name, decoded(node->scalars),
                                                        decoded(node->site), node->stream_id, node->blocks,
                                                        node->task_group, operands));
  }));
  return nodes;
}

template <AscendcEventAction action>
void submit_event(const ExternalEvent& event, uintptr_t stream) {
  check(ascendc_external_event_submit(event, action, stream_at(stream)));
}

inline void bind_graphs(py::module_& module) {
  py::class_<Graph>(module, "Graph")
      .def(py::init([] { return new Graph(output_of<AscendcGraph*>(ascendc_graph_create)); }))
      .def("begin", &begin_capture)
      .def("end", [](const Graph& graph) { check(ascendc_graph_end(graph, current_stream())); })
      .def("replay", &replay)
      .def("reset", [](const Graph& graph) { check(ascendc_graph_reset(graph)); })
      .def("pool", &pool_of)
      .def("nodes", &nodes_of);
  module.def("new_shared_pool", [] { return Pool{0, ascendc_new_shared_pool().shared}; });

  py::class_<TaskGroup>(module, "TaskGroup");
  module.def("task_group_begin", [](uintptr_t stream) { check(ascendc_task_group_begin(stream_at(stream))); });
  module.def("task_group_end", [](uintptr_t stream) {
    return new TaskGroup(output_of<AscendcTaskGroup*>(ascendc_task_group_end, stream_at(stream)));
  });
  module.def("task_update_begin", [](uintptr_t stream, const TaskGroup& group) {
    check(ascendc_task_update_begin(stream_at(stream), group));
  });
  module.def("task_update_end",
             [](uintptr_t stream) { check_without_gil([&] { return ascendc_task_update_end(stream_at(stream)); }); });
  module.def("task_update_abandon", [](uintptr_t stream) { check(ascendc_task_update_abandon(stream_at(stream))); });

  py::class_<ExternalEvent>(module, "ExternalEvent")
      .def(py::init([] { return new ExternalEvent(output_of<AscendcExternalEvent*>(ascendc_external_event_create)); }))
      .def("record", &submit_event<ASCENDC_EVENT_RECORD>)
      .def("wait", &submit_event<ASCENDC_EVENT_WAIT>)
      .def("reset", &submit_event<ASCENDC_EVENT_RESET>);
}

}  // namespace ascendc::python
