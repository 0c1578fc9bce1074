#include "varinorm/models/diagonal_form.h"

#include "varinorm/base/memory.h"
#include "varinorm/base/saved_lists.h"

namespace varinorm {
namespace {

using simd::line;

// That expert's direction is (kSeed + |w_i|) z_i / sqrt(kGrowthFloor * floor + sum c z_i^2).
constexpr Index kGrower = Committee::kSlowTracker;
constexpr double kGrowthGain = 2.5, kSeed = 0.01, kGrowthFloor = 0.2;

// Added to a sum whenever its coordinate moves, so that a sum of 0 marks an unused one.
constexpr double kTrace = 1e-200;

constexpr Index kPrefetched = 96;  // entries ahead of the one being learned

// In a merge, the share of the floor that counts as each model's prior.
constexpr double kPriorShare = 0.3;

}  // namespace

DiagonalForm::DiagonalForm(const Scaler& scaler, const Loss& loss, Index outputs)
    : MixtureForm(scaler, loss, outputs), sums_(large_zeros(stored_.rows())) {
  committee_.fix_gain(kGrower, kGrowthGain);
}

void DiagonalForm::learn(Batch& batch) {
  untouched_ = false;
  scores_.resize(kSeats, outputs());
  steps_.resize(kSeats, outputs());
  ahead_ = batch.entries;
  for (Index i = 0; i < kPrefetched; ++i) prefetch_next();
  for (Index t = 0; t < batch.count(); ++t) {
    const Row row = batch.row(t);
    const Lanes duals = score(row);
    step(row, committee_.play(scores_.data(), duals, batch.examples[t], &batch.predictions(t, 0),
                              steps_.data()));
    if (committee_.bettor_must_restart()) restart_bettor();
  }
}

// One entry at a time, amid the arithmetic: a burst would wait for the memory.
inline void DiagonalForm::prefetch_next() {
  if (ahead_.empty()) return;
  simd::prefetch(&sums_[ahead_.front().coordinate]);
  simd::prefetch(&stored_(ahead_.front().coordinate, 0));
  ahead_ = ahead_.subspan(1);
}

// Fills in the scores and directions, and returns x'p for each seat.
Lanes DiagonalForm::score(Row row) {
  const auto size = static_cast<Index>(row.size());
  if (values_.size() < size) {
    for (auto* scratch : {&values_, &before_, &directions_, &growth_directions_})
      scratch->resize(2 * size);
  }
  for (Index j = 0; j < size; ++j) {
    values_[j] = row[j].value;
    before_[j] = sums_[row[j].coordinate];
  }
  const auto values = values_.head(size);
  const double floor = scaler_.floor();
  growth_directions_.head(size) = values / (before_.head(size) + kGrowthFloor * floor).sqrt();
  before_.head(size) += floor;
  directions_.head(size) = values / before_.head(size);

  double growth_dual = 0;
  for (Index k = 0; k < outputs(); ++k) {
    Lanes scores = Lanes::Zero();
    double dual = 0;
    for (Index j = 0; j < size; ++j) {
      const double* experts = &stored_(row[j].coordinate, k * kSeats);
      scores += values[j] * line(experts);
      dual += (kSeed + std::abs(experts[kGrower])) * growth_directions_[j] * values[j];
    }
    scores_.col(k) = scores;
    growth_dual = std::max(growth_dual, dual);
  }
  return (1 - only(kGrower)) * (values * directions_.head(size)).sum() +
         only(kGrower) * growth_dual;
}

void DiagonalForm::step(Row row, double curvature) {
  const Lanes bettor = only(Committee::kBettor), grower = only(kGrower);
  Lanes theta_change = Lanes::Zero();
  for (Index j = 0; j < static_cast<Index>(row.size()); ++j) {
    prefetch_next();
    const double value = values_[j], added = curvature * value * value + kTrace;
    const double before = before_[j], after = before + added;
    sums_[row[j].coordinate] += added;
    // The leader theta_i / M_i moves by (r - c z_i leader) z_i / M_i, with the new M_i.
    const Lanes direction = (1 - bettor - grower) * directions_[j] + bettor * (value / after);
    for (Index k = 0; k < outputs(); ++k) {
      auto experts = line(&stored_(row[j].coordinate, k * kSeats));
      const Lanes old = experts;
      const Lanes moved = old + (direction + grower * growth_directions_[j] * (kSeed + old.abs())) *
                                    (steps_.col(k) - bettor * (curvature * value) * old);
      experts = moved;
      theta_change += after * moved.square() - before * old.square();
    }
  }
  committee_.theta_dual_squared() += theta_change[Committee::kBettor];
}

void DiagonalForm::restart() {
  if (!untouched_) sums_.setZero();
  MixtureForm::restart();
}

void DiagonalForm::grow(Index outputs) {
  MixtureForm::grow(outputs);
  if (sums_.size() < stored_.rows()) sums_.conservativeResizeLike(Vector::Zero(stored_.rows()));
}

// StoreForm's rule, one coordinate at a time.
void DiagonalForm::merge(Form& form, const CoordinateChange& change) {
  auto& other = static_cast<DiagonalForm&>(form);
  const Eigen::ArrayXd squares = change.weight_ratio * change.ratios.array().square();
  const double own_prior = kPriorShare * scaler_.floor();
  const Eigen::ArrayXd other_prior = kPriorShare * other.scaler_.floor() * squares;
  const Eigen::ArrayXd own_hessian = sums_.head(dimension_).array() + own_prior;
  const Eigen::ArrayXd other_sums = other.sums_.head(dimension_).array() * squares;
  const Eigen::ArrayXd other_hessian = other_sums + other_prior;
  const Eigen::ArrayXd data =
      (other_sums > 0).select(other_sums + (other_prior - own_prior).max(0.0), 0.0);
  for (Index k = 0; k < outputs(); ++k) {
    const Eigen::ArrayXd sum =
        own_hessian * point(k).array() + other_hessian * change.point(other.point(k)).array();
    seat_all_at((sum / (own_hessian + data)).matrix(), k);
  }
  add_to_diagonal(data.matrix());
  committee_.merge(other.committee_, change);
  restart_bettor();
}

void DiagonalForm::transfer_matrix(const Archive& archive, std::span<const Index> used) {
  transfer_values(archive, "sums", std::ssize(used), 0, INFINITY,
                  [&](Index i) -> double& { return sums_[used[i]]; });
}

}  // namespace varinorm
