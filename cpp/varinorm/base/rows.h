// A view of the caller's rows, in place: dense float64 or float32 with any strides, or CSR.
#pragma once

#include <cstdint>
#include <type_traits>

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
  double mean_entries() const {
    if (!sparse() || count_ == 0) return static_cast<double>(width_);
    return static_cast<double>(starts_[first_ + count_] - starts_[first_]) /
           static_cast<double>(count_);
  }
  bool is_single() const { return floats_ != nullptr; }
  bool sparse() const { return starts_ != nullptr; }

  Rows slice(Index first, Index count) const {
    Rows part = *this;
    part.first_ += first;
    part.count_ = count;
    return part;
  }

  bool by_column() const { return !sparse() && width_ > 1 && strides_[0] == 1; }
  Rows copied_to(Matrix& room) const;  // of such rows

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
      with_cells(t, [&](const auto* cells, auto stride) {
        for (Index i = 0, width = width_; i < width; ++i) visit(i, double{cells[i * stride]});
      });
    }
  }

  // Calls use(cells, stride) for dense row t. A stride of 1 is a constant, so that loops vectorise.
  template <class Use>
  void with_cells(Index t, Use&& use) const {
    const auto with = [&](const auto* values) {
      values += (first_ + t) * strides_[0];
      strides_[1] == 1 ? use(values, std::integral_constant<Index, 1>()) : use(values, strides_[1]);
    };
    doubles_ ? with(doubles_) : with(floats_);
  }

  // The start of a dense row, which is all that a short one has.
  void prefetch(Index t) const {
    if (!sparse()) with_cells(t, [](const auto* cells, auto) { __builtin_prefetch(cells); });
  }

  void copy(Index t, double scale, VectorSpan out) const;    // out = scale * row t
  void add_to(Index t, double scale, VectorSpan out) const;  // out += scale * row t
  double dot(Index t, const VectorView& other) const;

  // Of all the cells, in the order in which they lie. It may overflow, and a NaN shows in it.
  double sum_of_squares() const;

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
