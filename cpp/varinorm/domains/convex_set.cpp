#include "varinorm/domains/convex_set.h"

#include <cmath>

#include "varinorm/domains/proximal_descent.h"
#include "varinorm/domains/support.h"
#include "varinorm/norms/fixed_metric.h"

namespace varinorm {
namespace {

// A user's projection may be less exact than rounding, so a search that stalls is accepted at this
// share of the sizes involved.
constexpr double kLoosest = 1e-8;

// Both problems are posed in units of the Euclidean distance from v to the set.
class Search : public CompositeProblem {
 public:
  Search(const ConvexSet::Projector& projector, const Metric& metric, const VectorView& v,
         const Vector& anchor, double unit)
      : projector_(projector),
        metric_(metric),
        anchor_(anchor),
        offset_((v - anchor) * (1 / unit)),
        unit_(unit),
        size_(length_of(anchor) / unit) {}

 protected:
  Projection descend(Vector start, double step) {
    const double acceptable = kLoosest * (1 + size_);
    const double residual = proximal_descent(*this, std::move(start), step, acceptable);
    if (residual <= acceptable) return {std::move(point_), std::move(normal_ *= unit_)};
    fail_to_converge("convex set",
                     message("its relative residual is ", residual,
                             ". Either the function is not the Euclidean projection on a convex "
                             "set, to 1e-8, or the norm is too ill-conditioned for it"));
  }

  // Projects anchor + unit * stretch * x, and scales its normal by `weight`.
  void project(const Vector& x, double stretch, double weight) {
    point_ = projector_(normal_ = anchor_ + unit_ * stretch * x);
    normal_ = (normal_ - point_) * (weight / unit_);
    latest_ = (point_ - anchor_) * (1 / unit_);
  }

  double relative(double error, const Vector& x) const {
    return std::max(error - 8 * kEpsilon * size_, 0.0) / (offset_ - x).norm();
  }

  const ConvexSet::Projector& projector_;
  const Metric& metric_;
  const Vector& anchor_;
  Vector offset_, latest_;  // v and the latest point, from the anchor
  Vector point_, normal_;
  double unit_, size_;
};

class PointSearch final : public Search {
 public:
  using Search::Search;

  Projection run() {
    pull_.resize(offset_.size());
    metric_.multiply(offset_, pull_);
    return descend(Vector::Zero(offset_.size()), 1 / estimate_largest_eigenvalue(metric_));
  }

  double smooth(const Vector& x, Vector& gradient) override {
    metric_.multiply(x, gradient);
    gradient -= pull_;
    return x.dot(gradient - pull_) / 2;
  }

  double proximal(const Vector& x, double step, Vector& out) override {
    project(x, 1, 1 / step);
    out = latest_;
    step_ = step;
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

  Projection run() {
    Vector guess(offset_.size());
    metric_.multiply(offset_, guess);
    return descend(guess, guess.norm() / offset_.norm());
  }

  double smooth(const Vector& normal, Vector& gradient) override {
    metric_.solve(normal, gradient);
    gradient -= offset_;
    return normal.dot(gradient - offset_) / 2;
  }

  // Moreau's identity gives the proximal map of the set's support function.
  double proximal(const Vector& x, double step, Vector& out) override {
    project(x, 1 / step, step);
    out = normal_;
    return normal_.dot(latest_);
  }

  double residual(const Vector& gradient) override {
    return relative((gradient + latest_).norm(), latest_);
  }
};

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
  return length_of(projector_(u) - u) <= kComparatorSlack * length_of(u);
}

Projection ConvexSet::project(const VectorView& v, const Metric& metric) {
  const Vector nearest = projector_(v);
  const double distance = length_of(v - nearest);
  if (distance <= 4 * kEpsilon * length_of(nearest)) return unmoved(nearest);

  const auto weights = metric.diagonal();
  if (weights && weights->minCoeff() == weights->maxCoeff()) {
    return {nearest, weights->coeff(0) * (v - nearest)};
  }
  if (!metric.quadratic()) {
    return NormalSearch(projector_, metric, v, nearest, distance).run();
  }
  if (weights) return PointSearch(projector_, metric, v, nearest, distance).run();
  const bool from_last = warm_ && metric.squared((v - last_point_) / distance) <
                                      metric.squared((v - nearest) / distance);
  Projection result =
      PointSearch(projector_, metric, v, from_last ? last_point_ : nearest, distance).run();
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
