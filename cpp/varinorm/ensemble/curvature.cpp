#include "varinorm/ensemble/curvature.h"

#include <numeric>

#include "varinorm/base/memory.h"
#include "varinorm/kernels/gram.h"

namespace varinorm {

void Curvature::scale(double factor) {
  diagonal *= factor;
  gram *= factor;
  rows *= std::sqrt(factor);
}

Vector Curvature::whole_diagonal() const {
  Vector whole = diagonal;
  if (has_gram()) whole(members) += gram.diagonal();
  if (rows.size() > 0) whole(members) += rows.colwise().squaredNorm().transpose();
  return whole;
}

Matrix Curvature::block() const {
  Matrix matrix = large_matrix(block_size(), block_size());
  if (has_gram()) {
    matrix = gram;
  } else {
    matrix.setZero();
    add_gram(matrix, rows);
  }
  matrix.diagonal() += diagonal(members);
  return matrix;
}

Curvature Curvature::regrouped(std::span<const Index> chosen) const {
  std::vector<Index> slots(diagonal.size(), -1);
  for (Index j = 0; j < block_size(); ++j) slots[members[j]] = j;
  Curvature result{whole_diagonal(), {chosen.begin(), chosen.end()}, {}, {}};
  const Index size = result.block_size();
  has_gram() ? result.gram.setZero(size, size) : result.rows.setZero(rows.rows(), size);
  for (Index j = 0; j < size; ++j) {
    const Index slot = slots[chosen[j]];
    if (slot < 0) continue;
    result.diagonal[chosen[j]] = diagonal[chosen[j]];
    for (Index k = j; has_gram() && k < size; ++k) {
      if (const Index other = slots[chosen[k]]; other >= 0)
        result.gram(j, k) = gram(std::min(slot, other), std::max(slot, other));
    }
  }
  for (Index t = 0; t < rows.rows(); ++t) {
    for (Index j = 0; j < size; ++j) {
      if (const Index slot = slots[chosen[j]]; slot >= 0) result.rows(t, j) = rows(t, slot);
    }
  }
  return result;
}

std::vector<Index> first_indices(Index count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

}  // namespace varinorm
