#include "varinorm/domains/convex_set.h"

#include <cmath>

#include "varinorm/domains/proximal_descent.h"
#include "varinorm/domains/support.h"
#include "varinorm/norms/fixed_metric.h"

namespace varinorm {
namespace {

// The search aims at kTolerance. A user's projection may be less exact than that, so a search that
// stalls is accepted up to kLoosestTolerance.
constexpr double kTolerance = 1e-13, kLoosestTolerance = 1e-8;

// Both problems are posed in units of the Euclidean distance from v to the set.
class Search : public CompositeProblem {
 public:
  Search(const ConvexSet::Projector& projector, const Metric& metric, const VectorView& v,
         const Vector& anchor, double unit)
      : projector_(projector),
        metric_(metric),
        anchor_(anchor),
        offset_((v - anchor) / unit),
        unit_(unit),
        rounding_(8 * kEpsilon * anchor.stableNorm() / unit) {}

  Projection answer() const { return {point_, unit_ * normal_}; }

 protected:
  // Projects anchor + unit * x, and returns the result in the same units.
  Vector project(const Vector& x) {
    const Vector outside = anchor_ + unit_ * x;
    point_ = projector_(outside);
    normal_ = (outside - point_) / unit_;
    return (point_ - anchor_) / unit_;
  }

  double relative(double error, const Vector& x) const {
    return std::max(error - rounding_, 0.0) / (offset_ - x).norm();
  }

  const ConvexSet::Projector& projector_;
  const Metric& metric_;
  Vector anchor_, offset_, point_, normal_, latest_;
  double unit_, rounding_;
};

class PointSearch final : public Search {
 public:
  using Search::Search;

  double run(double tolerance, Index most_steps) {
    pull_.resize(offset_.size());
    metric_.multiply(offset_, pull_);
    return proximal_descent(*this, Vector::Zero(offset_.size()),
                            0.9 / estimate_largest_eigenvalue(metric_), tolerance, most_steps);
  }

  double smooth(const Vector& x, Vector& gradient) override {
    metric_.multiply(x, gradient);
    gradient -= pull_;
    return x.dot(gradient - pull_) / 2;
  }

  double proximal(const Vector& x, double step, Vector& out) override {
    latest_ = out = project(x);
    normal_ /= step_ = step;
    return 0;
  }

  double residual(const Vector& gradient) override {
    return relative(step_ * (gradient + normal_).norm(), latest_);
  }

 private:
  Vector pull_;  // M (v - anchor)
  double step_ = 0;
};

class NormalSearch final : public Search {
 public:
  using Search::Search;

  double run(double tolerance, Index most_steps) {
    Vector guess(offset_.size());
    metric_.multiply(offset_, guess);
    return proximal_descent(*this, guess, guess.norm() / offset_.norm(), tolerance, most_steps);
  }

  double smooth(const Vector& normal, Vector& gradient) override {
    metric_.solve(normal, gradient);
    gradient -= offset_;
    return normal.dot(gradient - offset_) / 2;
  }

  // Moreau's identity gives the proximal map of the set's support function.
  double proximal(const Vector& x, double step, Vector& out) override {
    latest_ = project(x / step);
    out = normal_ *= step;
    return normal_.dot(latest_);
  }

  double residual(const Vector& gradient) override {
    return relative((gradient + latest_).norm(), latest_);
  }
};

template <class Kind>
Projection solve(Kind search, Index dimension) {
  const double residual = search.run(kTolerance, 5000 + 20 * std::min<Index>(dimension, 1000));
  if (residual <= kLoosestTolerance) return search.answer();
  fail_to_converge("convex set",
                   message("its relative residual is ", residual,
                           ". Either the function is not the exact Euclidean projection on a "
                           "convex set, or the norm is too ill-conditioned for it"));
}

}  // namespace

ConvexSet::ConvexSet(Projector projector, Index dimension)
    : projector_(std::move(projector)), last_point_(Vector::Zero(dimension)) {}

std::unique_ptr<Domain> ConvexSet::for_dimension(Index dimension) const {
  if (!set_) return std::make_unique<ConvexSet>(projector_, dimension);
  const std::shared_ptr<Domain> set = set_->for_dimension(dimension);
  const DiagonalMetric euclidean(Vector::Ones(dimension));
  auto copy = std::make_unique<ConvexSet>(
      [=](const Vector& x) { return set->project(x, euclidean).point; }, dimension);
  copy->set_ = set;
  return copy;
}

bool ConvexSet::contains(const VectorView& u) const {
  if (set_) return set_->contains(u);
  return (projector_(u) - u).stableNorm() <= kComparatorSlack * u.stableNorm();
}

Projection ConvexSet::project(const VectorView& v, const Metric& metric) {
  const Vector nearest = projector_(v);
  const double distance = (v - nearest).stableNorm();
  if (distance <= 4 * kEpsilon * nearest.stableNorm()) return unmoved(nearest);

  const auto weights = metric.diagonal();
  if (weights && weights->minCoeff() == weights->maxCoeff()) {
    return {nearest, weights->coeff(0) * (v - nearest)};
  }
  if (!metric.quadratic()) {
    return solve(NormalSearch(projector_, metric, v, nearest, distance), v.size());
  }
  const bool from_last = warm_ && metric.squared((v - last_point_) / distance) <
                                      metric.squared((v - nearest) / distance);
  Projection result = solve(
      PointSearch(projector_, metric, v, from_last ? last_point_ : nearest, distance), v.size());
  last_point_ = result.point;
  warm_ = true;
  return result;
}

void ConvexSet::transfer(const Archive& archive) {
  archive.field("warm", warm_);
  archive.field("last_point", last_point_);
  if (set_) set_->transfer(archive.section("set"));
}

}  // namespace varinorm
