// The caching allocator. Segments come from the system; blocks are cut from them by best fit and merged when freed.
#pragma once

#include <map>
#include <memory_resource>
#include <mutex>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_set>
#include <vector>

#include "ascendc/runtime.h"
#include "pages.h"
#include "settings.h"

namespace ascendc::runtime {

inline constexpr AscendcPoolId kDefaultPool{0, 0};
inline constexpr uint64_t kAnyGeneration = ~uint64_t{0};

class Allocator {
  struct Pool;
  struct Segment;

 public:
  // A graph's claim on memory. While it lasts, the graph's pool stays reserved and nothing that the graph refers to is
  // unmapped. A block outside that pool is not given to another tensor either, even after its owner frees it.
  class Lease {
   public:
    Lease(int device, AscendcPoolId pool);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    // Extends the lease to the allocation that holds `address`. Returns its generation, or 0 if there is none.
    uint64_t cover(const void* address);

   private:
    Pool* pool_;
    std::unordered_set<Segment*> segments_;
    std::unordered_set<char*> blocks_;
  };

  static Allocator& instance();

  // At least `gap` bytes after the allocation belong to no other.
  void* allocate(int device, AscendcPoolId pool, size_t bytes, size_t gap);
  bool free(void* address);
  // The live allocation that holds this byte. If a generation is given, the allocation must have it.
  std::optional<AscendcAllocation> find(const void* address, uint64_t generation = kAnyGeneration);
  std::vector<AscendcAllocation> find_all(const void* address, size_t bytes);
  bool is_mapped(const void* address, size_t bytes);
  // These two also answer for memory that has been freed.
  bool is_in_graph_pool(const void* address);
  bool is_pinned(const void* address);
  uint64_t next_generation();
  void empty_cache();

  // Calls `action` with the device's statistics, under the allocator's lock.
  template <class Action>
  void with_stats(int device, Action action) {
    const std::lock_guard lock(mutex_);
    action(stats_of(device));
  }
  std::pair<uint64_t, uint64_t> free_and_total_bytes();

 private:
  using PoolKey = std::tuple<int, uint64_t, uint64_t>;
  using FreeList = std::pmr::set<std::pair<size_t, char*>>;

  struct Pool {
    Pool(PoolKey key, std::pmr::memory_resource* nodes) : key(key), small(nodes), large(nodes) {}
    int device() const { return std::get<0>(key); }
    bool is_private() const { return std::get<1>(key) != 0 || std::get<2>(key) != 0; }
    bool is_abandoned() const { return is_private() && leases == 0; }

    PoolKey key;
    FreeList small, large;
    int leases = 0;
    int segments = 0;
    size_t reserved_bytes = 0, active_bytes = 0;
    size_t peak_bytes = 0;  // The most that was active since the cache was last emptied.
  };

  struct Segment {
    FreeList& free_list() const { return is_small ? pool->small : pool->large; }

    char* base;
    size_t bytes;
    Pool* pool;
    bool is_small;
    char* untouched;  // Nothing from here on was ever handed out.
    int leases = 0;
    Pages pages{};
  };

  enum class State { kFree, kLive, kLeasedOnly };  // kLeasedOnly: its owner has freed it, but a graph still uses it.

  struct Block {
    Segment* segment;
    size_t bytes;
    State state = State::kFree;
    size_t requested = 0;
    uint64_t generation = 0;
    int leases = 0;
  };

  using Blocks = std::pmr::map<char*, Block>;

  // Block sizes match torch's CUDA allocator, which torch_npu shares, so that statistics read as they do on a card.
  static constexpr size_t kMiB = 1 << 20, kBlockUnit = 512, kLargestSmallBlock = kMiB;
  // Kernels round their reads up to whole vectors, so a little past a segment's end has to be readable.
  static constexpr size_t kSlack = 4096;

  static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }
  static void count(AscendcCounter (&counters)[3], bool is_small, int64_t change);

  Allocator();

  Pool& pool_for(int device, AscendcPoolId id);
  Blocks::iterator block_holding(const void* address);
  AscendcMemoryStats& stats_of(int device) { return stats_[device - ASCENDC_PINNED_HOST]; }

  // In segments.cpp.
  Blocks::iterator take_block(Pool& pool, size_t bytes);
  Blocks::iterator map_segment(Pool& pool, size_t block_bytes);
  bool reserve(Segment& segment, size_t begin, size_t end);
  void count_reserved(Segment& segment, int64_t change);
  Blocks::iterator recycle(Blocks::iterator block);
  void release(Blocks::iterator block, bool spares_recent = false);
  void unmap(Segment& segment);
  void release_free_blocks(Pool& pool, bool spares_recent = false);
  void release_unused(bool cached_too);
  void age_caches(size_t allocated_bytes);

  std::mutex mutex_;
  std::pmr::unsynchronized_pool_resource nodes_;  // Every op allocates, so tree nodes must not cost a malloc.
  Blocks blocks_{&nodes_};
  std::map<char*, Segment> segments_;
  std::map<PoolKey, Pool> pools_;
  AscendcMemoryStats stats_[kMaxDevices + 1]{};
  uint64_t generation_ = 0;
  size_t reserved_bytes_ = 0;
  size_t work_since_aging_ = 0;
  size_t capacity_bytes_;
};

}  // namespace ascendc::runtime
