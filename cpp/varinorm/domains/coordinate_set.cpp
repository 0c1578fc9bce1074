#include "varinorm/domains/coordinate_set.h"

#include <cmath>

#include "varinorm/domains/support.h"

namespace varinorm {
namespace {

constexpr double kLoosestTolerance = 1e-8;

// A face that may not be the last is solved only until its residual has fallen by this factor.
constexpr double kRoughly = 1e-2;

}  // namespace

Projection CoordinateSet::project(const VectorView& v, const Metric& metric) {
  if (accepts(v)) return unmoved(v);
  if (auto weights = metric.diagonal()) return project_diagonal(v, std::move(*weights));

  face_.attach(metric);
  v_ = v;
  for (Vector* work : {&force_, &step_, &image_}) work->resize(v.size());
  tolerance_ = (face_.exact() ? 4 : 64) * kEpsilon;
  // The last face of the l1 ball is no guide once v has passed to its inner side.
  if (!warm_ || (shape_.mirrored && signs_.cwiseProduct(free_).dot(v - point_) < 0)) {
    start_from(project_diagonal(v, face_.scales().cwiseAbs2()).point);
  }
  warm_ = false;  // a failure leaves no half-made start
  face_.multiply(trial_ = v_ - point_, force_);
  for (;; loosen()) {
    if (!exchange()) descend();
    if (verified()) break;
  }
  warm_ = true;
  return {point_, normal()};
}

void CoordinateSet::start_from(const Vector& point) {
  point_ = point;
  signs_.setOnes(point.size());
  if (shape_.mirrored) signs_ = (point.array() < 0).select(-1, signs_);
  free_.setOnes(point.size());
  fix_at_bounds();
}

// Fixes and frees every coordinate that is wrong, all at once. A few such steps usually end the
// search, but they can cycle, so they are given up when the count stops falling.
bool CoordinateSet::exchange() {
  Index fewest = point_.size() + 1;
  double reduction = kRoughly;
  for (int patience = 3; patience > 0;) {
    solve_face(face_.exact() ? 0 : reduction);
    const bool settled = face_.exact() || reduction == 0, feasible = target_feasible();
    trial_ = target_;
    make_feasible(trial_);
    if (feasible) {
      point_ = trial_;
      force_ = target_force_;
    } else {
      move_to(trial_);
    }
    Index changes = feasible ? 0 : fix_at_bounds();
    changes += release(target_, target_force_);
    if (changes == 0 && settled) return true;
    if (changes == 0) reduction = 0;
    patience = changes < fewest ? 3 : patience - 1;
    if (changes > 0) fewest = std::min(fewest, changes);
    if (shape_.mirrored && changes == 0 && multiplier_ < 0) break;
  }
  return false;
}

// The classical search, in which the distance falls at every step, so that no face comes twice.
void CoordinateSet::descend() {
  for (Index steps = 1;; ++steps) {
    // Only rounding can make it go on for so long.
    if (steps % (4 * std::min<Index>(point_.size(), 1000) + 20) == 0) loosen();
    solve_face(0);
    if (!target_feasible()) {
      step_to_bound();
      continue;
    }
    point_ = target_;
    make_feasible(point_);
    force_ = target_force_;
    if (release(target_, target_force_) > 0) continue;
    if (!shape_.mirrored || multiplier_ >= -noise_ * multiplier_scale_) return;
    cross_ball();
  }
}

bool CoordinateSet::verified() {
  face_.multiply(trial_ = v_ - point_, force_);
  const double residual = imbalance(point_, force_);
  if (!std::isfinite(residual + noise_)) fail_to_converge(shape_.name, "its numbers overflowed");
  noise_ *= 2;
  if (shape_.mirrored && multiplier_ < -noise_ * multiplier_scale_) return false;
  return residual <= noise_ && release(point_, force_) == 0;
}

void CoordinateSet::loosen() {
  if ((tolerance_ *= 4) < kLoosestTolerance) return;
  fail_to_converge(shape_.name, "the metric is too ill-conditioned");
}

// Conjugate gradients from the point to the target. With an exact factor that is one step.
void CoordinateSet::solve_face(double reduction) {
  face_.select(free_);
  if (shape_.total) {
    shares_ = free_.cwiseQuotient(face_.scales().cwiseAbs2());
    shares_ = shares_.cwiseProduct(signs_) / shares_.sum();
    multiplier_scale_ = shares_.cwiseAbs().dot(face_.scales());
  }
  target_ = point_;
  target_force_ = force_;
  double residual = imbalance(target_, target_force_), last_power = 0;
  const double enough = reduction * residual;
  for (Index steps = 0; residual > std::max(noise_, enough); ++steps) {
    if (steps % 500 == 499) loosen();
    if (steps > 0) face_.note_extra_step();
    face_.precondition(reduced_, shape_.total ? &signs_ : nullptr, step_);
    balance(step_);
    // At unit size, so that products of far points do not overflow.
    const double power = (reduced_ / residual).dot(step_), size = step_.lpNorm<Eigen::Infinity>();
    if (!(power > 0)) break;
    if (steps == 0) {
      direction_ = step_;
    } else {
      direction_ = step_ + power * (residual / last_power) * direction_;
    }
    face_.multiply(direction_, image_);
    const double length = power / (direction_ / size).dot(image_) * (residual / size);
    last_power = power * residual;
    target_ += length * direction_;
    target_force_ -= length * image_;
    residual = imbalance(target_, target_force_);
  }
}

// The largest force left on a free coordinate, in units of its scale. Also sets that force
// (reduced_), the sum's multiplier, and how much of it rounding could explain (noise_).
double CoordinateSet::imbalance(const Vector& point, const Vector& force) {
  const auto scales = face_.scales().array();
  noise_ = tolerance_ *
           (scales * ((v_ - point).array().abs() + free_.array() * point.array().abs())).sum();
  multiplier_ = shape_.total ? shares_.dot(force) : 0;
  reduced_ = (force - multiplier_ * signs_).cwiseProduct(free_);
  return (reduced_.array().abs() / (scales + multiplier_scale_)).maxCoeff();
}

void CoordinateSet::balance(Vector& step) const {
  if (shape_.total) step -= signs_.dot(step) * shares_;
}

bool CoordinateSet::target_feasible() const {
  const auto signed_target = signs_.cwiseProduct(target_);
  return (signed_target - shape_.lower).cwiseMin(shape_.upper - signed_target).minCoeff() >= 0;
}

void CoordinateSet::make_feasible(Vector& point) const {
  point = signs_.cwiseProduct(point).cwiseMax(shape_.lower).cwiseMin(shape_.upper);
  if (shape_.total) point = point.cwiseProduct(signs_) * (*shape_.total / point.sum());
}

Index CoordinateSet::fix_at_bounds() {
  Index count = 0;
  for (Index i = 0; i < point_.size(); ++i) {
    const bool fixed = (point_[i] == shape_.lower[i]) | (point_[i] == shape_.upper[i]);
    count += fixed & (free_[i] != 0);
    free_[i] = fixed ? 0 : free_[i];
  }
  return count;
}

// Frees the coordinates that `point` has at a bound, and that the force pulls inward.
Index CoordinateSet::release(const Vector& point, const Vector& force) {
  const Vector& scales = face_.scales();
  Index count = 0;
  for (Index i = 0; i < point.size(); ++i) {
    const double pull = (shape_.mirrored ? std::abs(force[i]) : force[i]) - multiplier_;
    const double allowed = 2 * noise_ * (scales[i] + multiplier_scale_);
    const bool at_lower = point[i] == shape_.lower[i], at_upper = point[i] == shape_.upper[i];
    const bool inward = (at_lower & (pull > allowed)) | (at_upper & (pull < -allowed));
    if (!(inward & (at_lower != at_upper) & (free_[i] == 0))) continue;
    free_[i] = 1;
    if (shape_.mirrored) signs_[i] = force[i] < 0 ? -1 : 1;
    ++count;
  }
  return count;
}

void CoordinateSet::move_to(const Vector& point) {
  face_.multiply(step_ = point - point_, image_);
  force_ -= image_;
  point_ = point;
}

// Moves toward an infeasible target. A long step, clipped, fixes many coordinates at once; if it
// brings w no nearer to v, the step ends at the first bound.
void CoordinateSet::step_to_bound() {
  direction_ = target_ - point_;
  const auto bound = [&](Index i) {
    return signs_[i] * direction_[i] < 0 ? shape_.lower[i] : shape_.upper[i];
  };
  const auto reach = [&](Index i) {
    return direction_[i] == 0 ? kInfinity : std::abs((bound(i) - point_[i]) / direction_[i]);
  };
  double shortest = 1;
  for (Index i = 0; i < point_.size(); ++i) shortest = std::min(shortest, reach(i));

  reduced_ = force_ - multiplier_ * signs_;
  for (double length = 1; shortest > 0 && length > std::max(2 * shortest, 1e-3); length /= 4) {
    trial_ = point_ + length * direction_;
    make_feasible(trial_);
    face_.multiply(step_ = trial_ - point_, image_);
    if (!(step_.dot(reduced_ - image_ / 2) > 0)) continue;
    force_ -= image_;
    point_ = trial_;
    fix_at_bounds();
    return;
  }
  trial_ = point_ + shortest * direction_;
  for (Index i = 0; i < point_.size(); ++i) {
    if (reach(i) > shortest) continue;
    trial_[i] = bound(i);
    free_[i] = 0;
  }
  make_feasible(trial_);
  move_to(trial_);
}

// A negative multiplier means that the way to v leads through the l1 ball: follow it out again.
void CoordinateSet::cross_ball() {
  direction_ = v_ - point_;
  // Newton's method on the convex, piecewise linear |w + t (v - w)|_1 - radius, from t = 1.
  for (double length = 1;;) {
    trial_ = point_ + length * direction_;
    step_ = trial_.cwiseSign();
    const double shorter = (*shape_.total - step_.dot(point_)) / step_.dot(direction_);
    if (!(shorter < length && shorter > 0)) break;
    length = shorter;
  }
  start_from(trial_ * (*shape_.total / trial_.lpNorm<1>()));
  face_.multiply(trial_ = v_ - point_, force_);
}

// The force, with what rounding left in it removed: the result is exactly an outward normal.
Vector CoordinateSet::normal() const {
  const double level = shape_.mirrored ? std::max(multiplier_, 0.0) : multiplier_;
  Vector result(point_.size());
  for (Index i = 0; i < result.size(); ++i) {
    const double least = point_[i] == shape_.lower[i] ? -kInfinity : level;
    const double most = point_[i] == shape_.upper[i] ? kInfinity : level;
    result[i] = shape_.mirrored && point_[i] == 0 ? std::clamp(force_[i], -level, level)
                                                  : signs_[i] * std::clamp(force_[i], least, most);
  }
  return result;
}

void CoordinateSet::transfer(const Archive& archive) {
  const Index dimension = shape_.lower.size();
  face_.transfer(archive.section("face"), dimension);
  archive.field("warm", warm_);
  if (!warm_) return;
  for (Vector* values : {&point_, &signs_, &free_}) values->conservativeResize(dimension);
  archive.field("point", point_);
  archive.field("signs", signs_);
  archive.field("free", free_);
  archive.require((signs_.array().abs() == 1).all(), "signs");
  archive.require((free_.array() == 0 || free_.array() == 1).all(), "free");
}

}  // namespace varinorm
