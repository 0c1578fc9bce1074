#include "varinorm/base/rows.h"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "varinorm/base/pool.h"

namespace varinorm {

void Rows::copy(Index t, double scale, VectorSpan out) const {
  if (!sparse()) return with_dense(t, [&](const auto& row) { out = scale * row; });
  out.setZero();
  add_to(t, scale, out);
}

void Rows::add_to(Index t, double scale, VectorSpan out) const {
  if (!sparse()) return with_dense(t, [&](const auto& row) { out += scale * row; });
  for_each(t, [&](Index i, double value) { out[i] += scale * value; });
}

double Rows::dot(Index t, const VectorView& other) const {
  if (!sparse()) return with_dense(t, [&](const auto& row) { return row.dot(other); });
  double sum = 0;
  for_each(t, [&](Index i, double value) { sum += value * other[i]; });
  return sum;
}

Rows Rows::copied_to(Matrix& room) const {
  constexpr Index kColumns = 8;  // a cache line of each row at a time
  const auto copy = [&](const auto* cells) {
    for (Index left = 0; left < width_; left += kColumns) {
      const Index right = std::min(left + kColumns, width_);
      for (Index t = 0; t < count_; ++t) {
        for (Index i = left; i < right; ++i) room(t, i) = cells[first_ + t + i * strides_[1]];
      }
    }
  };
  doubles_ ? copy(doubles_) : copy(floats_);
  return {room.data(), count_, width_, width_};
}

double Rows::sum_of_squares() const {
  if (sparse()) {
    const auto first = starts_[first_];
    return Eigen::Map<const Vector>(doubles_ + first, starts_[first_ + count_] - first)
        .squaredNorm();
  }
  Rows runs = *this;
  if (doubles_) runs.doubles_ += first_ * strides_[0];
  if (floats_) runs.floats_ += first_ * strides_[0];
  runs.first_ = 0;
  if (strides_[0] == 1) {
    std::swap(runs.count_, runs.width_);
    std::swap(runs.strides_[0], runs.strides_[1]);
  } else if (strides_[0] == width_ && strides_[1] == 1) {
    runs.width_ *= std::exchange(runs.count_, 1);
  }
  double sum = 0;
  for (Index t = 0; t < runs.count_; ++t)
    sum += runs.with_dense(t, [](const auto& run) { return run.squaredNorm(); });
  return sum;
}

double Rows::checked_length(Index t, const char* name) const {
  const auto squares = [&](double scale) {
    if (!sparse()) {
      return with_dense(t, [&](const auto& row) {
        return sum_over_stretches(width_, [&](Index first, Index size) {
          return (scale * row.segment(first, size)).squaredNorm();
        });
      });
    }
    double sum = 0;
    for_each(t, [&](Index, double value) { sum += (scale * value) * (scale * value); });
    return sum;
  };
  const double plain = squares(1);
  if (plain > 1e-200 && plain < 1e200) return std::sqrt(plain);

  for_each(t, [&](Index i, double value) {
    if (std::isfinite(value)) return;
    throw std::invalid_argument(message(name, " has ", std::isnan(value) ? "NaN" : "infinity",
                                        " at row ", first_ + t, ", column ", i));
  });
  const double scale = plain < 1 ? 0x1p600 : 0x1p-600;  // a power of two changes no digit
  return std::sqrt(squares(scale)) / scale;
}

}  // namespace varinorm
