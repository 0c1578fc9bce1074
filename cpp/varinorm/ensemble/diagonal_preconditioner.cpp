#include "varinorm/ensemble/diagonal_preconditioner.h"

#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/base/saved_lists.h"
#include "varinorm/stores/leader.h"

namespace varinorm {
namespace {

using simd::line;

// That expert's direction is (kSeed + |w_i|) z_i / sqrt(ridge + sum c z_i^2).
constexpr Index kGrower = kSlowTracker;
constexpr double kGrowthGain = 2.5, kSeed = 0.01;

// Added to a sum whenever its coordinate moves, so that a sum of 0 marks an unused one.
constexpr double kTrace = 1e-200;

constexpr Index kPrefetched = 96;  // entries ahead of the one being learned

}  // namespace

Vector DiagonalPreconditioner::entries() const {
  return Vector::NullaryExpr(dimension(), [&](Index i) { return ridge_ + coordinates_[i].sum; });
}

Vector DiagonalPreconditioner::leverages(const Batch& rows) {
  Vector sums = Vector::Zero(rows.count());
  for (Index t = 0; t < rows.count(); ++t) {
    for (const auto [i, value] : rows.row(t))
      sums[t] += value * value / (ridge_ + coordinates_[i].sum);
  }
  return sums;
}

Index DiagonalPreconditioner::learn(Batch& batch, Index first, Experts& experts,
                                    MatrixSpan points) {
  experts.fix_gain(kGrower, kGrowthGain);
  Rounds rounds(*this, batch, first, experts, points);
  Index t = first;
  do {
    rounds.play(batch.examples[t], &batch.predictions(t, 0), {});
  } while (++t < batch.count() && !experts.bettor_must_restart());
  return t - first;
}

DiagonalPreconditioner::Rounds::Rounds(DiagonalPreconditioner& matrix, const Batch& batch,
                                       Index first, Experts& experts, MatrixSpan points)
    : matrix_(matrix), batch_(batch), next_(first), experts_(experts), points_(points) {
  matrix.untouched_ = false;
  for (auto* scratch : {&matrix.scores_, &matrix.stale_scores_, &matrix.steps_})
    scratch->resize(kExperts, experts.outputs());
  matrix.ahead_ = {batch.row(first).data(), batch.entries.data() + batch.entries.size()};
  for (Index i = 0; i < kPrefetched; ++i) matrix.prefetch_next(points);
}

double DiagonalPreconditioner::Rounds::play(const Example& example, double* prediction,
                                            const Block& block) {
  OutputLanes &scores = matrix_.scores_, &stale_scores = matrix_.stale_scores_;
  OutputLanes& steps = matrix_.steps_;
  const auto of_block = [&](auto* values) {
    return Eigen::Map<const OutputLanes>(values, kExperts, scores.cols());
  };
  const Row row = batch_.row(next_++);
  // Beside a block the lane keeps its tracker's gain there, and the direction makes up for it here.
  const double growth = uses(Heuristic::grower) * kGrowthGain * experts_.inverse_gains()[kGrower];
  const Lanes leverages = matrix_.score(row, points_, growth) + block.leverage;
  if (block.scores) scores += of_block(block.scores);
  const bool judged = matrix_.has_snapshot() && experts_.rounds() >= experts_.judged_from();
  if (matrix_.has_snapshot()) matrix_.copy_for_snapshot(row, points_);
  if (judged) matrix_.score_snapshot(row);
  if (judged && block.stale) stale_scores += of_block(block.stale);
  const double curvature = experts_.play(scores.data(), judged ? stale_scores.data() : nullptr,
                                         leverages, example, prediction, steps.data());
  experts_.theta_dual_squared += matrix_.step(row, curvature, points_);
  for (Index k = 0; block.steps && k < steps.cols(); ++k)
    line(block.steps + k * kExperts) = steps.col(k);
  return curvature;
}

// One entry at a time, amid the arithmetic: a burst would wait for the memory.
inline void DiagonalPreconditioner::prefetch_next(const MatrixSpan& points) {
  if (ahead_.empty()) return;
  simd::prefetch(&coordinates_[ahead_.front().coordinate].sum);
  simd::prefetch(&points.coeffRef(ahead_.front().coordinate, 0));
  ahead_ = ahead_.subspan(1);
}

// Fills in the scores and directions, and returns the leverage for each lane.
Lanes DiagonalPreconditioner::score(Row row, const MatrixSpan& points, double growth) {
  const Index size = std::ssize(row);
  if (values_.size() < size) {
    for (auto* scratch : {&values_, &sums_, &directions_, &growth_directions_})
      scratch->resize(2 * size);
  }
  for (Index j = 0; j < size; ++j) {
    values_[j] = row[j].value;
    sums_[j] = coordinates_[row[j].coordinate].sum;
  }
  const auto values = values_.head(size);
  directions_.head(size) = values / (sums_.head(size) + ridge_);
  growth_directions_.head(size) = growth * values / (sums_.head(size) + ridge_).sqrt();

  double growth_leverage = 0;
  for (Index k = 0; k < scores_.cols(); ++k) {
    Lanes scores = Lanes::Zero();
    double leverage = 0;
    for (Index j = 0; j < size; ++j) {
      const double* lanes = &points.coeffRef(row[j].coordinate, k * kExperts);
      scores += values[j] * line(lanes);
      leverage += (kSeed + std::abs(lanes[kGrower])) * growth_directions_[j] * values[j];
    }
    scores_.col(k) = scores;
    growth_leverage = std::max(growth_leverage, leverage);
  }
  return (1 - only(kGrower)) * (values * directions_.head(size)).sum() +
         only(kGrower) * growth_leverage;
}

// Returns the growth of theta' M^-1 theta.
double DiagonalPreconditioner::step(Row row, double curvature, MatrixSpan& points) {
  const Lanes bettor = only(kBettor), grower = only(kGrower);
  double growth = 0;
  for (Index j = 0; j < std::ssize(row); ++j) {
    prefetch_next(points);
    const double value = values_[j], direction = directions_[j];
    coordinates_[row[j].coordinate].sum += curvature * value * value + kTrace;
    for (Index k = 0; k < steps_.cols(); ++k) {
      auto lanes = line(&points(row[j].coordinate, k * kExperts));
      const auto leader =
          leader_move(value * lanes[kBettor], value * direction, steps_(kBettor, k), curvature);
      growth += leader.growth;
      lanes += ((1 - bettor - grower) * direction +
                grower * growth_directions_[j] * (kSeed + lanes.abs())) *
                   steps_.col(k) +
               bettor * (leader.step * direction);
    }
  }
  return growth;
}

void DiagonalPreconditioner::snapshot(const MatrixView& points) {
  snapshot_width_ = points.rows() > 0 ? points.cols() : 0;
  if (points.rows() > 0 && copies_.cols() != snapshot_width_) copies_.resize(0, snapshot_width_);
  first_copy_ = next_copy_;
}

// Every coordinate is written to the next free row, which only a new one keeps: no branch.
void DiagonalPreconditioner::copy_for_snapshot(Row row, const MatrixSpan& points) {
  if (const Index most = next_copy_ - first_copy_ + std::ssize(row); most > copies_.rows())
    copies_.conservativeResize(2 * most, snapshot_width_);
  const Index width = snapshot_width_, first = first_copy_;
  Index next = next_copy_;
  double* copies = copies_.data();
  for (const Entry& entry : row) {
    for (Index k = 0; k < width; k += kExperts)
      line(copies + (next - first) * width + k) = line(&points.coeffRef(entry.coordinate, k));
    Index& copy = coordinates_[entry.coordinate].copy;
    const bool fresh = copy < first;
    copy += fresh * (next - copy);
    next += fresh;
  }
  next_copy_ = next;
}

void DiagonalPreconditioner::score_snapshot(Row row) {
  for (Index k = 0; k < stale_scores_.cols(); ++k) {
    Lanes scores = Lanes::Zero();
    for (const auto [i, value] : row)
      scores += value * line(&copies_(coordinates_[i].copy - first_copy_, k * kExperts));
    stale_scores_.col(k) = scores;
  }
}

void DiagonalPreconditioner::rescale(std::span<const UnitChange> changes, const Vector&) {
  for (const UnitChange& change : changes) {
    double& sum = coordinates_[change.coordinate].sum;
    sum = sum / (change.ratio * change.ratio) + kTrace;
    const Index slot = coordinates_[change.coordinate].copy - first_copy_;
    for (Index k = 0; slot >= 0 && k < snapshot_width_; k += kExperts)
      line(&copies_(slot, k)) *= snapshot_factor(change);
  }
}

void DiagonalPreconditioner::add_ridge(const VectorView& increments) {
  untouched_ = false;
  for (Index i = 0; i < dimension(); ++i) {
    if (increments[i] != 0) coordinates_[i].sum += std::max(increments[i], kTrace);
  }
}

void DiagonalPreconditioner::subtract_solved(std::span<const Index> coordinates,
                                             const Matrix& forces, MatrixSpan points) {
  for (Index j = 0; j < forces.rows(); ++j) {
    const double inverse = 1 / (ridge_ + coordinates_[coordinates[j]].sum);
    for (Index k = 0; k < forces.cols(); k += kExperts)
      line(&points(coordinates[j], k)) -= inverse * line(&forces(j, k));
  }
}

void DiagonalPreconditioner::assign(const Curvature& whole) {
  reset(ridge_, 0);
  add_ridge(whole.whole_diagonal().array() - ridge_);
}

double DiagonalPreconditioner::exchange(Index coordinate, double entry) {
  untouched_ = false;
  return ridge_ + std::exchange(coordinates_[coordinate].sum, std::max(entry - ridge_, kTrace));
}

void DiagonalPreconditioner::reset(double ridge, Index) {
  if (!std::exchange(untouched_, true)) std::ranges::fill(coordinates_, Coordinate{});
  ridge_ = ridge;
}

void DiagonalPreconditioner::grow(Index dimension, Index, double) {
  resize_with_room(coordinates_, dimension);
}

void DiagonalPreconditioner::transfer(const Archive& archive, std::span<const Index> used) {
  untouched_ &= used.empty();
  transfer_values(archive, "sums", std::ssize(used), 0, INFINITY,
                  [&](Index i) -> double& { return coordinates_[used[i]].sum; });
  if (snapshot_width_ == 0) return;
  const Archive snapshot = archive.section("snapshot");
  const auto copied = transfer_used(snapshot, dimension(),
                                    [&](Index i) { return coordinates_[i].copy >= first_copy_; });
  MatrixSpan saved = snapshot.slot("points", std::ssize(copied), snapshot_width_);
  if (archive.loading()) copies_ = saved;
  for (Index j = 0; const Index i : copied) {
    if (archive.loading()) coordinates_[i].copy = next_copy_++;
    if (!archive.loading()) saved.row(j++) = copies_.row(coordinates_[i].copy - first_copy_);
  }
}

}  // namespace varinorm
