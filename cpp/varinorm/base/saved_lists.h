// Lists of any number type in an archive, which itself holds only doubles.
#pragma once

#include <algorithm>
#include <vector>

#include "varinorm/base/archive.h"

namespace varinorm {

// A list of `size` values in [least, most]; `at(i)` returns a reference to the i-th.
template <class At>
void transfer_values(const Archive& archive, const char* name, Index size, double least,
                     double most, const At& at) {
  MatrixSpan field = archive.slot(name, 1, size);
  auto numbers = field.row(0);
  if (!archive.loading()) {
    for (Index i = 0; i < size; ++i) numbers[i] = static_cast<double>(at(i));
    return;
  }
  archive.require((numbers.array() >= least && numbers.array() <= most).all(), name);
  for (Index i = 0; i < size; ++i)
    at(i) = static_cast<std::remove_reference_t<decltype(at(i))>>(numbers[i]);
}

template <class Value>
void transfer_list(const Archive& archive, const char* name, std::vector<Value>& values, Index size,
                   double least, double most) {
  if (archive.loading()) archive.slot(name, 1, size);  // checks the size before it is allocated
  values.resize(size);
  transfer_values(archive, name, size, least, most, [&](Index i) -> Value& { return values[i]; });
}

// The indices below `size` that are in use: a wide model saves only those.
template <class InUse>
std::vector<Index> transfer_used(const Archive& archive, Index size, const InUse& in_use) {
  std::vector<Index> used;
  Index count = 0;
  for (Index i = 0; !archive.loading() && i < size; ++i) count += in_use(i);
  used.resize(count + 1);
  for (Index i = 0, next = 0; next < count; next += in_use(i++)) used[next] = i;
  archive.field("used_count", count, size);
  transfer_list(archive, "used", used, count, 0, static_cast<double>(size - 1));
  return used;
}

}  // namespace varinorm
