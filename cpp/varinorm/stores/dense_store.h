// A dense M, with its factor in single or double precision.
#pragma once

#include <memory>

#include "varinorm/base/rows.h"
#include "varinorm/kernels/cholesky.h"
#include "varinorm/stores/row_store.h"

namespace varinorm {

class DenseStore : public RowStore {
 public:
  static constexpr Index kNarrow = 128;  // up to which the capacity is the least

  // Single precision keeps four digits of a whitened row while the squares of the terms that cancel
  // in it, over all the coordinates, are at most this multiple of a coordinate's share of the rest.
  static constexpr double kMostCancellation = 1e8;

  static std::unique_ptr<DenseStore> make(Index dimension, double ridge, bool single);

  // The O(capacity * d) work on each row must stay small beside its d^2.
  static Index capacity_for(Index dimension, bool single = false);

  virtual bool single() const = 0;
  // Whether single precision could not do justice to the rows last opened. They are then to be
  // opened again, in the same matrix `widened` to double precision.
  virtual bool strained_by(const MatrixView& rows) const = 0;
  virtual std::unique_ptr<DenseStore> widened() = 0;

  virtual void leverages(const Rows& rows, VectorSpan out) const = 0;  // x' M^-1 x
  virtual void assign(const Cholesky& matrix) = 0;
  virtual void reset(const VectorView& diagonal) = 0;
  void reset(double ridge) final { reset(Vector::Constant(dimension(), ridge)); }
};

}  // namespace varinorm
