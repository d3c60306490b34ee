// Runs one block of a kernel under observers, and prints each instruction that the kernel reports.
// With the argument "throw", the first of two observers throws at the kernel's Add.
#include <ascendc/exports.h>
#include <kernel_operator.h>

#include <iostream>
#include <stdexcept>
#include <string>

#include "block_observers.h"

using namespace AscendC;
namespace lang = ascendc::lang;

// Shows whether the kernel returned. A kernel that an observer stops must not be unwound.
struct UnwindDetector {
  ~UnwindDetector() { std::cout << "returned\n"; }
};

float memory[256];

#ifdef __DAV_C220_CUBE__
void kernel() {
  const lang::Local<float> l1{0, 0, ASCENDC_L1 << 8}, l0a{0, 0, ASCENDC_L0A << 8};
  lang::copy({"forwards", lang::Site::here()}, l0a, {32}, l1 + 8, {32});
  lang::copy({"backwards", lang::Site::here()}, l1, {32}, l0a, {32});
}
#else
void kernel() {
  UnwindDetector detector;
  GlobalTensor<float> gm;
  gm.SetGlobalBuffer(memory);
  const LocalTensor<float> a(TPosition::VECCALC, 0, 256), b = a[256], c = a[512];
  DataCopy(a, gm, 256);
  DataCopyPad(b, gm, {2, 20, 12, 0, 0}, {false, 0, 0, 0});
  SetFlag<HardEvent::MTE2_V>(3);
  WaitFlag<HardEvent::MTE2_V>(3);
  Add(c, a, b, 130);
  Abs(c, a, 16, 3, {2, 1, 8, 4});
  Exp(c, a, 64);
  Tanh(c, a, 65);
  BlockReduceSum(c, a, 2, 64, 1, 1, 8);
  ReduceSum(c, a, b, 200);
  Sort32(c, a, b.ReinterpretCast<uint32_t>(), 2);
  PipeBarrier<PIPE_V>();
  gm.SetValue(1, a.GetValue(2));
  DataCopy(b, a, 8);
  SetAtomicAdd<float>();
  DataCopy(gm, c, {2, 1, 0, 3});
}
#endif

const char* name_of(lang::CostClass cost) {
  using lang::CostClass;
  // clang-format off
  switch (cost) {
    case CostClass::kIncluded: return "included";
    case CostClass::kRoutine: return "routine";
    case CostClass::kScalar: return "scalar";
    case CostClass::kSync: return "sync";
    case CostClass::kCopy: return "copy";
    case CostClass::kUnary: return "unary";
    case CostClass::kBinary: return "binary";
    case CostClass::kTranscendental: return "transcendental";
    case CostClass::kBlockReduce: return "block-reduce";
    case CostClass::kSort: return "sort";
    default: return "other";
  }
  // clang-format on
}

struct Recorder : lang::BlockObserver {
  void on_instruction(const lang::Instruction& instruction) override {
    std::cout << instruction.call.site.line << ' ' << instruction.call.name << ' ' << lang::kPipeNames[instruction.pipe]
              << ' ' << name_of(instruction.cost) << ' ' << instruction.repeats;
    for (uint32_t index = 0; index < instruction.access_count; ++index) {
      const auto [use, place, extent, block_stride] = instruction.accesses[index];
      const uint64_t origin = place.space == ASCENDC_GM ? reinterpret_cast<uintptr_t>(memory) : 0;
      std::cout << ", " << "rwa"[static_cast<int>(use)] << ' ' << lang::kSpaces[place.space].name << '+'
                << place.address - origin << ' ' << extent.bytes;
      if (extent.count > 1) std::cout << 'x' << extent.count << '/' << extent.pitch;
    }
    if (const lang::Flag& flag = instruction.flag; flag.from != flag.to) {
      std::cout << ", " << lang::kPipeNames[flag.from] << '_' << lang::kPipeNames[flag.to] << ' ' << flag.id;
    }
    std::cout << '\n';
  }
};

struct Thrower : lang::BlockObserver {
  void on_instruction(const lang::Instruction& instruction) override {
    if (instruction.call.name == std::string("Add")) throw std::runtime_error("no Add");
  }
};

int main(int argument_count, char**) {
  alignas(64) static uint8_t ub[4096 + 32];
  char fault[256] = "";
  AscendcCore core{};
  core.size = sizeof(core);
  core.block_count = 1;
  core.memory[ASCENDC_UB] = core.memory[ASCENDC_L1] = core.memory[ASCENDC_L0A] = {ub, 4096};
  core.cores_per_block[lang::kThisCore] = 1;
  core.fault = fault, core.fault_capacity = sizeof(fault);
  core.checkpoint = [] {};

  std::exception_ptr error;
  ascendc::runtime::BlockObservers observers(core, error);
  observers.add(argument_count > 1 ? std::make_shared<Thrower>() : nullptr);
  observers.add(std::make_shared<Recorder>());
  core.observer = static_cast<lang::BlockObserver*>(&observers);

  const uint64_t no_arguments[1] = {};
  const int status = ascendc::exports::of_kernel<kernel>().code.vector_entry(&core, no_arguments);
  std::cout << "status " << status << (fault[0] ? ": " : "") << fault << '\n';
  try {
    if (error) std::rethrow_exception(error);
  } catch (const std::runtime_error& thrown) {
    std::cout << thrown.what() << '\n';
  }
}
