#include "varinorm/linalg/growing_cholesky.h"

#include <limits>

#include "varinorm/linalg/product.h"

namespace varinorm {
namespace {

// A solve takes this many rows at a time, so that one pass over x serves them all.
constexpr Index kRows = 4;

}  // namespace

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

std::pair<double, double> GrowingCholesky::rotate(Index from, Index to, double* x) {
  const double* source = at(from, from);
  double* __restrict rest = x + from;
  const double pivot = std::sqrt(source[0] * source[0] + rest[0] * rest[0]);
  const double reciprocal = reciprocals_[to] = 1 / pivot;
  const double cosine = source[0] * reciprocal, sine = rest[0] * reciprocal;
  const Index length = size_ - from;
  double* target = at(to, to);
  for (Index i = 1; i < length; ++i) {
    const double entry = source[i];
    target[i] = cosine * entry + sine * rest[i];
    rest[i] = cosine * rest[i] - sine * entry;
  }
  target[0] = pivot;
  return {cosine, sine};
}

void GrowingCholesky::update(VectorSpan x) {
  for (Index j = 0; j < size_; ++j) rotate(j, j, x.data());
}

void GrowingCholesky::whiten(VectorSpan x) const {
  const Index n = size_;
  double* __restrict y = x.data();
  Index i = 0;
  for (; i + kRows <= n; i += kRows) {
    const double *r0 = at(i, 0), *r1 = at(i + 1, 0), *r2 = at(i + 2, 0), *r3 = at(i + 3, 0);
    const double* reciprocal = reciprocals_.data() + i;
    const double a = y[i] *= reciprocal[0];
    const double b = y[i + 1] = (y[i + 1] - a * r0[i + 1]) * reciprocal[1];
    const double c = y[i + 2] = (y[i + 2] - a * r0[i + 2] - b * r1[i + 2]) * reciprocal[2];
    const double d = y[i + 3] =
        (y[i + 3] - a * r0[i + 3] - b * r1[i + 3] - c * r2[i + 3]) * reciprocal[3];
    for (Index j = i + kRows; j < n; ++j) y[j] -= a * r0[j] + b * r1[j] + c * r2[j] + d * r3[j];
  }
  for (; i < n; ++i) {
    y[i] *= reciprocals_[i];
    for (Index j = i + 1; j < n; ++j) y[j] -= y[i] * *at(i, j);
  }
}

void GrowingCholesky::unwhiten(VectorSpan x) const {
  const auto finish = [&](Index first, Index end) {
    for (Index i = end - 1; i >= first; --i) {
      double entry = x[i];
      for (Index j = end - 1; j > i; --j) entry -= *at(i, j) * x[j];
      x[i] = entry * reciprocals_[i];
    }
  };
  Index end = size_ / kRows * kRows;
  finish(end, size_);
  for (; end > 0; end -= kRows) {
    const Index length = size_ - end;
    for (Index i = end - kRows; i < end; ++i) {
      x[i] -= Eigen::Map<const Vector>(at(i, end), length).dot(x.segment(end, length));
    }
    finish(end - kRows, end);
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
