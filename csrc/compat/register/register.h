// Lets a project's TensorFlow plugin compile. Only the vendor's graph engine loads one, so this records nothing.
#pragma once

#include <ascendc/op_host.h>

namespace ge {
class Operator;
}

namespace domi {

using Status = uint32_t;
enum FrameworkType { CAFFE, MINDSPORE, TENSORFLOW, ONNX };

inline Status AutoMappingByOpFn(const ge::Operator&, ge::Operator&) { return 0; }

struct OpRegistrationData {
  OpRegistrationData& FrameworkType(domi::FrameworkType) { return *this; }
  OpRegistrationData& OriginOpType(const char*) { return *this; }
  OpRegistrationData& ParseParamsByOperatorFn(Status (*)(const ge::Operator&, ge::Operator&)) { return *this; }
};

}  // namespace domi

#define ASCENDC_PLUGIN_NAMED(number) ascendc_plugin_##number
#define ASCENDC_PLUGIN(number) ASCENDC_PLUGIN_NAMED(number)
#define REGISTER_CUSTOM_OP(name)                                                                \
  static const ::domi::OpRegistrationData ASCENDC_PLUGIN(__COUNTER__) __attribute__((unused)) = \
      ::domi::OpRegistrationData()
