// CUB's partition behind one C function, so that the harness times it as it times everything else.
// ITEM_TYPE, FLAG_TYPE and BAND come from the command line.
#include <cstdint>
#include <cub/device/device_partition.cuh>
#include <cuda_fp16.h>

template <int Bytes>
struct alignas(Bytes % 16 ? 8 : 16) Record {
  uint64_t key, payload[Bytes / 8 - 1];
};
using Record16 = Record<16>;
using Record24 = Record<24>;
using Record32 = Record<32>;

template <int Limit>
struct Below {
  template <class Item>
  __device__ bool operator()(const Item& item) const { return item < Item(Limit); }
  template <int Bytes>
  __device__ bool operator()(const Record<Bytes>& item) const { return item.key < Limit; }
};

// Three-way if there is a third output; else by flags if there are any; else by predicate.
extern "C" int partition(void* scratch, ITEM_TYPE* values, FLAG_TYPE* flags, ITEM_TYPE* first,
                         ITEM_TYPE* second, ITEM_TYPE* third, int* counts, size_t* room, int length) {
  using cub::DevicePartition;
  if (third)
    return DevicePartition::If(scratch, *room, values, first, second, third, counts, length, Below<BAND>{},
                               Below<2 * BAND>{});
  if (flags) return DevicePartition::Flagged(scratch, *room, values, flags, first, counts, length);
  return DevicePartition::If(scratch, *room, values, first, counts, length, Below<BAND>{});
}
