#include "varinorm/base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstdint>
#include <fstream>

namespace varinorm {
namespace {

double usable_bytes() {
  double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGE_SIZE));
  double container_limit = 0;
  if (std::ifstream("/sys/fs/cgroup/memory.max") >> container_limit) {
    bytes = std::min(bytes, container_limit);
  }
  return bytes;
}

double gigabytes(double bytes) { return std::round(bytes / 1e8) / 10; }

}  // namespace

void require_memory(double doubles, Index dimension, const char* remedy) {
  static const double available = usable_bytes();
  const double bytes = doubles * sizeof(double);
  if (bytes <= available) return;
  throw TooLarge(message("dimension ", dimension, " needs ", gigabytes(bytes),
                         " GB of state, and this machine has ", gigabytes(available),
                         " GB: ", remedy));
}

void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::uintptr_t kPage = 4096;
  if (bytes < (1 << 21)) return;
  const auto start = (reinterpret_cast<std::uintptr_t>(data) + kPage) & ~(kPage - 1);
  madvise(reinterpret_cast<void*>(start), bytes - kPage, MADV_HUGEPAGE);
#endif
}

Vector large_zeros(Index size) {
  Vector values(size);
  prefer_huge_pages(values.data(), size * sizeof(double));
  values.setZero();
  return values;
}

Matrix large_matrix(Index rows, Index columns) {
  Matrix values(rows, columns);
  prefer_huge_pages(values.data(), values.size() * sizeof(double));
  return values;
}

}  // namespace varinorm
