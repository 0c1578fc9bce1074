#include "varinorm/kernels/growing_cholesky.h"

#include <limits>

#include "varinorm/kernels/product.h"
#include "varinorm/kernels/simd.h"

namespace varinorm {

using simd::kLine;
using simd::Line;
using simd::line;
using simd::unroll;

void GrowingCholesky::reserve(Index capacity) {
  if (capacity <= upper_.rows()) return;
  capacity = round_up(std::max(capacity, upper_.rows() * 3 / 2), 16);
  Matrix larger = Matrix::Zero(capacity, capacity + 8);  // rows then share no cache sets
  larger.topLeftCorner(size_, size_) = upper_.topLeftCorner(size_, size_);
  upper_ = std::move(larger);
  reciprocals_.conservativeResize(capacity);
  spare_.resize(capacity);
}

bool GrowingCholesky::factorise() {
  constexpr Index kPanel = 24;
  const Index n = size_;
  spare_.head(n) = upper_.diagonal().head(n).cwiseAbs() * std::numeric_limits<double>::epsilon();
  bool definite = true;
  for (Index top = 0; top < n; top += kPanel) {
    const Index height = std::min(kPanel, n - top);
    auto panel = upper_.block(top, top, height, n - top);
    panel.leftCols(height).triangularView<Eigen::StrictlyLower>().setZero();
    if (top > 0) {
      add_product(panel, upper_.block(0, top, top, height).transpose(),
                  upper_.block(0, top, top, n - top), -1);
    }
    for (Index i = top; i < top + height; ++i) {
      auto row = upper_.row(i).segment(i, n - i);
      for (Index k = top; k < i; ++k) row -= upper_(k, i) * upper_.row(k).segment(i, n - i);
      definite = definite && row[0] > 0;
      const double pivot = std::sqrt(std::max(row[0], spare_[i]));
      row *= reciprocals_[i] = 1 / pivot;
      row[0] = pivot;
    }
  }
  return definite;
}

void GrowingCholesky::append(const VectorView& whitened, double pivot) {
  reserve(size_ + 1);
  upper_.col(size_).head(size_) = whitened;
  upper_(size_, size_) = pivot;
  reciprocals_[size_++] = 1 / pivot;
}

std::pair<double, double> GrowingCholesky::rotate_up(Index row) {
  const double* __restrict source = at(row, row);
  double* __restrict target = at(row - 1, row - 1);
  double* __restrict rest = &spare_[row];
  const double pivot = target[0] = std::sqrt(source[0] * source[0] + rest[0] * rest[0]);
  const double reciprocal = reciprocals_[row - 1] = 1 / pivot;
  const double cosine = source[0] * reciprocal, sine = rest[0] * reciprocal;
  for (Index i = 1, length = size_ - row; i < length; ++i) {
    target[i] = cosine * source[i] + sine * rest[i];
    rest[i] = cosine * rest[i] - sine * source[i];
  }
  return {cosine, sine};
}

double* GrowingCholesky::padded(const VectorView& x) const {
  line(&spare_[(size_ - 1) / kLine * kLine]).setZero();
  spare_.head(size_) = x;
  return spare_.data();
}

// Givens rotations, with x left unscaled so that no row waits for the square root of the last.
void GrowingCholesky::update(const VectorView& x) {
  if (size_ == 0) return;
  double* rest = padded(x);
  double before = 1;
  for (Index i = 0; i < size_; ++i) {
    const double taken = rest[i] * reciprocals_[i], after = before + taken * taken;
    const double scale = 1 / std::sqrt(before * after);
    const double kept = before * scale, given = taken * scale;
    double* row = at(i, 0);
    for (Index j = i / kLine * kLine, end = size_; j < end; j += kLine) {
      const Line entries = line(row + j), old_rest = line(rest + j);
      line(rest + j) = old_rest - taken * entries;
      line(row + j) = kept * entries + given * old_rest;
    }
    before = after;
  }
  reciprocals_.head(size_) = upper_.diagonal().head(size_);
  reciprocals_.head(size_) = reciprocals_.head(size_).cwiseInverse();
}

void GrowingCholesky::whiten(VectorSpan x) const {
  if (size_ == 0) return;
  double* y = padded(x);
  for (Index top = 0; top < size_; top += kLine) {
    simd::with_constant<kLine>(size_ - top, [&](auto rows) {
      constexpr int height = rows;
      double solved[height];
      unroll<height>([&](int i) { solved[i] = y[top + i]; });
      unroll<height>([&](int i) {
        x[top + i] = solved[i] *= reciprocals_[top + i];
        unroll<height>([&](int j) {
          if (j > i) solved[j] -= solved[i] * *at(top + i, top + j);
        });
      });
      for (Index j = top + kLine; j < size_; j += kLine) {
        Line rest = line(y + j);
        unroll<height>([&](int i) { rest -= solved[i] * line(at(top + i, j)); });
        line(y + j) = rest;
      }
    });
  }
}

void GrowingCholesky::unwhiten(VectorSpan x) const {
  if (size_ == 0) return;
  double* y = padded(x);
  for (Index top = (size_ - 1) / kLine * kLine; top >= 0; top -= kLine) {
    simd::with_constant<kLine>(size_ - top, [&](auto rows) {
      constexpr int height = rows;
      simd::Pack sums[height];
      unroll<height>([&](int i) { sums[i] = simd::splat(0); });
      for (Index j = round_up(size_, kLine) - simd::kLanes; j >= top + kLine; j -= simd::kLanes) {
        const simd::Pack known = simd::load(y + j);
        unroll<height>(
            [&](int i) { sums[i] = simd::fma(simd::load(at(top + i, j)), known, sums[i]); });
      }
      double solved[height];
      unroll<height>([&](int i) { solved[i] = y[top + i] - simd::sum(sums[i]); });
      unroll<height>([&](int back) {
        const int j = height - 1 - back;
        y[top + j] = x[top + j] = solved[j] *= reciprocals_[top + j];
        unroll<height>([&](int i) {
          if (i < j) solved[i] -= solved[j] * *at(top + i, top + j);
        });
      });
    });
  }
}

void GrowingCholesky::transfer(const Archive& archive, Index size) {
  reserve(size);
  size_ = size;
  Matrix factor = upper_.topLeftCorner(size, size).triangularView<Eigen::Upper>();
  archive.block("factor", factor);
  archive.require((factor.diagonal().array() > 0).all(), "factor");
  upper_.topLeftCorner(size, size) = factor;
  reciprocals_.head(size) = factor.diagonal().cwiseInverse();
}

}  // namespace varinorm
