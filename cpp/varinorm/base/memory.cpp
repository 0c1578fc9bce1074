#include "varinorm/base/memory.h"

#include <cmath>

namespace varinorm {
namespace {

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

Matrix large_matrix(Index rows, Index columns) {
  Matrix values(rows, columns);
  prefer_huge_pages(values.data(), values.size() * sizeof(double));
  return values;
}

}  // namespace varinorm
