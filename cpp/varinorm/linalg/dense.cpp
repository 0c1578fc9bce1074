#include "varinorm/linalg/dense.h"

#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <stdexcept>

namespace varinorm {
namespace {

constexpr Index kLargeFrom = 72;
Eigenpairs (*large_eigh)(const MatrixView&) = nullptr;

}  // namespace

void set_large_eigh(Eigenpairs (*solver)(const MatrixView&)) { large_eigh = solver; }

Eigenpairs eigh(const MatrixView& symmetric) {
  if (large_eigh && symmetric.rows() >= kLargeFrom) return large_eigh(symmetric);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver{Eigen::MatrixXd(symmetric)};
  if (solver.info() != Eigen::Success) throw std::runtime_error("eigenvalues did not converge");
  return {solver.eigenvalues(), solver.eigenvectors().transpose()};
}

Matrix orthonormal_rows(const MatrixView& rows) {
  const Eigen::HouseholderQR<Eigen::MatrixXd> qr{Eigen::MatrixXd(rows.transpose())};
  Eigen::MatrixXd basis =
      Eigen::MatrixXd::Identity(rows.cols(), std::min(rows.rows(), rows.cols()));
  qr.householderQ().applyThisOnTheLeft(basis);
  return basis.transpose();
}

}  // namespace varinorm
