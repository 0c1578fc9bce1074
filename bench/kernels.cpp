// Our product and eigensolver, and Eigen's, behind C names for bench_kernels.py.
#include <Eigen/Eigenvalues>

#include "varinorm/base/pool.h"
#include "varinorm/kernels/dense.h"
#include "varinorm/kernels/product.h"

using namespace varinorm;
using Mapped = Eigen::Map<Matrix>;

extern "C" {

void set_threads(int count) {
  set_num_threads(count);
  Eigen::setNbThreads(count);
}

void product(bool ours, Index repeats, double* a, double* b, double* c, Index m, Index k, Index n) {
  const Mapped left(a, m, k), right(b, k, n);
  Mapped sum(c, m, n);
  for (Index i = 0; i < repeats; ++i) {
    if (ours) {
      add_product(sum, left, right);
    } else {
      sum.noalias() += left * right;
    }
  }
}

void eigenvalues(bool ours, Index repeats, double* matrix, double* values, Index n) {
  const Mapped symmetric(matrix, n, n);
  for (Index i = 0; i < repeats; ++i) {
    Eigen::Map<Vector>(values, n) =
        ours ? eigh(symmetric).values
             : Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>(symmetric).eigenvalues();
  }
}
}
