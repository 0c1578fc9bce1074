#include "varinorm/batch/class_sample.h"

#include "varinorm/base/saved_lists.h"

namespace varinorm {

Index ClassSample::size() const {
  Index count = 0;
  for (const auto& kept : by_class_) count += std::ssize(kept);
  return count;
}

void ClassSample::offer(Index label, double hash, const Rows& rows, Index t, double weight,
                        double copies) {
  auto& kept = by_class_[label];
  if (std::ssize(kept) == quota_ && hash > kept.back().hash) return;
  auto place = std::ranges::lower_bound(kept, hash, {}, &Kept::hash);
  if (place == kept.end() || place->hash != hash) {
    place = kept.insert(place, {hash, 0, 0, Vector(features_)});
    rows.copy(t, 1, place->row);
  }
  place->weight += weight;
  place->copies += copies;
  if (std::ssize(kept) > quota_) kept.pop_back();
}

// The quota only falls, so a row that belongs in the end has never been dropped.
void ClassSample::grow(Index features, Index classes) {
  constexpr Index kRows = 1024;
  features_ = features;
  quota_ = ceil_div(kRows, std::max<Index>(classes, 1));
  by_class_.resize(classes);
  for (auto& kept : by_class_) {
    kept.resize(std::min(std::ssize(kept), quota_));
    for (Kept& one : kept) one.row.conservativeResizeLike(Vector::Zero(features));
  }
}

void ClassSample::permute(std::span<const Index> places) {
  for (auto& kept : by_class_) {
    for (Kept& one : kept) move_to_places(one.row, places);
  }
}

void ClassSample::merge(const ClassSample& other, std::span<const std::int64_t> classes) {
  for (std::size_t k = 0; k < classes.size(); ++k) {
    for (const Kept& one : other.by_class_[k])
      offer(classes[k], one.hash, Rows::of(one.row), 0, one.weight, one.copies);
  }
}

void ClassSample::transfer(const Archive& archive) {
  std::vector<Index> counts;
  for (const auto& kept : by_class_) counts.push_back(std::ssize(kept));
  transfer_list(archive, "counts", counts, std::ssize(by_class_), 0, static_cast<double>(quota_));
  for (std::size_t k = 0; k < counts.size(); ++k) by_class_[k].resize(counts[k]);
  MatrixSpan saved = archive.slot("rows", size(), 3 + features_);
  Index t = 0;
  for (auto& kept : by_class_) {
    for (Kept& one : kept) {
      auto row = saved.row(t++);
      if (archive.loading()) one = {row[0], row[1], row[2], row.tail(features_)};
      if (!archive.loading()) row << one.hash, one.weight, one.copies, one.row.transpose();
    }
  }
}

}  // namespace varinorm
