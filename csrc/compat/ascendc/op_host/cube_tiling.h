// Computes a Matmul's TCubeTiling, for the C++ tilers and for ascendc.matmul_tiling. Projects build this as C++11.
//
// The vendor's choices are unknown. These keep what public kernels rely on, which docs/matmul.md lists.
#pragma once

#include <ascendc/chip.h>
#include <ascendc/tilings.h>

#include <algorithm>
#include <string>
#include <tuple>

namespace ascendc {
namespace cube_tiling {

const int64_t kUnset = -1;
const int64_t kFractalRows = 16;
const int64_t kMaxCores = 2 * 65535;  // The vector cores of the largest launch.

// Bounds on a size that the tiler chooses. Each may be kUnset.
struct Bounds {
  int64_t fixed = kUnset, least = kUnset, most = kUnset;

  bool is_fixed() const { return fixed != kUnset; }
  bool allows(int64_t size) const { return size >= least && (most == kUnset || size <= most); }
};

// One of m, n and k.
struct Axis {
  int64_t extent = kUnset;
  Bounds single, base;         // Of one core's part, and of one Mmad's tile.
  int64_t alignment = kUnset;  // Of a part, unless it is the whole extent.
};

struct Request {
  explicit Request(const AscendcChip& chip)
      : l1_bytes(chip.cores[ASCENDC_CUBE_CORE].bytes[ASCENDC_L1]),
        l0a_bytes(chip.cores[ASCENDC_CUBE_CORE].bytes[ASCENDC_L0A]),
        l0b_bytes(chip.cores[ASCENDC_CUBE_CORE].bytes[ASCENDC_L0B]),
        l0c_bytes(chip.cores[ASCENDC_CUBE_CORE].bytes[ASCENDC_L0C]),
        ub_bytes(chip.cores[ASCENDC_VECTOR_CORE].bytes[ASCENDC_UB]) {}

  int64_t l1_bytes, l0a_bytes, l0b_bytes, l0c_bytes, ub_bytes;
  Axis m, n, k;
  int64_t original_m = kUnset, original_n = kUnset, original_ka = kUnset, original_kb = kUnset;
  int64_t cores = 1, element_bits = 16;
  bool has_bias = false;
  int32_t iterate_order = 0;
};

inline int64_t parts_of(int64_t extent, int64_t size) { return (extent + size - 1) / size; }
inline int64_t round_up(int64_t size, int64_t unit) { return parts_of(size, unit) * unit; }

class Tiler {
 public:
  explicit Tiler(const Request& request) : request_(request) {}

  // Returns why the request is impossible. Otherwise fills the tiling, and returns an empty string.
  std::string tile(TCubeTiling& tiling) {
    if (complete_shape() && choose_parts() && choose_base()) tiling = result();
    return problem_;
  }

 private:
  struct Sizes {
    int64_t m, n, k;

    std::string text() const { return std::to_string(m) + " x " + std::to_string(n) + " x " + std::to_string(k); }
  };

  // The bytes that one tile takes in each memory.
  struct Footprint {
    int64_t l0a, l0b, l0c, l1;
  };

  bool fail(const std::string& problem) { return problem_ = problem, false; }

  // The shape and the original shape each default to the other.
  bool complete_shape() {
    Request& r = request_;
    const std::pair<int64_t*, int64_t*> pairs[] = {
        {&r.m.extent, &r.original_m}, {&r.n.extent, &r.original_n}, {&r.k.extent, &r.original_ka}};
    for (const auto& pair : pairs) {
      if (*pair.first == kUnset) *pair.first = *pair.second;
      if (*pair.second == kUnset) *pair.second = *pair.first;
    }
    if (r.original_kb == kUnset) r.original_kb = r.original_ka;
    const Sizes shape{r.m.extent, r.n.extent, r.k.extent};
    if (std::min({shape.m, shape.n, shape.k}) < 1)
      return fail("the shape is " + shape.text() + ". Set m, n and k to at least 1.");
    if (std::min({r.original_m, r.original_n, r.original_ka, r.original_kb}) < 1)
      return fail("the original shape has a size below 1. Give the sizes of the whole matrices.");
    if (r.cores < 1 || r.cores > kMaxCores)
      return fail("it is for " + std::to_string(r.cores) + " cores. Give 1 to " + std::to_string(kMaxCores) + ".");
    for (const Axis* axis : {&r.m, &r.n, &r.k}) {
      for (const int64_t size : {axis->single.fixed, axis->base.fixed, axis->alignment}) {
        if (size < 1 && size != kUnset)
          return fail("a base size, single-core size or alignment is " + std::to_string(size) +
                      ". Give at least 1, or leave it to the tiler.");
      }
    }
    return true;
  }

  // The size that a part is best a multiple of, so that it holds whole tiles.
  static int64_t unit_of(const Axis& axis) {
    return axis.alignment != kUnset ? axis.alignment : axis.base.is_fixed() ? axis.base.fixed : kFractalRows;
  }

  // The size of each of at most `count` parts, which is a multiple of `unit` or the whole extent. 0 if there is none.
  static int64_t part_size(const Axis& axis, int64_t count, int64_t unit) {
    const int64_t least = std::max(parts_of(axis.extent, count), axis.single.least);
    const int64_t size = std::min(axis.extent, axis.single.is_fixed() ? axis.single.fixed : round_up(least, unit));
    const bool is_whole = size == axis.extent;
    const bool is_aligned = is_whole || axis.alignment == kUnset || size % axis.alignment == 0;
    const bool is_in_range = axis.single.allows(is_whole ? std::max(size, axis.single.least) : size);
    return is_aligned && is_in_range && parts_of(axis.extent, size) <= count ? size : 0;
  }

  // Equal parts on every core come first, because many kernels handle neither a tail nor an idle core. Then come
  // parts of whole tiles, then the least work for the busiest core, and then the least input.
  bool choose_parts() {
    const Axis &m = request_.m, &n = request_.n, &k = request_.k;
    if (part_size(k, 1, 1) == 0)
      return fail("it would split k between cores, which is not supported. Leave each core the whole of k.");
    std::tuple<bool, int, int64_t, int64_t> best;
    for (int64_t rows = 1; rows <= std::min(request_.cores, m.extent); ++rows) {
      for (const int64_t m_unit : {unit_of(m), int64_t{1}}) {
        for (const int64_t n_unit : {unit_of(n), int64_t{1}}) {
          const Sizes part{part_size(m, rows, m_unit), part_size(n, request_.cores / rows, n_unit), k.extent};
          if (part.m == 0 || part.n == 0) continue;
          const bool is_even = m.extent % part.m == 0 && n.extent % part.n == 0 && cores_for(part) == request_.cores;
          const auto rank = std::make_tuple(!is_even, cuts_a_tile(m, part.m) + cuts_a_tile(n, part.n), part.m * part.n,
                                            part.m + part.n);
          if (part_.m == 0 || rank <= best) best = rank, part_ = part;
        }
      }
    }
    return part_.m != 0 || fail("no split of " + Sizes{m.extent, n.extent, k.extent}.text() + " between " +
                                std::to_string(request_.cores) +
                                " cores has the single-core sizes and alignment that were asked for. Give more cores, "
                                "or allow larger parts.");
  }

  static int cuts_a_tile(const Axis& axis, int64_t size) { return size != axis.extent && size % unit_of(axis) != 0; }

  int64_t cores_for(Sizes part) const {
    return parts_of(request_.m.extent, part.m) * parts_of(request_.n.extent, part.n);
  }

  // The memories hold whole fractals, whose rows are 32 bytes long.
  Footprint footprint(Sizes base) const {
    const int64_t m = round_up(base.m, kFractalRows), n = round_up(base.n, kFractalRows);
    const int64_t row_bytes = parts_of(base.k * request_.element_bits, 256) * 32;
    return {m * row_bytes, n * row_bytes, 4 * m * n, (m + n) * row_bytes + (request_.has_bias ? 4 * n : 0)};
  }

  // Describes the first memory that cannot hold `copies` of the tile, or returns an empty string.
  std::string overflow(Sizes base, int64_t copies = 1) const {
    const Footprint needs = footprint(base);
    const struct {
      const char* name;
      int64_t needed, room;
    } memories[] = {{"L0C", needs.l0c, request_.l0c_bytes},
                    {"L0A", copies * needs.l0a, request_.l0a_bytes},
                    {"L0B", copies * needs.l0b, request_.l0b_bytes},
                    {"L1", copies * needs.l1, request_.l1_bytes}};
    for (const auto& memory : memories) {
      if (memory.needed > memory.room)
        return std::to_string(memory.needed) + " bytes of " + memory.name + ", which has " +
               std::to_string(memory.room);
    }
    return "";
  }

  static int64_t least_base(const Axis& axis, int64_t part) {
    if (axis.base.is_fixed()) return axis.base.fixed;
    return round_up(std::max(int64_t{1}, std::min(axis.base.least, part)), kFractalRows);
  }

  // Starts from the smallest tile, and grows each size that is not fixed.
  bool choose_base() {
    const Axis &m = request_.m, &n = request_.n, &k = request_.k;
    base_ = {least_base(m, part_.m), least_base(n, part_.n), least_base(k, part_.k)};
    const std::string tile = "a base tile of " + base_.text(),
                      remedy = ". Fix smaller base sizes, or allow more space.";
    if (std::max({base_.m, base_.n, base_.k}) > 1 << 20) return fail(tile + " fits no memory" + remedy);
    if (!overflow(base_).empty()) return fail(tile + " needs " + overflow(base_) + remedy);
    // Kernels spend up to 12 bytes of UB on each element of a tile. This leaves them half of UB for the rest.
    const int64_t elements = request_.ub_bytes / 2 / 12;
    return grow(&Sizes::n, n, std::min(int64_t{128}, elements / base_.m), 1) &&
           grow(&Sizes::m, m, std::min(int64_t{128}, elements / base_.n), 1) && grow(&Sizes::k, k, 256, 2);
  }

  // Prefers a size that divides the part, if that is at least half of the largest that fits.
  bool grow(int64_t Sizes::* size, const Axis& axis, int64_t limit, int64_t copies) {
    if (axis.base.is_fixed()) return true;
    if (axis.base.most != kUnset && base_.*size > axis.base.most)
      return fail("the range of a base size holds no multiple of 16. Widen it.");
    const int64_t extent = round_up(part_.*size, kFractalRows);
    limit = std::min({limit, extent, axis.base.most == kUnset ? limit : axis.base.most});
    int64_t divisor = 0;
    for (Sizes next = base_; next.*size <= limit && overflow(next, copies).empty(); next.*size += kFractalRows) {
      base_ = next;
      if (extent % (next.*size) == 0) divisor = next.*size;
    }
    if (2 * divisor >= base_.*size) base_.*size = divisor;
    return true;
  }

  TCubeTiling result() const {
    const auto narrow = [](int64_t value) { return static_cast<int32_t>(value); };
    const auto buffers = [](int64_t needed, int64_t room) { return 2 * needed <= room ? 2 : 1; };
    const Request& r = request_;
    const Footprint needs = footprint(base_);
    TCubeTiling t;
    t.usedCoreNum = narrow(cores_for(part_));
    t.M = narrow(r.original_m), t.N = narrow(r.original_n), t.Ka = narrow(r.original_ka), t.Kb = narrow(r.original_kb);
    t.singleCoreM = narrow(part_.m), t.singleCoreN = narrow(part_.n), t.singleCoreK = narrow(part_.k);
    t.baseM = narrow(base_.m), t.baseN = narrow(base_.n), t.baseK = narrow(base_.k);
    t.depthA1 = t.depthB1 = buffers(needs.l1, r.l1_bytes);
    t.dbL0A = buffers(needs.l0a, r.l0a_bytes), t.dbL0B = buffers(needs.l0b, r.l0b_bytes), t.dbL0C = 1;
    t.stepM = t.stepN = t.stepKa = t.stepKb = t.batchM = t.batchN = t.singleBatchM = t.singleBatchN = 1;
    t.shareL1Size = narrow(t.depthA1 * needs.l1), t.shareL0CSize = narrow(needs.l0c);
    t.isBias = r.has_bias, t.iterateOrder = r.iterate_order;
    return t;
  }

  Request request_;
  Sizes part_{0, 0, 0}, base_{0, 0, 0};
  std::string problem_;
};

}  // namespace cube_tiling
}  // namespace ascendc
