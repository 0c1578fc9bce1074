#include "varinorm/batch/least_squares.h"

#include "varinorm/base/memory.h"
#include "varinorm/batch/minimiser.h"
#include "varinorm/batch/ridge_choice.h"
#include "varinorm/kernels/gram.h"
#include "varinorm/kernels/product.h"

namespace varinorm {
namespace {

// The sums are of rows (constant, z, y). `means` are their multiples of the constant.
struct Centred {
  Vector means, slopes, ridges;
  double residual_squares;
};

Vector solved(Matrix gram, double ridge, const Vector& moments) {
  gram.diagonal().array() += ridge;
  Matrix column = moments;
  Cholesky(std::move(gram)).solve(column);
  return column;
}

Centred solve_primal(const Matrix& sums, bool centred, double free_rows,
                     const InterruptCheck& check) {
  const Index width = sums.rows() - 2, last = width + 1;
  const Vector first = sums.row(0),
               means = centred ? Vector(first / first[0]) : Vector::Zero(last + 1);
  Matrix gram = large_matrix(width, width);
  for (Index i = 1; i <= width; ++i) {
    gram.row(i - 1).tail(last - i) =
        sums.row(i).segment(i, last - i) - means[i] * first.segment(i, last - i).transpose();
  }
  mirror_upper(gram);
  const Vector moments = sums.col(last).segment(1, width) - means[last] * first.segment(1, width);
  const double squares = sums(last, last) - means[last] * first[last];
  const double ridge = choose_ridge({gram, moments, squares, free_rows}, check).ridge;
  const Vector slopes = solved(std::move(gram), ridge, moments);
  return {means, slopes, Vector::Constant(width, ridge), squares - moments.dot(slopes)};
}

// Equal variances magnify a column that holds only noise, as at the edge of a spectrum, and few
// rows cannot discount it. Such a column has a high leverage h among the others, so dividing each
// by sqrt(h / (1 - h)) evens out their noise instead. That is repeated while it gains, and kept
// if it has removed about a third of the error or more.
Centred solve_dual(const Matrix& rows, bool centred, double free_rows,
                   const InterruptCheck& check) {
  constexpr int kMostRescalings = 6;
  constexpr double kLighter = 16, kClearGain = 0.75, kLeastGain = 10;
  const Index width = rows.cols() - 2, count = rows.rows();
  const Vector constant = rows.col(0);
  const Vector means = rows.transpose() * constant * (centred ? 1 / constant.squaredNorm() : 0);
  const Vector targets = rows.col(width + 1) - means[width + 1] * constant;
  Matrix columns(width, count);
  transpose(columns, rows.middleCols(1, width));
  columns.noalias() -= means.segment(1, width) * constant.transpose();

  struct Trial {
    Vector scales;
    Matrix gram;
    RidgeChoice choice;
  };
  const auto attempt = [&](Vector scales) {
    Trial trial{std::move(scales), Matrix::Zero(count, count), {}};
    add_gram(trial.gram, trial.scales.asDiagonal() * columns);
    mirror_upper(trial.gram);
    trial.choice =
        choose_ridge({trial.gram, targets, targets.squaredNorm(), free_rows, true}, check);
    return trial;
  };
  Trial plain = attempt(Vector::Ones(width)), best = plain;
  for (int round = 0; round < kMostRescalings && uses(Heuristic::even_noise); ++round) {
    Matrix whitened = best.scales.asDiagonal() * columns;
    whitened.transposeInPlace();
    Cholesky(best.gram + best.choice.ridge / kLighter * Matrix::Identity(count, count))
        .whiten(whitened);
    Eigen::ArrayXd leverages = Eigen::ArrayXd::Zero(width);
    for (const auto row : whitened.rowwise()) leverages += row.transpose().array().square();
    leverages = leverages.max(1e-9).min(1 - 1e-9);
    const Vector scales = best.scales.array() * (leverages.inverse() - 1).sqrt();
    Trial next = attempt(scales / scales.maxCoeff());
    if (!(best.choice.criterion - next.choice.criterion > kLeastGain)) break;
    best = std::move(next);
  }
  if (plain.choice.criterion - best.choice.criterion < kClearGain * free_rows)
    best = std::move(plain);
  const double ridge = best.choice.ridge;
  const Vector loads = solved(std::move(best.gram), ridge, targets),
               squares = best.scales.cwiseAbs2();
  return {means, squares.cwiseProduct(columns * loads), ridge * squares.cwiseInverse(),
          ridge * targets.dot(loads)};
}

}  // namespace

Solution solve_least_squares(Shards& shards, const SquaresRequest& request, Index rows,
                             const InterruptCheck& check) {
  BlockSum sum = sum_over(shards, request);
  sum.flush();
  const Index block = request.design->block();
  const bool dual = request.room != BlockSum::kAsGram, centred = request.design->constant() != 0;
  const auto free_rows = static_cast<double>(rows - centred);
  const Centred fit = dual ? solve_dual(sum.rows, centred, free_rows, check)
                           : solve_primal(sum.gram, centred, free_rows, check);
  if (check) check();

  Solution solution;
  solution.points.resize(block, 1);
  solution.points << fit.means[block] - fit.means.segment(1, block - 1).dot(fit.slopes), fit.slopes;
  solution.ridges = ridges_for(*request.design, 1);
  solution.ridges.tail(block - 1) = fit.ridges;
  solution.summary.residual_squares = std::max(fit.residual_squares, 0.0);
  solution.curvature = {Vector::Zero(block), first_indices(block), {}, {}};
  if (dual) {
    solution.curvature.rows = sum.rows.leftCols(block);
  } else {
    solution.curvature.gram = large_matrix(block, block);
    solution.curvature.gram = sum.gram.topLeftCorner(block, block);
  }
  return solution;
}

}  // namespace varinorm
