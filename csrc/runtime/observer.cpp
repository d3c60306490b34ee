#include "observer.h"

#include "devices/device.h"
#include "error.h"

namespace ascendc::runtime {

void add_observer(Observer& observer) {
  Device::instance().require(Device::Feature::kObservers);
  for (auto& slot : observer_slots) {
    if (Observer* empty = nullptr; slot.compare_exchange_strong(empty, &observer)) return void(++observer_count);
  }
  fail(ASCENDC_ERROR, "The runtime has room for ", std::size(observer_slots), " observers. Remove one first.");
}

void remove_observer(Observer& observer) {
  for (auto& slot : observer_slots) {
    if (Observer* expected = &observer; slot.compare_exchange_strong(expected, nullptr)) --observer_count;
  }
}

}  // namespace ascendc::runtime
