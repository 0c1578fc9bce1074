#include "varinorm/batch/conditioner.h"

#include "varinorm/base/memory.h"
#include "varinorm/kernels/gram.h"
#include "varinorm/kernels/product.h"

namespace varinorm {

Conditioner::Conditioner(const Curvature& curvature) : curvature_(curvature) {
  if (curvature.has_gram()) return;
  const Index width = curvature.block_size() - 1, count = curvature.rows.rows();
  Matrix columns(width, count);
  transpose(columns, curvature.rows.rightCols(width));
  row_products_.setZero(count, count);
  add_gram(row_products_, columns);
}

void Conditioner::factorise(double scale, const Vector& ridges) {
  scale_ = scale;
  diagonal_ = scale * curvature_.diagonal + ridges;
  const Index block = curvature_.block_size();
  const Index size = curvature_.has_gram() ? block : row_products_.rows();
  factor_ = {};
  Matrix matrix = large_matrix(size, size);
  if (curvature_.has_gram()) {
    matrix = scale * curvature_.gram;
    matrix.diagonal() += diagonal_.head(block);
  } else {
    // Woodbury's formula loses as many digits as the rows exceed the diagonal.
    const Vector constant = curvature_.rows.col(0);
    const double least = 1e-11 * scale * (row_products_.trace() + constant.squaredNorm());
    diagonal_.head(block) = diagonal_.head(block).cwiseMax(least);
    matrix = row_products_ / diagonal_[block - 1];
    matrix.noalias() += constant / diagonal_[0] * constant.transpose();
    matrix.diagonal().array() += 1 / scale;
  }
  factor_ = Cholesky(std::move(matrix));
}

void Conditioner::solve_columns(MatrixSpan columns) const {
  const Index block = curvature_.block_size();
  if (curvature_.has_gram()) {
    factor_.solve(columns.topRows(block));
    columns.bottomRows(dimension() - block).array().colwise() /=
        diagonal_.tail(dimension() - block).array();
    return;
  }
  const Matrix scaled = columns.topRows(block).array().colwise() / diagonal_.head(block).array();
  Matrix loads = Matrix::Zero(factor_.size(), columns.cols());
  add_product(loads, curvature_.rows, scaled);
  factor_.solve(loads);
  add_product(columns.topRows(block), curvature_.rows.transpose(), loads, -1);
  columns.array().colwise() /= diagonal_.array();
}

void Conditioner::solve(const VectorView& b, VectorSpan out) const {
  out = b;
  solve_columns(Eigen::Map<Matrix>(out.data(), out.size(), 1));
}

void Conditioner::multiply(const VectorView& x, VectorSpan out) const {
  const Index block = curvature_.block_size();
  Vector image = Vector::Zero(block);
  if (curvature_.has_gram()) {
    multiply_rows(image, curvature_.gram, x.head(block));
  } else {
    add_rows(image, curvature_.rows, curvature_.rows * x.head(block));
  }
  out = diagonal_.cwiseProduct(x);
  out.head(block) += scale_ * image;
}

std::optional<Vector> Conditioner::diagonal() const {
  if (curvature_.block_size() > 1) return std::nullopt;
  Vector whole(dimension());
  multiply(Vector::Ones(dimension()), whole);
  return whole;
}

}  // namespace varinorm
