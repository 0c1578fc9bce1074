#include "varinorm/learners/learner.h"

#include <stdexcept>
#include <utility>

#include "varinorm/base/pool.h"

namespace varinorm {
namespace {

// In units of h. A longer gradient is cut to this first, so that its square is finite.
constexpr double kLongest = 1e100;

// Gradients that grow slowly along one line are never too long, yet would leave the matrix singular
// to rounding. So a shared scale doubles when it is this far behind.
constexpr double kSharedCeiling = 1024;

bool too_long(const Outlook& outlook) { return outlook.dual_squared > kLengthSlack * kLengthSlack; }

}  // namespace

Learner::Learner(std::unique_ptr<Norm> norm, std::unique_ptr<Domain> domain,
                 const LearnerOptions& options)
    : CertifiedLearner(norm->dimension()),
      norm_(std::move(norm)),
      domain_(std::move(domain)),
      // Only the paper's surrogate is no longer than the gradient under every norm.
      surrogate_(norm_->quadratic() ? options.reduction : Reduction::kPaper),
      start_(options.start.size() ? options.start : Vector::Zero(dimension())),
      has_start_(!start_.isZero(0)),
      scale_(options.lipschitz),
      ceiling_(kSharedCeiling),
      follows_drops_(!options.lipschitz && !options.standardised),
      rule_(options.bettor),
      wealth_given_(options.wealth.has_value()),
      seeks_wealth_(!options.lipschitz && options.endowment() <= LearnerOptions::kSmallWealth),
      endowment_(options.endowment()),
      stake_(rule_, endowment_, norm_->sigma()),
      corrections_(Vector::Zero(domain_ ? dimension() : 0)),
      exact_gradient_sum_(Vector::Zero(dimension())),
      means_(dimension()) {
  if (!options.lipschitz && !options.standardised && norm_->takes_scales())
    coordinate_scales_.emplace(*norm_, domain_ != nullptr);
  projection_.point.setZero(corrections_.size());
  projection_.normal.setZero(corrections_.size());
}

double Learner::longest_gradient() const {
  return scale_.fixed() ? scale_.unit() : CertifiedLearner::longest_gradient();
}

const Projection& Learner::projection() {
  if (!projected_) {
    free_point_.resize(dimension());
    unconstrained_point(free_point_);
    projection_ = domain_->project(free_point_, *norm_);
    projected_ = true;
  }
  return projection_;
}

void Learner::point(VectorSpan out) {
  if (!domain_) return unconstrained_point(out);
  const Vector& played = projection().point;
  for_stretches(dimension(), [&](auto piece) { piece(out) = piece(played); });
}

void Learner::unconstrained_point(VectorSpan out) {
  const double scale = multiplier();
  const Vector& direction = leader();
  for_stretches(dimension(), [&](auto piece) {
    if (has_start_) {
      piece(out) = piece(start_) + scale * piece(direction);
    } else {
      piece(out) = scale * piece(direction).array() + 0.0;  // adding 0 turns -0 into 0
    }
  });
}

void Learner::play(const Rows& gradients, double* losses, double* points) {
  const double length = losses[0];
  if (domain_) projection();  // it may fail, so it comes before any change
  if (!scale_.known() && length > 0) adopt_first_scale(gradients, length);
  const double h = scale_.unit();
  if (coordinate_scales_ && coordinate_scales_->has_new(gradients, 0)) {
    coordinate_scales_->set_new(gradients, h);
    if (domain_) domain_->metric_replaced();
  }

  // The learner sees g / unit, and the unit exceeds h only for a gradient that must be shortened.
  double unit = std::max(h, length / kLongest);
  auto outlooks = norm_->preview(gradients.slice(0, rows_to_offer(gradients, losses)), 1 / unit);
  if (too_long(outlooks[0])) {
    unit *= std::sqrt(outlooks[0].dual_squared);
    outlooks = norm_->preview(gradients.slice(0, 1), 1 / unit);
  }

  const Index played = domain_ ? play_constrained(outlooks[0], gradients, unit, losses, points)
                               : play_free(outlooks, gradients, unit, losses, points);
  rounds_ += played;
  calm_rounds_ = unit > h ? 0 : calm_rounds_ + played;
  if (unit > h) {
    ++clipped_;
    gradients.add_to(0, 1 - h / unit, exact_gradient_sum_);
  }
  if (!scale_.fixed() && (unit > h || length / h > ceiling_)) raise_scale(gradients, length);
  restart_if_due(length);
  if (rounds_ >= means_.window_end()) close_window();
}

// A block ends before any row that changes the scales, and is wasted from a row that is too long.
Index Learner::rows_to_offer(const Rows& gradients, const double* lengths) const {
  const auto ordinary = [&](Index t) { return lengths[t] / scale_.unit() <= ceiling_; };
  if (domain_ || scale_.sampling() || !ordinary(0)) return 1;
  const Index most = std::min({gradients.count(), norm_->block_size(),
                               means_.window_end() - rounds_, clipped_ ? calm_rounds_ : rounds_});
  Index offered = 1;
  while (offered < most && ordinary(offered) &&
         !(coordinate_scales_ && coordinate_scales_->has_new(gradients, offered))) {
    ++offered;
  }
  return offered;
}

Index Learner::play_free(std::span<const Outlook> outlooks, const Rows& gradients, double unit,
                         double* losses, double* points) {
  if (multipliers_.size() < std::ssize(outlooks)) multipliers_.resize(std::ssize(outlooks));
  Stake stake = stake_;  // a user's norm may fail in commit
  Index count = 0;
  do {
    multipliers_[count] = stake.multiplier(outlooks[count].theta_dual_squared);
    stake.settle(outlooks[count]);
  } while (++count < std::ssize(outlooks) && !too_long(outlooks[count]) && !stake.must_restart() &&
           !outgrown(stake, rounds_ + count));
  norm_->commit(multipliers_.head(count), points);
  stake_ = stake;

  for (Index t = 0; t < count; ++t) {
    drop_watch_.add(losses[t] / unit);
    losses[t] = multipliers_[t] * outlooks[t].alignment * unit;
    book_loss(multipliers_[t] * outlooks[t].alignment, unit);
    if (has_start_) losses[t] += gradients.dot(t, start_);
    if (!points) continue;
    Eigen::Map<Vector> point(points + t * dimension(), dimension());
    point = start_ + multipliers_[t] * point;
  }
  return count;
}

Index Learner::play_constrained(Outlook outlook, const Rows& gradients, double unit, double* loss,
                                double* point) {
  gradient_.resize(dimension());
  gradients.copy(0, 1 / unit, gradient_);
  const Vector& correction = surrogate_.correction(gradient_, projection_.normal, *norm_, outlook);
  norm_->commit(Eigen::Matrix<double, 1, 1>(0.0), nullptr);
  if (!correction.isZero(0)) {
    norm_->shift(correction);
    for_stretches(dimension(), [&](auto piece) { piece(corrections_) += piece(correction); });
  }
  stake_.settle(outlook);

  const Vector& played = projection_.point;
  drop_watch_.add(*loss / unit);
  *loss = gradients.dot(0, played);
  book_loss(for_stretches(
                dimension(),
                [&](auto piece) { return piece(gradient_).dot(piece(played) - piece(start_)); }),
            unit);
  means_.add(played - start_);
  if (point) Eigen::Map<Vector>(point, dimension()) = played;
  projected_ = false;
  domain_->metric_learned(gradient_);
  return 1;
}

// `loss` is that of g / unit.
void Learner::book_loss(double loss, double unit) {
  covered_loss_ += loss * scale_.unit();
  exact_loss_ += loss * (unit - scale_.unit());
}

Vector Learner::covered_gradient_sum() const {
  return scale_.unit() * (domain_ ? norm_->theta() - corrections_ : norm_->theta());
}

Vector Learner::average() {
  return rounds_ > 0 ? Vector(start_ + means_.plain(norm_->leader_sum(), rounds_)) : estimate();
}

Vector Learner::recent_offset() const {
  Vector offset = means_.recent(norm_->leader_sum(), rounds_);
  if (coordinate_scales_) coordinate_scales_->discount(offset);
  return offset;
}

Vector Learner::estimate() {
  if (rounds_ > 0) return start_ + recent_offset();
  Vector first(dimension());
  point(first);
  return first;
}

double Learner::regret(const VectorView& u) const {
  check_vector(u, dimension(), "u");
  return covered_loss_ + exact_loss_ -
         (covered_gradient_sum() + exact_gradient_sum_).dot(u - start_);
}

double Learner::regret_bound(const VectorView& u) const {
  check_vector(u, dimension(), "u");
  if (domain_ && !domain_->contains(u)) {
    throw std::invalid_argument("u is outside the domain, where the bound does not hold");
  }
  const Vector offset = u - start_;
  const double size = offset.lpNorm<Eigen::Infinity>();
  const double distance = size > 0 ? size * std::sqrt(norm_->squared(offset / size)) : 0;
  const double factor = domain_ ? surrogate_.bound_factor() : 1;
  const double proven = scale_.known() ? scale_.unit() * stake_.regret_bound(distance) : 0;
  return factor * proven + exact_loss_ - exact_gradient_sum_.dot(offset);
}

std::vector<LearnerState> Learner::states() const {
  const double h = scale_.unit();
  return {{.wealth = stake_.bettor().wealth() * h,
           .fraction = stake_.bettor().fraction(),
           .scale = !scale_.known()      ? Vector()
                    : coordinate_scales_ ? coordinate_scales_->in_units_of_gradients(h)
                                         : Vector::Constant(1, h),
           .shares_scale = !coordinate_scales_,
           .dual_sum = stake_.dual_sum(),
           .dropped = norm_->dropped() * h * h,
           .clipped = clipped_,
           .restarts = restarts_}};
}

void Learner::transfer(const Archive& archive) {
  CertifiedLearner::transfer(archive);
  bool shares_scale = !coordinate_scales_;
  archive.field("shares_scale", shares_scale);
  archive.require(shares_scale || coordinate_scales_, "shares_scale");
  if (shares_scale && coordinate_scales_) {
    coordinate_scales_.reset();
    norm_->reset(Vector());
  }
  norm_->transfer(archive.section("norm"));
  scale_.transfer(archive.section("scale"));
  if (coordinate_scales_) {
    coordinate_scales_->transfer(archive.section("scales"));
    archive.field("ceiling", ceiling_);
  }
  archive.field("calm_rounds", calm_rounds_);
  drop_watch_.transfer(archive.section("drop"));
  archive.field("moved", moved_);
  if (moved_) {
    archive.field("present_start", start_);
    has_start_ = !start_.isZero(0);
  }
  archive.field("began", began_, rounds_);
  archive.field("stake_share", stake_share_);
  if (archive.loading()) stake_ = Stake(rule_, stake_share_ * endowment_, norm_->sigma());
  stake_.transfer(archive.section("stake"));
  archive.field("covered_loss", covered_loss_);
  archive.field("exact_loss", exact_loss_);
  archive.field("exact_gradient_sum", exact_gradient_sum_);
  means_.transfer(archive.section("means"), rounds_);
  archive.field("clipped", clipped_);
  archive.field("restarts", restarts_);
  if (!domain_) return;
  archive.field("corrections", corrections_);
  archive.field("projected", projected_);
  archive.field("point", projection_.point);
  archive.field("normal", projection_.normal);
  domain_->transfer(archive.section("domain"));
}

}  // namespace varinorm
