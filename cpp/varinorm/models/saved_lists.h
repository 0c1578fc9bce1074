// Lists of any number type in an archive, which itself holds only doubles.
#pragma once

#include <algorithm>
#include <vector>

#include "varinorm/linalg/archive.h"

namespace varinorm {

// A list of `size` values in [least, most]; `at(i)` returns a reference to the i-th.
template <class At>
void transfer_values(const Archive& archive, const char* name, Index size, double least,
                     double most, const At& at) {
  Vector numbers(size);
  for (Index i = 0; !archive.loading() && i < size; ++i) numbers[i] = static_cast<double>(at(i));
  archive.field(name, numbers);
  if (!archive.loading()) return;
  archive.require((numbers.array() >= least && numbers.array() <= most).all(), name);
  for (Index i = 0; i < size; ++i)
    at(i) = static_cast<std::remove_reference_t<decltype(at(i))>>(numbers[i]);
}

template <class Value>
void transfer_list(const Archive& archive, const char* name, std::vector<Value>& values, Index size,
                   double least, double most) {
  values.resize(size);
  transfer_values(archive, name, size, least, most, [&](Index i) -> Value& { return values[i]; });
}

// The indices below `size` that are in use: a wide model saves only those.
template <class InUse>
std::vector<Index> transfer_used(const Archive& archive, Index size, const InUse& in_use) {
  std::vector<Index> used;
  for (Index i = 0; !archive.loading() && i < size; ++i) {
    if (in_use(i)) used.push_back(i);
  }
  auto count = static_cast<Index>(used.size());
  archive.field("used_count", count, size);
  transfer_list(archive, "used", used, count, 0, static_cast<double>(size - 1));
  return used;
}

}  // namespace varinorm
