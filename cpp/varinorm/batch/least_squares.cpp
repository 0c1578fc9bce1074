#include "varinorm/batch/least_squares.h"

#include "varinorm/base/memory.h"
#include "varinorm/batch/minimiser.h"
#include "varinorm/batch/ridge_choice.h"
#include "varinorm/kernels/gram.h"
#include "varinorm/kernels/product.h"

namespace varinorm {
namespace {

// The sums are of rows (constant, z, y), for one target y. `means` are their multiples of the
// constant.
struct Centred {
  Vector means, slopes, ridges;
  double mean_target, residual_squares;
};

Vector solved(Matrix gram, double ridge, const Vector& moments) {
  gram.diagonal().array() += ridge;
  Matrix column = moments;
  Cholesky(std::move(gram)).solve(column);
  return column;
}

std::vector<Centred> solve_primal(const Matrix& sums, Index width, bool centred, double free_rows,
                                  const InterruptCheck& check) {
  const Index end = width + 1, targets = sums.rows() - end;
  const Vector first = sums.row(0),
               means = centred ? Vector(first / first[0]) : Vector::Zero(first.size());
  Matrix gram = large_matrix(width, width);
  for (Index i = 1; i <= width; ++i) {
    gram.row(i - 1).tail(end - i) =
        sums.row(i).segment(i, end - i) - means[i] * first.segment(i, end - i).transpose();
  }
  mirror_upper(gram);
  const Matrix moments = sums.block(1, end, width, targets) -
                         first.segment(1, width) * means.tail(targets).transpose();
  const Vector squares = (sums.diagonal() - means.cwiseProduct(first)).tail(targets);
  const auto choices = choose_ridges({gram, moments, squares, free_rows}, check);
  std::vector<Centred> fits;
  for (Index k = 0; k < targets; ++k) {
    const double ridge = choices[k].ridge;
    const Vector slopes =
        solved(k + 1 < targets ? Matrix(gram) : std::move(gram), ridge, moments.col(k));
    fits.push_back({means.segment(1, width), slopes, Vector::Constant(width, ridge), means[end + k],
                    squares[k] - moments.col(k).dot(slopes)});
  }
  return fits;
}

// Equal variances magnify a column that holds only noise, as at the edge of a spectrum, and few
// rows cannot discount it. Such a column has a high leverage h among the others, so dividing each
// by sqrt(h / (1 - h)) evens out their noise instead. That is repeated while it gains, and kept
// if it has removed about a third of the error or more.
Centred solve_dual(const Matrix& rows, Index width, Index target, bool centred, double free_rows,
                   const InterruptCheck& check) {
  constexpr int kMostRescalings = 6;
  constexpr double kLighter = 16, kClearGain = 0.75, kLeastGain = 10;
  const Index last = width + 1 + target, count = rows.rows();
  const Vector constant = rows.col(0);
  const Vector means = rows.transpose() * constant * (centred ? 1 / constant.squaredNorm() : 0);
  const Vector targets = rows.col(last) - means[last] * constant;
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
    trial.choice = choose_ridges(
        {trial.gram, targets, targets.colwise().squaredNorm(), free_rows, true}, check)[0];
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
  return {means.segment(1, width), squares.cwiseProduct(columns * loads),
          ridge * squares.cwiseInverse(), means[last], ridge * targets.dot(loads)};
}

}  // namespace

Solution solve_least_squares(Shards& shards, const SquaresRequest& request, Index rows,
                             const InterruptCheck& check) {
  BlockSum sum = sum_over(shards, request);
  sum.flush();
  const Index block = request.design->block();
  const bool dual = request.room != BlockSum::kAsGram, centred = request.design->constant() != 0;
  const auto free_rows = static_cast<double>(rows - centred);
  const Index targets = request.design->scaling.targets;
  std::vector<Centred> fits;
  if (!dual) fits = solve_primal(sum.gram, block - 1, centred, free_rows, check);
  for (Index k = 0; dual && k < targets; ++k)
    fits.push_back(solve_dual(sum.rows, block - 1, k, centred, free_rows, check));
  if (check) check();

  Solution solution;
  solution.points.resize(block, targets);
  solution.ridges = ridges_for(*request.design, INFINITY);
  solution.summary.residual_squares = solution.summary.spreads.setZero(targets);
  for (Index k = 0; k < targets; ++k) {
    const Centred& fit = fits[k];
    solution.points.col(k) << fit.mean_target - fit.means.dot(fit.slopes), fit.slopes;
    // A stream that goes on has one matrix, and must not hold back its most precise target.
    solution.ridges.tail(block - 1) = solution.ridges.tail(block - 1).cwiseMin(fit.ridges);
    solution.summary.residual_squares[k] = std::max(fit.residual_squares, 0.0);
  }
  if (!centred) solution.ridges[0] = 1;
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
