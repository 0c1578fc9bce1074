// A few distinct rows of each class: those with the least hashes, so the same in any order.
#pragma once

#include <span>
#include <vector>

#include "varinorm/base/archive.h"
#include "varinorm/base/rows.h"

namespace varinorm {

class ClassSample {
 public:
  struct Kept {
    double hash, weight, copies;  // the weight is that of all the copies
    Vector row;
  };

  const std::vector<std::vector<Kept>>& by_class() const { return by_class_; }
  Index size() const;

  void offer(Index label, double hash, const Rows& rows, Index t, double weight, double copies = 1);
  void grow(Index features, Index classes);
  void permute(std::span<const Index> places);
  void merge(const ClassSample& other, std::span<const std::int64_t> classes);
  void transfer(const Archive& archive);

 private:
  Index features_ = 0, quota_ = 0;
  std::vector<std::vector<Kept>> by_class_;  // in ascending hashes
};

}  // namespace varinorm
