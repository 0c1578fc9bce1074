#pragma once

#include <new>
#include <string>
#include <vector>

#include "varinorm/base/system.h"
#include "varinorm/base/types.h"

namespace varinorm {

// Reaches Python as a MemoryError with its text.
class TooLarge : public std::bad_alloc {
 public:
  explicit TooLarge(std::string text) : text_(std::move(text)) {}
  const char* what() const noexcept override { return text_.c_str(); }

 private:
  std::string text_;
};

// Refuses a state of this many doubles before it is allocated: the system grants more than it has,
// and kills the process once the pages are touched.
void require_memory(double doubles, Index dimension,
                    const char* remedy = "pass sketch=k, which needs O(k * dim)");

template <class Scalar = double>
VectorOf<Scalar> large_zeros(Index size) {
  VectorOf<Scalar> values(size);
  prefer_huge_pages(values.data(), size * sizeof(Scalar));
  values.setZero();
  return values;
}
Matrix large_matrix(Index rows, Index columns);  // not initialised

// Leaves spare room, so that growing a little at a time costs O(1) an entry.
template <class Value>
void resize_with_room(std::vector<Value>& values, Index count) {
  if (const auto size = static_cast<std::size_t>(count); size > values.capacity()) {
    values.reserve(size + values.size() / 4);
    prefer_huge_pages(values.data(), values.capacity() * sizeof(Value));
  }
  values.resize(count);
}

}  // namespace varinorm
