// K = R' R, with R upper triangular, for a matrix K that gains and loses rows and columns.
// Each change and each solve costs O(n^2) at the current size n.
#pragma once

#include <cmath>

#include "varinorm/base/archive.h"
#include "varinorm/base/types.h"

namespace varinorm {

class GrowingCholesky {
 public:
  Index size() const { return size_; }
  void clear() { size_ = 0; }

  // Factorises the n x n matrix whose upper triangle is entry(i, j). Returns whether it is
  // positive definite; a pivot that is not is raised to the level of rounding.
  template <class Entry>
  bool assign(Index n, const Entry& entry) {
    size_ = 0;
    reserve(n);
    for (Index i = 0; i < n; ++i) {
      for (Index j = i; j < n; ++j) upper_(i, j) = entry(i, j);
    }
    size_ = n;
    return factorise();
  }

  // K gains a last column, given as R'^-1 (its leading part) and the new diagonal entry of R.
  void append(const VectorView& whitened, double pivot);

  void update(const VectorView& x);  // K += x x'

  // K loses row and column k. Row k of R is rotated into each later row j, which moves up one
  // place; rotated(j, cosine, sine) lets a basis Q with N = Q R follow.
  template <class Rotated>
  void remove(Index k, const Rotated& rotated) {
    spare_.segment(k, size_ - k) = upper_.row(k).segment(k, size_ - k);
    for (Index i = 0; i < k; ++i) std::copy(at(i, k + 1), at(i, size_), at(i, k));
    for (Index j = k + 1; j < size_; ++j) {
      const auto [cosine, sine] = rotate_up(j);
      rotated(j, cosine, sine);
    }
    --size_;
  }

  void whiten(VectorSpan x) const;    // x = R'^-1 x
  void unwhiten(VectorSpan x) const;  // x = R^-1 x

  // `size` is what the owner has already transferred.
  void transfer(const Archive& archive, Index size);

 private:
  double* at(Index row, Index column) { return upper_.data() + row * upper_.cols() + column; }
  const double* at(Index row, Index column) const {
    return upper_.data() + row * upper_.cols() + column;
  }

  void reserve(Index capacity);
  bool factorise();

  // Zeroes spare_[row] against that row, which moves one place up and to the left.
  std::pair<double, double> rotate_up(Index row);
  double* padded(const VectorView& x) const;  // a copy in spare_, with zeros to the end of its line

  Index size_ = 0;
  // Kernels work on whole cache lines. What lies outside the triangle is finite, and means nothing.
  Matrix upper_;
  Vector reciprocals_;  // 1 / diag R
  mutable Vector spare_;
};

}  // namespace varinorm
