// A view of the caller's rows, in place: dense float64 or float32 with any strides, or CSR.
#pragma once

#include <cstdint>

#include "varinorm/base/types.h"

namespace varinorm {

class Rows {
 public:
  // Strides count elements.
  Rows(const double* values, Index count, Index width, Index row_stride, Index column_stride = 1)
      : doubles_(values), count_(count), width_(width), strides_{row_stride, column_stride} {}
  Rows(const float* values, Index count, Index width, Index row_stride, Index column_stride = 1)
      : floats_(values), count_(count), width_(width), strides_{row_stride, column_stride} {}
  // CSR, with the columns of each row strictly increasing.
  Rows(const double* values, const std::int32_t* columns, const std::int64_t* starts, Index count,
       Index width)
      : doubles_(values), columns_(columns), starts_(starts), count_(count), width_(width) {}

  static Rows of(const Vector& row) { return {row.data(), 1, row.size(), row.size()}; }

  Index count() const { return count_; }
  Index width() const { return width_; }
  Index entries(Index t) const {
    return sparse() ? starts_[first_ + t + 1] - starts_[first_ + t] : width_;
  }
  bool sparse() const { return starts_ != nullptr; }

  Rows slice(Index first, Index count) const {
    Rows part = *this;
    part.first_ += first;
    part.count_ = count;
    return part;
  }

  // Of dense rows only.
  Rows columns(Index first, Index width) const {
    Rows part = *this;
    if (doubles_) part.doubles_ += first * strides_[1];
    if (floats_) part.floats_ += first * strides_[1];
    part.width_ = width;
    return part;
  }

  // Calls visit(column, value) for each stored entry of row t.
  template <class Visit>
  void for_each(Index t, Visit&& visit) const {
    if (sparse()) {
      for (auto k = starts_[first_ + t]; k < starts_[first_ + t + 1]; ++k) {
        visit(Index{columns_[k]}, doubles_[k]);
      }
    } else {
      with_dense(t, [&](const auto& row) {
        for (Index i = 0; i < width_; ++i) visit(i, row[i]);
      });
    }
  }

  void copy(Index t, double scale, VectorSpan out) const;    // out = scale * row t
  void add_to(Index t, double scale, VectorSpan out) const;  // out += scale * row t
  double dot(Index t, const VectorView& other) const;

  // The Euclidean length of row t, safe from overflow and underflow. A NaN or an infinity is an
  // error that gives `name`, the row and the column.
  double checked_length(Index t, const char* name) const;

 private:
  // Hands row t to `use` as an Eigen expression, vectorised where the layout allows.
  template <class Use>
  auto with_dense(Index t, Use&& use) const {
    using Step = Eigen::InnerStride<>;
    const Index offset = (first_ + t) * strides_[0];
    if (doubles_ && strides_[1] == 1)
      return use(Eigen::Map<const Vector>(doubles_ + offset, width_));
    if (doubles_) {
      return use(Eigen::Map<const Vector, 0, Step>(doubles_ + offset, width_, Step(strides_[1])));
    }
    if (strides_[1] == 1) {
      return use(Eigen::Map<const Eigen::VectorXf>(floats_ + offset, width_).cast<double>());
    }
    return use(
        Eigen::Map<const Eigen::VectorXf, 0, Step>(floats_ + offset, width_, Step(strides_[1]))
            .cast<double>());
  }

  const double* doubles_ = nullptr;
  const float* floats_ = nullptr;
  const std::int32_t* columns_ = nullptr;
  const std::int64_t* starts_ = nullptr;
  Index first_ = 0, count_, width_;
  Index strides_[2] = {0, 0};
};

}  // namespace varinorm
