// How a learner follows the gradients' scale, and when it starts again.
#include <utility>

#include "varinorm/learners/learner.h"

namespace varinorm {

void Learner::adopt_first_scale(const Rows& gradients, double length) {
  if (!coordinate_scales_) return scale_.propose(length);
  scale_.replace(coordinate_scales_->first_unit(gradients));
  ceiling_ = 2 * (length / scale_.unit());
  endow(first_wealth());
  if (!domain_) return;
  // The scales would project a start outside the domain elsewhere, so it moves to the point played.
  close_window();
  move_start(projection_.point);
  projection_.normal.setZero();
}

// One wild gradient costs at most a doubling.
void Learner::raise_scale(const Rows& gradients, double length) {
  if (domain_) domain_->metric_replaced();
  if (!coordinate_scales_) {
    norm_->double_unit();
    stake_.double_unit();
    scale_.double_unit();
    drop_watch_.double_unit();
    corrections_ /= 2;
    return;
  }
  coordinate_scales_->follow(gradients, std::max(scale_.unit(), length / ceiling_));
  if (length / scale_.unit() > ceiling_) {
    ceiling_ *= 2;
    if (!seeks_wealth_) {
      stake_.double_endowment();
      stake_share_ *= 2;
    }
  }
  if (!coordinate_scales_->out_of_range()) return;
  restart(endowment_);
  const double factor = coordinate_scales_->bring_into_range();
  scale_.replace(scale_.unit() * factor);
  ceiling_ /= factor;
  endow(first_wealth());
}

// While the wealth is far too small the point hardly moves. The matrix would then fill up with the
// gradients at the start, and slow every later step.
bool Learner::outgrown(const Stake& stake, Index round) const {
  return seeks_wealth_ && round - began_ < 100 && stake_share_ < kMostShare &&
         stake.bettor().wealth() > 8 * stake_share_ * endowment_;
}

void Learner::restart_if_due(double length) {
  const double tolerance = coordinate_scales_ ? 100 : 4;
  if (const auto better_unit = scale_.observe(length, expected_length(), tolerance)) {
    restart(first_wealth());
    scale_.replace(*better_unit);
  } else if (stake_.must_restart()) {
    restart(first_wealth());
  } else if (outgrown(stake_, rounds_)) {
    restart(stake_.bettor().wealth());
  }
}

// Windows grow with the rounds, so that no stream causes more than O(log T) restarts here.
void Learner::close_window() {
  const Vector offset = recent_offset();
  means_.close_window(norm_->take_leader_sum(), rounds_, offset);
  if (coordinate_scales_) coordinate_scales_->mark();
  const std::optional<double> share = follows_drops_ ? drop_watch_.review() : std::nullopt;
  if (!share) return;
  // The distance to the answer shrinks with the gradients, and so the bets do.
  restart(stake_.bettor().wealth() * *share);
  scale_.replace(scale_.unit() * *share);
  move_start(start_ + offset);
}

// Between windows, with no gradient learned since the last restart.
void Learner::move_start(const Vector& point) {
  const Vector move = point - std::exchange(start_, point);
  exact_loss_ -= exact_gradient_sum_.dot(move);
  means_.shift(move);
  has_start_ = !start_.isZero(0);
  moved_ = true;
}

void Learner::endow(double wealth) {
  stake_share_ = std::clamp(wealth / endowment_, 1 / kMostShare, kMostShare);
  stake_ = Stake(rule_, stake_share_ * endowment_, norm_->sigma());
}

void Learner::restart(double wealth) {
  ++restarts_;
  began_ = rounds_;
  exact_loss_ += std::exchange(covered_loss_, 0);
  exact_gradient_sum_ += covered_gradient_sum();
  means_.add(norm_->take_leader_sum());
  corrections_.setZero();
  endow(wealth);
  drop_watch_ = {};
  norm_->reset();
  if (domain_) domain_->metric_replaced();
}

}  // namespace varinorm
