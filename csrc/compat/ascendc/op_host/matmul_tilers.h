// The tilers of the cube unit's Matmul. The setters collect a request, and GetTiling checks it and computes the tiling.
#pragma once

#include <acl/acl_base.h>

#include <array>

#include "cube_tiling.h"
#include "matmul_options.h"
#include "tiling_data.h"

namespace matmul_tiling {

// A size of -1 leaves the choice to the tiler.
class MatmulApiTilingBase {
 public:
  MatmulApiTilingBase() = default;
  explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC&) {}
  explicit MatmulApiTilingBase(const PlatformInfo& platform) {
    const auto limit = [](int64_t& room, uint64_t bytes) {
      if (bytes != 0 && bytes < static_cast<uint64_t>(room)) room = static_cast<int64_t>(bytes);
    };
    limit(request_.l1_bytes, platform.l1Size), limit(request_.ub_bytes, platform.ubSize);
    limit(request_.l0a_bytes, platform.l0ASize), limit(request_.l0b_bytes, platform.l0BSize);
    limit(request_.l0c_bytes, platform.l0CSize);
  }
  virtual ~MatmulApiTilingBase() = default;

  // The kernel decides the positions and the transposes, and in public projects its host often names others.
  int32_t SetAType(TPosition, CubeFormat format, DataType type, bool /*is_transposed*/ = false) {
    return a_ = {format, type}, 0;
  }
  int32_t SetBType(TPosition, CubeFormat format, DataType type, bool /*is_transposed*/ = false) {
    return b_ = {format, type}, 0;
  }
  int32_t SetCType(TPosition, CubeFormat format, DataType type) { return c_ = {format, type}, 0; }
  int32_t SetBias(bool has_bias = false) { return request_.has_bias = has_bias, 0; }
  int32_t EnableBias(bool has_bias = false) { return SetBias(has_bias); }

  int32_t SetShape(int32_t m, int32_t n, int32_t k) {
    return request_.m.extent = m, request_.n.extent = n, request_.k.extent = k, 0;
  }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb = -1) {
    return request_.original_m = m, request_.original_n = n, request_.original_ka = ka, request_.original_kb = kb, 0;
  }
  int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return request_.m.base.fixed = m, request_.n.base.fixed = n, request_.k.base.fixed = k, 0;
  }
  int32_t SetSplitRange(int32_t most_m = -1, int32_t most_n = -1, int32_t most_k = -1, int32_t least_m = -1,
                        int32_t least_n = -1, int32_t least_k = -1) {
    request_.m.base.most = most_m, request_.n.base.most = most_n, request_.k.base.most = most_k;
    return request_.m.base.least = least_m, request_.n.base.least = least_n, request_.k.base.least = least_k, 0;
  }
  int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t /*bias_table*/ = -1) {
    return l1_bytes_ = l1, l0c_bytes_ = l0c, ub_bytes_ = ub, 0;
  }
  int32_t SetTraverse(MatrixTraverse order) { return request_.iterate_order = order == MatrixTraverse::FIRSTN, 0; }
  int32_t SetSparse(bool is_sparse = false) { return is_sparse_ = is_sparse, 0; }

  // The tiling carries the layouts of a batch to the kernel.
  int32_t SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { return a_layout_ = {{b, s, n, g, d}}, 0; }
  int32_t SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { return b_layout_ = {{b, s, n, g, d}}, 0; }
  int32_t SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { return c_layout_ = {{b, s, n, g, d}}, 0; }
  int32_t SetBatchNum(int32_t batches) { return batches_ = batches, 0; }
  int32_t SetBatchInfoForNormal(int32_t a_batches, int32_t b_batches, int32_t m, int32_t n, int32_t k) {
    SetBatchNum(std::max(a_batches, b_batches));
    return SetALayout(a_batches, m, 1, 1, k), SetBLayout(b_batches, n, 1, 1, k), SetCLayout(batches_, m, 1, 1, n);
  }

  // These only size or schedule the vendor's buffers. The kernel's own calls decide the result.
  int32_t SetBiasType(TPosition, CubeFormat, DataType) { return 0; }
  int32_t SetDequantType(DequantType) { return 0; }
  int32_t SetMadType(MatrixMadType) { return 0; }
  int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }
  void SetMatmulConfigParams(const MatmulConfigParams& params) {
    if (params.traverse != MatrixTraverse::NOSET) SetTraverse(params.traverse);
  }
  void SetMatmulConfigParams(int32_t config = 1, bool caches_ub = false,
                             ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                             MatrixTraverse order = MatrixTraverse::NOSET, bool converts_in_ub = false) {
    SetMatmulConfigParams(MatmulConfigParams(config, caches_ub, schedule, order, converts_in_ub));
  }

  // Returns -1, logs the reason and leaves the tiling as it is, if the request is impossible.
  int64_t GetTiling(TCubeTiling& tiling) {
    std::string problem = unsupported();
    if (problem.empty()) problem = ascendc::cube_tiling::Tiler(whole_request()).tile(last_);
    if (!problem.empty()) {
      last_ = TCubeTiling();
      aclAppLog(ACL_ERROR, __FILE__, __func__, __LINE__, "This Matmul cannot be tiled: %s", problem.c_str());
      return -1;
    }
    add_batches(last_);
    return tiling = last_, 0;
  }

  // Of the last tiling.
  int32_t GetBaseM() const { return last_.baseM; }
  int32_t GetBaseN() const { return last_.baseN; }
  int32_t GetBaseK() const { return last_.baseK; }

 protected:
  ascendc::cube_tiling::Request request_{*ascendc_current_chip()};
  TCubeTiling last_;

 private:
  struct Operand {
    CubeFormat format;
    DataType type;
  };

  // Returns 0 for a type that the cube unit cannot multiply.
  static int64_t bits_of(DataType type) {
    if (type == DataType::DT_FLOAT16 || type == DataType::DT_BF16) return 16;
    if (type == DataType::DT_INT8 || type == DataType::DT_UINT8) return 8;
    return type == DataType::DT_FLOAT ? 32 : type == DataType::DT_INT4 ? 4 : 0;
  }

  const char* unsupported() const {
    if (is_sparse_) return "a sparse B is not supported. Pass it as a dense matrix, and leave out SetSparse.";
    if (bits_of(a_.type) == 0 || a_.type != b_.type)
      return "A and B need one type, of DT_FLOAT16, DT_BF16, DT_FLOAT, DT_INT8 and DT_INT4. Give it to both SetAType "
             "and SetBType.";
    return "";
  }

  ascendc::cube_tiling::Request whole_request() const {
    ascendc::cube_tiling::Request whole = request_;
    const auto limit = [](int64_t& room, int64_t bytes) { room = bytes == -1 ? room : std::min(room, bytes); };
    limit(whole.l1_bytes, l1_bytes_), limit(whole.l0c_bytes, l0c_bytes_), limit(whole.ub_bytes, ub_bytes_);
    whole.element_bits = bits_of(a_.type);
    // A core's part of an NZ matrix has to start at a fractal.
    const auto align = [&](ascendc::cube_tiling::Axis& axis, const Operand& input) {
      if (axis.alignment == -1 && (input.format == CubeFormat::NZ || c_.format == CubeFormat::NZ))
        axis.alignment = std::max(int64_t{16}, 256 / whole.element_bits);
    };
    align(whole.m, a_), align(whole.n, b_);
    return whole;
  }

  void add_batches(TCubeTiling& t) const {
    const std::array<int32_t, 5>&a = a_layout_, &b = b_layout_, &c = c_layout_;
    t.ALayoutInfoB = a[0], t.ALayoutInfoS = a[1], t.ALayoutInfoN = a[2], t.ALayoutInfoG = a[3], t.ALayoutInfoD = a[4];
    t.BLayoutInfoB = b[0], t.BLayoutInfoS = b[1], t.BLayoutInfoN = b[2], t.BLayoutInfoG = b[3], t.BLayoutInfoD = b[4];
    t.CLayoutInfoB = c[0], t.CLayoutInfoS1 = c[1], t.CLayoutInfoN = c[2], t.CLayoutInfoG = c[3], t.CLayoutInfoS2 = c[4];
    t.BatchNum = batches_;
  }

  Operand a_{CubeFormat::ND, DataType::DT_FLOAT16}, b_ = a_, c_ = a_;
  int32_t l1_bytes_ = -1, l0c_bytes_ = -1, ub_bytes_ = -1, batches_ = 0;
  std::array<int32_t, 5> a_layout_{}, b_layout_{}, c_layout_{};
  bool is_sparse_ = false;
};

// One Matmul object computes the whole shape.
class MatmulApiTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;
};

class BatchMatmulTiling : public MatmulApiTilingBase {
 public:
  using MatmulApiTilingBase::MatmulApiTilingBase;
};

// Splits the shape between Matmul objects: by default, one on each vector core of the chip.
class MultiCoreMatmulTiling : public MatmulApiTilingBase {
 public:
  explicit MultiCoreMatmulTiling(const PlatformInfo& platform) : MatmulApiTilingBase(platform) {
    request_.cores = platform_ascendc::PlatformAscendC().GetCoreNumAiv();
  }
  explicit MultiCoreMatmulTiling(const platform_ascendc::PlatformAscendC&) : MultiCoreMatmulTiling() {}
  MultiCoreMatmulTiling() : MultiCoreMatmulTiling(PlatformInfo()) {}

  int32_t SetDim(int32_t cores) { return request_.cores = cores, 0; }
  int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return request_.m.single.fixed = m, request_.n.single.fixed = n, request_.k.single.fixed = k, 0;
  }
  int32_t SetSingleRange(int32_t most_m = -1, int32_t most_n = -1, int32_t most_k = -1, int32_t least_m = -1,
                         int32_t least_n = -1, int32_t least_k = -1) {
    request_.m.single.most = most_m, request_.n.single.most = most_n, request_.k.single.most = most_k;
    return request_.m.single.least = least_m, request_.n.single.least = least_n, request_.k.single.least = least_k, 0;
  }
  int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) {
    return request_.m.alignment = m, request_.n.alignment = n, request_.k.alignment = k, 0;
  }

  // This allows a split of k, and does not demand one.
  void EnableMultiCoreSplitK(bool) {}

  // These describe the last tiling, and return -1 if there is none.
  int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const {
    if (last_.usedCoreNum == 0) return -1;
    return m = last_.singleCoreM, n = last_.singleCoreN, k = last_.singleCoreK, 0;
  }
  int32_t GetCoreNum(int32_t& cores, int32_t& m_parts, int32_t& n_parts) const {
    if (last_.usedCoreNum == 0) return -1;
    const int64_t m = request_.m.extent == -1 ? last_.M : request_.m.extent;
    m_parts = static_cast<int32_t>(ascendc::cube_tiling::parts_of(m, last_.singleCoreM));
    return cores = last_.usedCoreNum, n_parts = cores / m_parts, 0;
  }
};

}  // namespace matmul_tiling

inline int32_t MatmulGetTmpBufSize(const TCubeTiling& tiling, matmul_tiling::SysTilingTempBufSize& bytes) {
  return bytes.ubSize = tiling.shareUbSize, bytes.l1Size = tiling.shareL1Size, bytes.l0cSize = tiling.shareL0CSize, 0;
}

#define ASCENDC_TMP_BUF_SIZE_ALIAS(name)                                                       \
  inline int32_t name(const TCubeTiling& tiling, matmul_tiling::SysTilingTempBufSize& bytes) { \
    return MatmulGetTmpBufSize(tiling, bytes);                                                 \
  }
ASCENDC_TMP_BUF_SIZE_ALIAS(MatmulGetTmpBufSizeV2)
ASCENDC_TMP_BUF_SIZE_ALIAS(MultiCoreMatmulGetTmpBufSize)
ASCENDC_TMP_BUF_SIZE_ALIAS(MultiCoreMatmulGetTmpBufSizeV2)
ASCENDC_TMP_BUF_SIZE_ALIAS(BatchMatmulGetTmpBufSize)
ASCENDC_TMP_BUF_SIZE_ALIAS(BatchMatmulGetTmpBufSizeV2)
#undef ASCENDC_TMP_BUF_SIZE_ALIAS
