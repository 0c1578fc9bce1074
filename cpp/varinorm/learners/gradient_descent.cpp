#include "varinorm/learners/gradient_descent.h"

#include <cmath>

#include "varinorm/kernels/product.h"
#include "varinorm/norms/fixed_metric.h"

namespace varinorm {

GradientDescent::GradientDescent(Index dimension, Rate rate, const Domain* domain)
    : OnlineLearner(dimension),
      rate_(std::move(rate)),
      free_point_(Vector::Zero(dimension)),
      point_(Vector::Zero(domain ? dimension : 0)),
      gradient_sum_(free_point_) {
  if (!domain) return;
  domain_ = domain->for_dimension(dimension);
  metric_ = rate_.matrix.size() ? fixed_metric(std::move(rate_.inverse), dimension)
                                : std::make_unique<DiagonalMetric>(Vector::Ones(dimension));
}

const Vector& GradientDescent::projected_point() {
  if (!domain_) return free_point_;
  if (projected_) return point_;
  point_ = domain_->project(free_point_, *metric_).point;
  if (!rate_.lazy) free_point_ = point_;
  projected_ = true;
  return point_;
}

void GradientDescent::play(const Rows& gradients, double* losses, double* points) {
  constexpr Index kBlock = 64;
  const Index count = domain_ ? 1 : std::min(gradients.count(), kBlock);
  if (rate_.matrix.size()) {
    rows_.resize(count, dimension());
    steps_.setZero(count, dimension());
    for (Index t = 0; t < count; ++t) gradients.copy(t, 1, rows_.row(t).transpose());
    if (count == 1) {
      multiply_rows(steps_.row(0).transpose(), rate_.matrix, rows_.row(0).transpose());
    } else {
      add_product(steps_, rows_, rate_.matrix);
    }
  }
  for (Index t = 0; t < count; ++t, ++rounds_) {
    const double length = losses[t];
    loss_ += losses[t] = gradients.dot(t, projected_point());
    if (points) Eigen::Map<Vector>(points + t * dimension(), dimension()) = projected_point();
    gradients.add_to(t, 1, gradient_sum_);
    if (length == 0) continue;
    if (rate_.adaptive) root_sum_squares_ = std::hypot(root_sum_squares_, length);
    if (rate_.matrix.size()) {
      free_point_ -= steps_.row(t);
    } else {
      gradients.add_to(t, -rate_.number / (rate_.adaptive ? root_sum_squares_ : 1), free_point_);
    }
    projected_ = false;
  }
}

double GradientDescent::regret(const VectorView& u) const {
  check_vector(u, dimension(), "u");
  return loss_ - gradient_sum_.dot(u);
}

void GradientDescent::transfer(const Archive& archive) {
  OnlineLearner::transfer(archive);
  archive.field("free_point", free_point_);
  archive.field("point", point_);
  archive.field("projected", projected_);
  archive.field("gradient_sum", gradient_sum_);
  archive.field("loss", loss_);
  archive.field("root_sum_squares", root_sum_squares_);
  if (domain_) domain_->transfer(archive.section("domain"));
}

}  // namespace varinorm
