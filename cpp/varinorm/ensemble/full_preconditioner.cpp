#include "varinorm/ensemble/full_preconditioner.h"

#include "varinorm/kernels/product.h"
#include "varinorm/stores/leader.h"
#include "varinorm/stores/sketch_store.h"

namespace varinorm {
namespace {

using simd::line;

constexpr double kLeastShare = 0x1p-10;

void set_product(MatrixSpan scores, const MatrixView& rows, const MatrixView& points) {
  scores.setZero();
  if (rows.rows() > 1) return add_product(scores, rows, points);
  add_rows(scores.row(0).transpose(), points, rows.row(0).transpose());
}

}  // namespace

Index FullPreconditioner::learn_beside(DiagonalPreconditioner::Rounds* rest, Batch& batch,
                                       Index first, Experts& experts, MatrixSpan points) {
  const Index opened = open(batch.dense.middleRows(first, batch.count() - first));
  const auto rows = batch.dense.middleRows(first, opened);
  const Index width = points.cols();
  if (scores_.rows() < opened || scores_.cols() != width) {
    for (Matrix* scratch : {&scores_, &stale_scores_, &steps_}) scratch->resize(opened, width);
    slopes_.resize(opened, experts.outputs());
  }
  set_product(scores_.topRows(opened), rows, points);
  const Index unjudged =
      snapshot_.size() == 0
          ? opened
          : std::clamp<Index>(experts.judged_from() - experts.rounds(), 0, opened);
  if (const Index judged = opened - unjudged; judged > 0)
    set_product(stale_scores_.middleRows(unjudged, judged), rows.bottomRows(judged), snapshot_);

  HiddenSignal* const hidden = hidden_signal();
  Index t = 0;
  for (bool more = true; more; ++t) {
    const double leverage = store_->leverage();
    const Example& example = batch.examples[first + t];
    double* stale = t < unjudged ? nullptr : &stale_scores_(t, 0);
    double* prediction = &batch.predictions(first + t, 0);
    const double curvature =
        rest ? rest->play(example, prediction, {&scores_(t, 0), stale, leverage, &steps_(t, 0)})
             : experts.play(&scores_(t, 0), stale, Lanes::Constant(leverage), example, prediction,
                            &steps_(t, 0));
    if (hidden) hidden->observe(rows.row(t).transpose(), curvature, &steps_(t, 0));
    const auto coupling = store_->coupling();
    for (Index k = 0; k < width; k += kExperts) {
      const double slope = slopes_(t, k / kExperts) = steps_(t, k + kBettor);
      const auto leader = leader_move(scores_(t, k + kBettor), leverage, slope, curvature);
      experts.theta_dual_squared += leader.growth;
      steps_(t, k + kBettor) = leader.step;
      const Lanes step = line(&steps_(t, k));
      double* later = &scores_(t, k);
      for (Index s = 0; s < coupling.size(); ++s) line(later += width) += coupling[s] * step;
    }
    more = store_->absorb(curvature) && !experts.bettor_must_restart();
  }

  const MatrixView directions = store_->close(t);
  if (t > 1) {
    add_product(points, directions.transpose(), steps_.topRows(t));
  } else {
    for (Index i = 0; i < points.rows(); ++i) {
      for (Index k = 0; k < width; k += kExperts)
        line(&points(i, k)) += directions(0, i) * line(&steps_(0, k));
    }
  }
  return t;
}

void FullPreconditioner::rescale(std::span<const UnitChange> changes, const Vector& increments) {
  Vector spread = Vector::Zero(dimension());
  for (Index j = 0; const UnitChange& change : changes) {
    store_->rescale(change.coordinate, change.ratio);
    spread[change.coordinate] = increments[j++];
    if (snapshot_.size() > 0) snapshot_.row(change.coordinate) *= snapshot_factor(change);
  }
  add_ridge(spread);
}

Curvature FullPreconditioner::curvature() const {
  Curvature whole{{}, first_indices(dimension()), {}, {}};
  whole.rows = store_->root(whole.diagonal);
  return whole;
}

void FullPreconditioner::add(const Curvature& more) {
  const Curvature all = more.regrouped(first_indices(dimension()));
  for (Index done = 0; done < all.rows.rows();) {
    open(all.rows.bottomRows(all.rows.rows() - done));
    while (store_->absorb(1)) continue;
    done += store_->close().rows();
  }
  add_ridge(all.diagonal);
}

// Rows must be added to something positive, so a matrix that has no diagonal of its own gets one.
void FullPreconditioner::assign(const Curvature& whole) {
  const Vector diagonal =
      whole.diagonal.cwiseMax(least_ridge_share() * kLeastShare * whole.whole_diagonal());
  store_->reset(diagonal.minCoeff());
  add_ridge(diagonal.array() - diagonal.minCoeff());
  Curvature rest{Vector::Zero(dimension()), whole.members, {}, whole.rows};
  if (whole.has_gram()) {
    Matrix block = whole.gram;
    block.diagonal() += kLeastShare * diagonal(whole.members);
    rest.rows = Cholesky(std::move(block)).upper();
  }
  add(rest);
}

// Solves for the coordinates' unit vectors, or for the forces themselves if they are fewer.
void FullPreconditioner::subtract_solved(std::span<const Index> coordinates, const Matrix& forces,
                                         MatrixSpan points) {
  const bool by_coordinate = forces.rows() <= forces.cols();
  Matrix solved = Matrix::Zero(std::min(forces.rows(), forces.cols()), dimension());
  for (Index j = 0; j < forces.rows(); ++j) {
    if (by_coordinate) {
      solved(j, coordinates[j]) = 1;
    } else {
      solved.col(coordinates[j]) = forces.row(j);
    }
  }
  store_->solve_rows(solved);
  if (by_coordinate) return add_product(points, solved.transpose(), forces, -1);
  points -= solved.transpose();
}

void FullPreconditioner::grow(Index dimension, Index, double ridge) {
  store_->grow(dimension, ridge);
  if (snapshot_.size() > 0)
    snapshot_.conservativeResizeLike(Matrix::Zero(dimension, snapshot_.cols()));
}

void FullPreconditioner::transfer(const Archive& archive, std::span<const Index>) {
  store_->transfer(archive);
  if (snapshot_.size() > 0) archive.block("snapshot", snapshot_);
}

DensePreconditioner::DensePreconditioner(Index dimension, Precision precision)
    : FullPreconditioner(DenseStore::make(dimension, 1, precision == Precision::kSingle)),
      precision_(precision) {}

void DensePreconditioner::widen() {
  if (precision_ != Precision::kSingle) return;
  store_ = factor().widened();
  precision_ = Precision::kWidened;
}

Index DensePreconditioner::open(const MatrixView& rows) {
  const Index opened = store_->open(rows);
  if (!factor().strained_by(rows)) return opened;
  widen();
  return store_->open(rows);
}

double DensePreconditioner::least_resolved_share() const {
  return precision_ == Precision::kDouble || precision_ == Precision::kRedone ? 0 : 0x1p-16;
}

void DensePreconditioner::give_up_single() {
  widen();
  precision_ = Precision::kHampered;
}

void DensePreconditioner::reset(double ridge, Index often) {
  if (precision_ == Precision::kHampered) precision_ = Precision::kRedone;
  FullPreconditioner::reset(ridge, often);
  hidden_ = {};
}

void DensePreconditioner::rescale(std::span<const UnitChange> changes, const Vector& increments) {
  FullPreconditioner::rescale(changes, increments);
  for (const auto [coordinate, ratio] : changes) hidden_.stretch(coordinate, ratio);
}

void DensePreconditioner::grow(Index dimension, Index outputs, double ridge) {
  FullPreconditioner::grow(dimension, outputs, ridge);
  hidden_.grow(dimension);
  outputs_ = outputs;
}

void DensePreconditioner::transfer(const Archive& archive, std::span<const Index> used) {
  if (precision_ != Precision::kDouble) {
    auto number = static_cast<Index>(precision_);
    archive.field("precision", number, static_cast<Index>(Precision::kRedone));
    archive.require(number > 0, "precision");
    precision_ = static_cast<Precision>(number);
    if (const bool single = precision_ == Precision::kSingle; single != factor().single())
      store_ = DenseStore::make(dimension(), 1, single);
    hidden_.transfer(archive.section("hidden"), dimension(), outputs_);
  }
  FullPreconditioner::transfer(archive, used);
}

SketchedPreconditioner::SketchedPreconditioner(Index dimension, Index sketch)
    : FullPreconditioner(std::make_unique<SketchStore>(dimension, sketch, 1)), theta_(0, 1) {}

// By the coordinates that have learned anything, so that empty columns change nothing.
Index DensePreconditioner::whole_block() const {
  if (dimension() <= DenseStore::kNarrow) return store_->capacity();
  return DenseStore::capacity_for((snapshot_.leftCols<1>().array() != 0).count(),
                                  factor().single());
}

Vector DensePreconditioner::leverages(const Batch& rows) {
  Vector values(rows.count());
  factor().leverages({rows.dense.data(), rows.count(), dimension(), rows.dense.cols()}, values);
  return values;
}

void DensePreconditioner::assign(const Curvature& whole) {
  if (!whole.has_gram() && 4 * whole.rows.rows() < dimension())
    return FullPreconditioner::assign(whole);
  const auto all = first_indices(dimension());
  const Cholesky root(whole.members == all ? whole.block() : whole.regrouped(all).block());
  if (factor().single()) {
    const Vector pivots = Vector::NullaryExpr(dimension(), [&](Index i) { return root.pivot(i); });
    if (!(whole.whole_diagonal().cwiseQuotient(pivots.cwiseAbs2()).sum() <=
          DenseStore::kMostCancellation))
      widen();
  }
  factor().assign(root);
}

Vector SketchedPreconditioner::leverages(const Batch& rows) {
  Matrix solved = rows.dense.topRows(rows.count());
  store_->solve_rows(solved);
  return solved.cwiseProduct(rows.dense.topRows(rows.count())).rowwise().sum().cwiseMax(0);
}

Shape SketchedPreconditioner::shape() const {
  return {Layout::kSketch, static_cast<const SketchStore&>(*store_).sketch(), dimension() - 1};
}

Index SketchedPreconditioner::learn_beside(DiagonalPreconditioner::Rounds* rest, Batch& batch,
                                           Index first, Experts& experts, MatrixSpan points) {
  const Index count = FullPreconditioner::learn_beside(rest, batch, first, experts, points);
  add_product(theta_, batch.dense.middleRows(first, count).transpose(), slopes_.topRows(count));
  if (!store_->reshaped()) return count;
  Matrix leaders = theta_.transpose();
  double outside = experts.theta_dual_squared;  // the part that lies beyond this block
  for (Index k = 0; k < leaders.rows(); ++k)
    outside -= points.col(k * kExperts + kBettor).dot(theta_.col(k));
  store_->solve_rows(leaders);
  for (Index k = 0; k < leaders.rows(); ++k) points.col(k * kExperts + kBettor) = leaders.row(k);
  experts.theta_dual_squared =
      leaders.cwiseProduct(theta_.transpose()).sum() + (rest ? outside : 0);
  return count;
}

void SketchedPreconditioner::rescale(std::span<const UnitChange> changes,
                                     const Vector& increments) {
  FullPreconditioner::rescale(changes, increments);
  for (const auto [coordinate, ratio] : changes) theta_.row(coordinate) /= ratio;
}

// It includes the bound on what the sketch has dropped.
double SketchedPreconditioner::under_rows(Index coordinate, double) const {
  return static_cast<const SketchStore&>(*store_).diagonal(coordinate);
}

void SketchedPreconditioner::leaders_replaced(const MatrixView& points) {
  Vector theta(dimension());
  for (Index k = 0; k < theta_.cols(); ++k) {
    multiply(points.col(k * kExperts + kBettor), theta);
    theta_.col(k) = theta;
  }
}

void SketchedPreconditioner::reset(double ridge, Index often) {
  FullPreconditioner::reset(ridge, often);
  theta_.setZero();
}

void SketchedPreconditioner::grow(Index dimension, Index outputs, double ridge) {
  FullPreconditioner::grow(dimension, outputs, ridge);
  theta_ = with_outputs(theta_, 1, outputs);
  theta_.conservativeResizeLike(Matrix::Zero(dimension, outputs));
}

void SketchedPreconditioner::transfer(const Archive& archive, std::span<const Index> used) {
  FullPreconditioner::transfer(archive, used);
  archive.block("theta", theta_);
}

}  // namespace varinorm
