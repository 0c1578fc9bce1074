#include "varinorm/learners/adagrad.h"

#include "varinorm/learners/factory.h"

namespace varinorm {

AdaGrad::AdaGrad(Index dimension, double rate, const Domain* domain, bool full)
    : OnlineLearner(dimension),
      rate_(rate),
      domain_(domain ? domain->for_dimension(dimension) : nullptr),
      norm_(make_norm(dimension, full ? "adagrad" : "diagonal", domain)),
      point_(Vector::Zero(domain ? dimension : 0)) {}

const Vector& AdaGrad::projected_point() {
  if (!projected_) point_ = domain_->project(-rate_ * norm_->leader(), *norm_).point;
  projected_ = true;
  return point_;
}

void AdaGrad::point(VectorSpan out) {
  if (domain_) {
    out = projected_point();
  } else {
    out = -rate_ * norm_->leader();
  }
}

void AdaGrad::play(const Rows& gradients, double* losses, double* points) {
  if (domain_) projected_point();  // it may fail, so it comes before any change
  const Index offered = domain_ ? 1 : std::min(gradients.count(), norm_->block_size());
  const auto outlooks = norm_->preview(gradients.slice(0, offered), 1);
  const Index count = std::ssize(outlooks);
  for (Index t = 0; t < count; ++t) {
    loss_ += losses[t] = domain_ ? gradients.dot(t, point_) : -rate_ * outlooks[t].alignment;
  }
  norm_->commit(Vector::Zero(count), domain_ ? nullptr : points);
  rounds_ += count;
  projected_ = false;
  if (!points) return;
  Eigen::Map<Vector> played(points, count * dimension());
  if (domain_) {
    played = point_;
  } else {
    played *= -rate_;
  }
}

double AdaGrad::regret(const VectorView& u) const {
  check_vector(u, dimension(), "u");
  return loss_ - norm_->theta().dot(u);
}

void AdaGrad::transfer(const Archive& archive) {
  OnlineLearner::transfer(archive);
  norm_->transfer(archive.section("norm"));
  archive.field("loss", loss_);
  if (!domain_) return;
  archive.field("point", point_);
  archive.field("projected", projected_);
  domain_->transfer(archive.section("domain"));
}

}  // namespace varinorm
