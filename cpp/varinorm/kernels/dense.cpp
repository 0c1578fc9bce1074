// Divide and conquer on the library's own threads, with Eigen's QR iteration for the small pieces.
// LAPACK's dsyevd took twice as long, and left its threads spinning on a core for 0.1 s after.
#include "varinorm/kernels/dense.h"

#include <Eigen/Eigenvalues>
#include <cmath>
#include <stdexcept>

#include "varinorm/base/memory.h"
#include "varinorm/kernels/eigh_update.h"
#include "varinorm/kernels/tridiagonal.h"

namespace varinorm {
namespace {

using SmallSolver = Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>;
constexpr Index kSmallMatrix = 24;

// Cuppen: a tridiagonal matrix is two smaller ones plus a rank-one update that joins them.
Eigenpairs tridiagonal_eigh(VectorSpan diagonal, const VectorView& below) {
  const Index n = diagonal.size(), half = n / 2;
  if (n <= kSmallMatrix) {
    SmallSolver solver(n);
    solver.computeFromTridiagonal(diagonal, below);
    if (solver.info() != Eigen::Success) throw std::runtime_error("eigenvalues did not converge");
    return {solver.eigenvalues(), solver.eigenvectors().transpose()};
  }
  const double link = below[half - 1];
  diagonal.segment<2>(half - 1).array() -= std::abs(link);
  Eigenpairs apart{Vector(n), large_matrix(n, n)};
  apart.vectors.setZero();
  for (const auto& [first, size] : {std::pair{Index{0}, half}, std::pair{half, n - half}}) {
    const Eigenpairs part =
        tridiagonal_eigh(diagonal.segment(first, size), below.segment(first, size - 1));
    apart.values.segment(first, size) = part.values;
    apart.vectors.block(first, first, size, size) = part.vectors;
  }
  Vector joint = Vector::Zero(n);
  joint[half - 1] = std::sqrt(std::abs(link));
  joint[half] = std::copysign(joint[half - 1], link);
  return eigh_update(std::move(apart), joint);
}

}  // namespace

Eigenpairs eigh(const MatrixView& symmetric) {
  double largest = 0;
  for (Index i = 0; i < symmetric.rows(); ++i) {
    const auto row = symmetric.row(i).head(i + 1);
    if (!row.allFinite()) throw std::runtime_error("the matrix has overflowed float64");
    largest = std::max(largest, row.lpNorm<Eigen::Infinity>());
  }
  const double unit = std::ldexp(1.0, std::max(std::ilogb(largest), -1000));
  Tridiagonal reduced = tridiagonalise(symmetric, 1 / unit);
  Eigenpairs pairs = tridiagonal_eigh(reduced.diagonal, reduced.below);
  reflect_back(reduced.reflectors, pairs.vectors);
  pairs.values *= unit;
  return pairs;
}

}  // namespace varinorm
