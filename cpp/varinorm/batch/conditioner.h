// The preconditioner of a batch fit: a multiple of a curvature, plus the ridges, factorised. The
// block's members are the leading coordinates.
#pragma once

#include "varinorm/ensemble/curvature.h"
#include "varinorm/kernels/cholesky.h"
#include "varinorm/norms/metric.h"

namespace varinorm {

class Conditioner final : public Metric {
 public:
  // The curvature must outlive it, and its Gram matrix must be whole.
  explicit Conditioner(const Curvature& curvature);
  // Comes first. In the block, the diagonal is the same for all coordinates but the constant's.
  void factorise(double scale, const Vector& ridges);

  Index dimension() const override { return diagonal_.size(); }
  void multiply(const VectorView& x, VectorSpan out) const override;
  void solve(const VectorView& b, VectorSpan out) const override;
  std::optional<Vector> diagonal() const override;
  void solve_columns(MatrixSpan columns) const;

 private:
  const Curvature& curvature_;
  double scale_ = 1;
  Vector diagonal_;
  // With rows R, the factor is that of Woodbury's I / scale + R D^-1 R'.
  Cholesky factor_;
  Matrix row_products_;  // R R', without the constant
};

}  // namespace varinorm
