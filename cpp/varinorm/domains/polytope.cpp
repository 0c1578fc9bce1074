#include "varinorm/domains/polytope.h"

#include <algorithm>
#include <cmath>

#include "varinorm/domains/support.h"
#include "varinorm/kernels/product.h"
#include "varinorm/norms/fixed_metric.h"

namespace varinorm {
namespace {

constexpr double kFeasibility = 32 * kEpsilon;

}  // namespace

Polytope::Polytope(const Matrix& rows, const Vector& limits, Index equalities) {
  Constraints set{Matrix(rows.rows(), rows.cols()), Vector(rows.rows()), 0, kInfinity};
  Index kept = 0;
  bool empty = false;
  for (Index i = 0; i < rows.rows(); ++i) {
    const double length = length_of(rows.row(i).transpose()), limit = limits[i];
    if (length == 0 || std::isinf(limit)) {
      empty = empty || limit < 0 || (i < equalities && limit != 0);
      continue;
    }
    set.rows.row(kept) = rows.row(i) / length;
    set.limits[kept++] = limit / length;
    set.equalities += i < equalities;
    if (limit != 0) set.least_size = std::min(set.least_size, std::abs(limit) / length);
  }
  if (std::isinf(set.least_size)) set.least_size = 1;
  set.rows.conservativeResize(kept, Eigen::NoChange);
  set.limits.conservativeResize(kept);
  set_ = std::make_shared<const Constraints>(std::move(set));
  if (empty || !search(Vector::Zero(rows.cols()), DiagonalMetric(Vector::Ones(rows.cols())))) {
    throw std::invalid_argument("the polytope is empty: no point meets all of its constraints");
  }
}

std::unique_ptr<Domain> Polytope::for_dimension(Index dimension) const {
  if (set_->rows.cols() != dimension) {
    throw std::invalid_argument(message("the polytope's A has ", set_->rows.cols(),
                                        " columns, but the dimension is ", dimension));
  }
  return std::unique_ptr<Domain>(new Polytope(set_));
}

// By how much w breaks each row, or 0 where that is under this share of the sizes involved.
Vector Polytope::violations(const VectorView& w, double share, double least_size) const {
  Vector excess(set_->limits.size());
  multiply_rows(excess, set_->rows, w);
  excess -= set_->limits;
  excess.head(set_->equalities) = excess.head(set_->equalities).cwiseAbs();
  const auto allowed = share * (set_->limits.array().abs() + length_of(w) + least_size);
  return (excess.array() > allowed).select(excess, 0);
}

bool Polytope::contains(const VectorView& u) const {
  return violations(u, kComparatorSlack, std::min(set_->least_size, 1e-3)).isZero(0);
}

Projection Polytope::project(const VectorView& v, const Metric& metric) {
  if (violations(v, kFeasibility, 0).isZero(0)) return unmoved(v);
  if (!search(v, metric)) fail_to_converge("polytope", "its rows are too nearly dependent");
  return {point_, normal()};
}

// Returns false on finding rows that contradict each other.
bool Polytope::search(const VectorView& v, const Metric& metric) {
  point_ = v;
  // Where w is near 0, as at the tip of a cone, errors are measured against this instead.
  least_size_ = std::min(set_->least_size, v.lpNorm<Eigen::Infinity>());
  restart(metric);
  const Index patience = 2 * (set_->rows.rows() + v.size()) + 20;
  double share = kFeasibility;
  for (Index steps = 1, refinements = 0;; ++steps) {
    // Where more rows than needed meet, rounding can make them take turns for ever.
    if (steps % patience == 0 && (share *= 8) > kComparatorSlack) {
      fail_to_converge("polytope", "the metric or the rows are too ill-conditioned");
    }
    if (!point_.allFinite()) fail_to_converge("polytope", "its numbers overflowed");
    const Vector excess = violations(point_, share, least_size_);
    Index row = 0;
    if (excess.size() == 0 || excess.maxCoeff(&row) == 0) {
      if (!refine(v, metric)) return true;
      if (++refinements > 3) return true;
    } else if (std::ranges::find(active_, row) != active_.end()) {
      settle(false);
    } else if (!enter(row, excess[row], metric)) {
      if ((share *= 8) > kComparatorSlack) return false;
    }
  }
}

// From w = v, to the nearest point on the equalities and on those of last round's rows that help.
void Polytope::restart(const Metric& metric) {
  std::vector<Index> rows;
  for (Index row = 0; row < set_->equalities; ++row) rows.push_back(row);
  std::ranges::copy_if(active_, std::back_inserter(rows),
                       [&](Index row) { return !is_equality(row); });
  active_.clear();
  factor_.clear();
  multipliers_.setZero(std::min(set_->rows.rows(), point_.size()));
  for (Matrix* vectors : {&basis_, &duals_}) vectors->resize(vectors->rows(), point_.size());
  cancellation_ = 1;
  for (const Index row : rows) {
    if (orthogonalise(row, metric)) append(row, 0);
  }
  settle(true);
  drop_negative();
  settle(false);
}

// Moves w back on the active rows. A far v leaves a large error there, of which each pass removes
// all but the rounding.
void Polytope::settle(bool with_multipliers) {
  if (count() == 0) return;
  Vector excess(count());
  for (double last = kInfinity;; with_multipliers = false) {
    for (Index k = 0; k < count(); ++k) {
      excess[k] = set_->rows.row(active_[k]).dot(point_) - set_->limits[active_[k]];
    }
    const double worst = excess.lpNorm<Eigen::Infinity>();
    if (!(worst < last / 2) || worst <= 2 * kEpsilon * (length_of(point_) + least_size_)) return;
    last = worst;
    factor_.whiten(excess);
    add_rows(point_, duals_.topRows(count()), -excess);
    if (!with_multipliers) continue;
    factor_.unwhiten(excess);
    multipliers_.head(count()) += excess;
  }
}

// Lets go of each inequality that pulls, moving w to the nearest point on the others.
void Polytope::drop_negative() {
  while (true) {
    Index place = -1;
    double least = 0;
    for (Index k = 0; k < count(); ++k) {
      if (!is_equality(active_[k]) && multipliers_[k] < least) least = multipliers_[place = k];
    }
    if (place < 0) return;
    const Index row = active_[place];
    remove(place);
    // The row is N weights + pivot q, and `remove` has left M^-1 q just past the basis.
    const auto removed = set_->rows.row(row).transpose();
    const auto dual = duals_.row(count()).transpose();
    weights_.noalias() = duals_.topRows(count()) * removed;
    factor_.unwhiten(weights_);
    point_ += least * dual.dot(removed) * dual;
    multipliers_.head(count()) += least * weights_;
  }
}

// Raises the row's multiplier until the row holds; rows whose multipliers reach 0 leave on the way.
bool Polytope::enter(Index row, double violation, const Metric& metric) {
  for (double multiplier = 0;;) {
    const bool independent = orthogonalise(row, metric);
    if (is_equality(row)) return false;  // all that could enter did so at the start
    const double curvature = independent ? rest_.dot(rest_dual_) : 0;
    const double negligible = independent ? 0 : 1e-11 * weights_.lpNorm<Eigen::Infinity>();
    double step = independent ? violation / curvature : kInfinity;
    Index blocking = -1;
    for (Index k = 0; k < count(); ++k) {
      if (is_equality(active_[k]) || weights_[k] <= negligible) continue;
      const double room = std::max(multipliers_[k], 0.0) / weights_[k];
      if (room < step) step = room, blocking = k;
    }
    if (std::isinf(step)) return false;
    multiplier += step;
    multipliers_.head(count()) -= step * weights_;
    if (independent) point_ -= step * rest_dual_;
    if (blocking < 0) {
      append(row, multiplier);
      settle(false);
      return true;
    }
    violation = std::max(violation - step * curvature, 0.0);
    remove(blocking);
  }
}

// One step of iterative refinement on M (v - w) = N lambda, unless that holds to rounding already.
bool Polytope::refine(const VectorView& v, const Metric& metric) {
  Vector residual(v.size()), step(v.size());
  metric.multiply(v - point_, residual);
  const double force = length_of(residual);
  residual -= normal();
  const double error = length_of(residual);
  if (error <= 1e-13 * force) return false;
  const double size = length_of(v - point_) + length_of(point_);
  if (error <= kFeasibility * estimate_largest_eigenvalue(metric) * size) return false;
  along_.noalias() = duals_.topRows(count()) * residual;
  add_rows(residual, basis_.topRows(count()), -along_);
  metric.solve(residual, step);
  point_ += step;
  factor_.unwhiten(along_);
  multipliers_.head(count()) += along_;
  settle(true);
  drop_negative();
  return true;
}

// Gram-Schmidt under M^-1. Returns whether the row is independent of the active ones.
bool Polytope::orthogonalise(Index row, const Metric& metric) {
  rest_ = set_->rows.row(row);
  along_.setZero(count());
  weights_.resize(count());
  rest_dual_.resize(rest_.size());
  // What rounding leaves of a pass is removed by a second, which is needed only if most of the row
  // has cancelled. That shows in its Euclidean length as a rule, and always in its dual length.
  for (int pass = 0; pass < 2; ++pass) {
    multiply_rows(weights_, duals_.topRows(count()), rest_);
    along_ += weights_;
    add_rows(rest_, basis_.topRows(count()), weights_ = -weights_);
    if (pass == 0 && rest_.squaredNorm() < 0.6) continue;
    metric.solve(rest_, rest_dual_);
    if (rest_.dot(rest_dual_) >= 0.5 * along_.squaredNorm()) break;
  }
  weights_ = along_;
  factor_.unwhiten(weights_);
  const double rounding = 64 * kEpsilon * cancellation_ * (1 + weights_.norm());
  return count() < point_.size() && rest_.norm() > rounding && rest_.dot(rest_dual_) > 0;
}

void Polytope::append(Index row, double multiplier) {
  if (count() == basis_.rows()) {
    const Index capacity = std::min(2 * count() + 1, multipliers_.size());
    for (Matrix* rows : {&basis_, &duals_}) rows->conservativeResize(capacity, point_.size());
  }
  const double pivot = std::sqrt(rest_.dot(rest_dual_));
  basis_.row(count()) = rest_ / pivot;
  duals_.row(count()) = rest_dual_ / pivot;
  cancellation_ = std::max(cancellation_, rest_.norm());
  factor_.append(along_, pivot);
  multipliers_[count()] = multiplier;
  active_.push_back(row);
}

void Polytope::remove(Index place) {
  factor_.remove(place, [&](Index k, double cosine, double sine) {
    multipliers_[k - 1] = multipliers_[k];
    for (Matrix* rows : {&basis_, &duals_}) {
      double *spare = &(*rows)(k - 1, 0), *next = &(*rows)(k, 0);
      for (Index i = 0, n = rows->cols(); i < n; ++i) {
        const double carried = spare[i];
        spare[i] = cosine * next[i] + sine * carried;
        next[i] = cosine * carried - sine * next[i];
      }
    }
  });
  active_.erase(active_.begin() + place);
}

Vector Polytope::normal() const {
  Vector sum = Vector::Zero(point_.size());
  for (Index k = 0; k < count(); ++k) {
    const double multiplier = multipliers_[k];
    if (is_equality(active_[k]) || multiplier > 0) sum += multiplier * set_->rows.row(active_[k]);
  }
  return sum;
}

void Polytope::transfer(const Archive& archive) {
  transfer_indices(archive, "active", active_, set_->rows.rows());
}

}  // namespace varinorm
