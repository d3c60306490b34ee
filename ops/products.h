// What the kernels that use the Matmul object share.
#pragma once

#include "lib/matmul_intf.h"
#include "transfer.h"

namespace tiles {

template <class T, bool kIsTransposed = false>
using InGm = matmul::MatmulType<TPosition::GM, CubeFormat::ND, T, kIsTransposed>;

// Multiplies row-major matrices of T into floats. An A2's cube core cannot write to UB, so the sums go through GM.
template <class T, bool kTransposesB>
using Product = matmul::Matmul<InGm<T>, InGm<T, kTransposesB>, InGm<float>>;

template <class T>
__aicore__ inline GlobalTensor<T> TensorAt(GM_ADDR start, uint64_t offset = 0) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(start) + offset);
  return tensor;
}

// On a vector core of a mixed kernel, GetBlockIdx counts vector cores, but GetBlockNum still counts blocks.
__aicore__ inline uint32_t VectorCoreCount() { return GetBlockNum() * GetTaskRation(); }

// Numbers each block's first vector core before any second one, so that a few tasks spread over all the cube cores.
__aicore__ inline uint32_t FirstTask() { return GetSubBlockIdx() * GetBlockNum() + GetBlockIdx() / GetTaskRation(); }

// This vector core's own part of the workspace.
__aicore__ inline GM_ADDR OwnWorkspace(GM_ADDR workspace, uint64_t bytes_per_core) {
  return GetUserWorkspace(workspace) + GetBlockIdx() * bytes_per_core;
}

}  // namespace tiles
