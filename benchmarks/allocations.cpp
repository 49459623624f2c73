#include "allocations.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<std::uint64_t> everywhere{0};
thread_local std::uint64_t here = 0;

}  // namespace

std::uint64_t bench::allocations_of_this_thread() noexcept { return here; }
std::uint64_t bench::allocations_of_other_threads() noexcept { return everywhere.load() - here; }

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++here;
  everywhere.fetch_add(1, std::memory_order_relaxed);
  return std::malloc(size == 0 ? 1 : size);
}

void* operator new(std::size_t size) {
  if (void* const block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc{};
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }
