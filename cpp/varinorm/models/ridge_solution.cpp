#include "varinorm/models/ridge_solution.h"

#include "varinorm/base/hashing.h"
#include "varinorm/base/memory.h"
#include "varinorm/batch/ridge_choice.h"
#include "varinorm/batch/temperature.h"
#include "varinorm/kernels/cholesky.h"
#include "varinorm/kernels/gram.h"
#include "varinorm/kernels/product.h"

namespace varinorm {
namespace {

// A column whose deviation is less than this share of its mean holds only rounding.
constexpr double kRounding = 0x1p-49;

// The sums over the total weight, about the origin, on the columns that vary.
struct Problem {
  Problem(const RunningSums& sums, bool centred) {
    const Index features = sums.features();
    const double weight = sums.weight();
    origin = centred ? sums.mean() : Vector::Zero(sums.mean().size());
    const Vector shift = sums.mean() - origin;
    const auto product = [&](Index i, Index j) {
      return sums.gram()(i, j) / weight + shift[i] * shift[j];
    };
    for (Index i = 0; i < features; ++i) {
      if (product(i, i) > std::pow(kRounding * origin[i], 2) + 1e-300) columns.push_back(i);
    }
    const Index size = std::ssize(columns);
    inverses = Vector::NullaryExpr(
        size, [&](Index j) { return 1 / std::sqrt(product(columns[j], columns[j])); });
    gram = large_matrix(size, size);
    for (Index j = 0; j < size; ++j) {
      for (Index k = j; k < size; ++k)
        gram(j, k) = product(columns[j], columns[k]) * inverses[j] * inverses[k];
    }
    mirror_upper(gram);
    if (sums.classes() == 0) {
      const Index targets = sums.numbers();
      moments = Matrix::NullaryExpr(size, targets, [&](Index j, Index k) {
        return product(columns[j], features + k) * inverses[j];
      });
      target_origins = origin.tail(targets);
      squares = Vector::NullaryExpr(targets,
                                    [&](Index k) { return product(features + k, features + k); });
      mix = Matrix::Identity(targets, targets);
      return;
    }
    shares = sums.class_weights() / weight;
    target_origins = centred * shares;
    moments.resize(size, sums.classes());
    for (Index k = 0; k < sums.classes(); ++k)
      moments.col(k) = shares[k] * standardised(sums.class_means().row(k).transpose());
    // One target chooses the ridge: the side of a fixed random plane on which the row's class lies.
    const Vector normal =
        Vector::NullaryExpr(size, [&](Index j) { return uniform_at(columns[j], 0) - 0.5; });
    mix =
        (moments.transpose() * normal).unaryExpr([](double side) { return side < 0 ? -1.0 : 1.0; });
    squares.setConstant(1, 1 - std::pow(mix.col(0).dot(target_origins), 2));
  }

  Vector standardised(const VectorView& row) const {
    return (row(columns) - origin(columns)).cwiseProduct(inverses);
  }

  std::vector<Index> columns;
  Vector origin, inverses, target_origins, shares;
  Matrix gram, moments;
  Matrix mix;      // of the targets: a column for each ridge
  Vector squares;  // of each mix
};

// The sample's scores as if each row had been left out: y - (y - s) / (1 - leverage).
struct LeftOut {
  LeftOut(const Problem& problem, const RunningSums& sums, const ClassSample& sample,
          const Cholesky& factor, const Matrix& points, bool centred)
      : scores(sample.size(), sums.classes()), weights(sample.size()) {
    Matrix rows(sample.size(), points.rows()), columns(points.rows(), sample.size());
    Vector own_shares(sample.size());
    for (Index k = 0; k < sums.classes(); ++k) {
      const Index first = std::ssize(labels);
      for (const auto& kept : sample.by_class()[k]) {
        const Index t = std::ssize(labels);
        rows.row(t) = problem.standardised(kept.row);
        weights[t] = kept.weight;
        own_shares[t] = kept.weight / kept.copies / sums.weight();
        labels.push_back(k);
      }
      auto of_class = weights.segment(first, std::ssize(labels) - first);
      of_class *= problem.shares[k] / of_class.sum();
    }
    scores.rowwise() = problem.target_origins.transpose();
    add_product(scores, rows, points);
    transpose(columns, rows);
    factor.whiten(columns);
    Eigen::RowVectorXd lengths = Eigen::RowVectorXd::Constant(columns.cols(), centred);
    for (const auto row : columns.rowwise()) lengths += row.cwiseAbs2();
    for (Index t = 0; t < scores.rows(); ++t) {
      scores(t, labels[t]) -= 1;
      scores.row(t) /= std::max(1 - own_shares[t] * lengths[t], 1e-9);
      scores(t, labels[t]) += 1;
    }
  }

  Matrix scores;
  Vector weights;
  std::vector<Index> labels;
};

}  // namespace

RidgeSolution solve_ridge(const RunningSums& sums, const ClassSample& sample, bool centred,
                          const InterruptCheck& check, RidgePosterior* posterior) {
  const Index classes = sums.classes(), outputs = classes == 2 ? 1 : classes + sums.numbers();
  RidgeSolution solution{Matrix::Zero(sums.features(), outputs), Vector::Zero(outputs)};
  if (sums.weight() == 0) return solution;
  Problem problem(sums, centred);
  const auto free_rows = static_cast<double>(sums.rows() - centred);
  const auto ridges = choose_ridges(
      {problem.gram, problem.moments * problem.mix, problem.squares, free_rows}, check);
  Cholesky factor;
  Matrix points = problem.moments;
  for (auto k = std::ssize(ridges) - 1; k >= 0; --k) {
    Matrix gram = k > 0 ? Matrix(problem.gram) : std::move(problem.gram);
    gram.diagonal().array() += ridges[k].ridge;
    factor = Cholesky(std::move(gram));
    if (check) check();
    factor.solve(classes > 0 ? points.leftCols(classes) : points.middleCols(k, 1));
  }
  const Vector totals =
      classes > 0 ? Vector(problem.shares - problem.target_origins.cwiseAbs2()) : problem.squares;
  Vector noises =
      ((totals - problem.moments.cwiseProduct(points).colwise().sum().transpose()).cwiseMax(0) *
       (static_cast<double>(sums.rows()) / free_rows))
          .cwiseSqrt();

  Vector at_origin = problem.target_origins;
  if (classes > 0) {
    LeftOut left_out(problem, sums, sample, factor, points, centred);
    Vector offsets = Vector::Zero(classes);
    // One factor cannot fit both the slope and the odds of two unequal classes. As in discriminant
    // analysis, the midpoint of their mean scores gets their prior odds.
    if (classes == 2 && centred && problem.shares.minCoeff() > 0) {
      const Vector midpoint = problem.moments * problem.shares.cwiseInverse() / 2;
      const Vector middle = at_origin + points.transpose() * midpoint;
      left_out.scores.rowwise() -= middle.transpose();
      at_origin -= middle;
      offsets = problem.shares.array().log();
    }
    const double inverse =
        fit_inverse_temperature(left_out.scores, offsets, left_out.labels, left_out.weights);
    points *= inverse;
    noises *= inverse;
    at_origin = inverse * at_origin + offsets;
  }
  if (classes == 2) {
    noises = Vector::Constant(1, noises.sum());
    points = Matrix(points.col(1) - points.col(0));
    at_origin = Vector::Constant(1, at_origin[1] - at_origin[0]);
  }
  solution.by_feature(problem.columns, Eigen::placeholders::all) =
      problem.inverses.asDiagonal() * points;
  solution.intercepts =
      at_origin - solution.by_feature.transpose() * problem.origin.head(sums.features());
  if (posterior) {
    *posterior = {problem.columns,   problem.origin(problem.columns),  problem.inverses, noises,
                  std::move(factor), static_cast<double>(sums.rows()), centred};
  }
  return solution;
}

Uncertainty RidgePosterior::uncertainty(const Rows& given, RowKind kind) const {
  const bool whole = kind == RowKind::kWhole;
  Matrix whitened(std::ssize(columns), given.count());
  Vector row(given.width());
  for (Index t = 0; t < given.count(); ++t) {
    given.checked_length(t, "X");
    given.copy(t, 1, row);
    whitened.col(t) = (row(columns) - (whole ? 1.0 : 0.0) * origin).cwiseProduct(inverses);
  }
  factor.whiten(whitened);
  Eigen::RowVectorXd lengths = Eigen::RowVectorXd::Constant(given.count(), whole && centred);
  for (const auto line : whitened.rowwise()) lengths += line.cwiseAbs2();
  return {lengths / rows, noises, static_cast<double>(columns.size() + 1) / rows};
}

}  // namespace varinorm
