#include "varinorm/models/first_rows.h"

#include <algorithm>
#include <cmath>

namespace varinorm {

Index FirstRows::calibration_count() const {
  Index reached = std::min<Index>(count(), 1);
  while (reached > 0 && 3 * reached <= count()) reached *= 3;
  return reached;
}

void FirstRows::add(const Rows& rows, Index t, double target, double weight) {
  rows.for_each(t, [&](Index i, double value) {
    if (value == 0) return;
    columns_.push_back(static_cast<std::int32_t>(i));
    values_.push_back(value);
  });
  starts_.push_back(static_cast<std::int64_t>(values_.size()));
  targets.push_back(target);
  weights.push_back(weight);
}

void FirstRows::transfer(const Archive& archive, Index width) {
  const auto list = [&](const char* name, auto& values, Index size, double least, double most) {
    Vector numbers = Vector::Zero(size);
    if (!archive.loading()) std::ranges::copy(values, numbers.begin());
    archive.field(name, numbers);
    archive.require((numbers.array() >= least && numbers.array() <= most).all(), name);
    values.resize(size);
    using Value = std::remove_cvref_t<decltype(values[0])>;
    std::ranges::transform(numbers, values.begin(), [](double x) { return static_cast<Value>(x); });
  };
  constexpr double kMost = std::numeric_limits<double>::max();
  Index count = this->count();
  archive.field("count", count, kEnough);
  list("targets", targets, count, -kMost, kMost);
  list("weights", weights, count, std::numeric_limits<double>::denorm_min(), kMost);
  list("starts", starts_, count + 1, 0, static_cast<double>(count * width));
  archive.require(starts_[0] == 0 && std::ranges::is_sorted(starts_), "starts");
  list("values", values_, starts_.back(), -kMost, kMost);
  list("columns", columns_, starts_.back(), 0, static_cast<double>(width - 1));
  for (Index t = 0; t < count; ++t) {
    const auto end = columns_.begin() + starts_[t + 1];
    archive.require(
        std::adjacent_find(columns_.begin() + starts_[t], end, std::greater_equal()) == end,
        "columns");
  }
}

}  // namespace varinorm
