#include "varinorm/models/constrained_form.h"

#include "varinorm/kernels/product.h"

namespace varinorm {
namespace {

// An anchor serves for this share of the rounds so far, up to a limit.
constexpr Index kAnchorShare = 32, kLongestAnchor = 48;

}  // namespace

ConstrainedForm::ConstrainedForm(std::unique_ptr<MixtureForm> free, const Domain& domain,
                                 const Scaler& scaler)
    : scaler_(scaler), free_(std::move(free)) {
  domains_.push_back(std::make_unique<CoefficientDomain>(domain, scaler));
  reset_domains(free_->outputs());
}

void ConstrainedForm::reset_domains(Index outputs) {
  domains_.resize(outputs);
  for (auto& domain : domains_) domain = domains_[0]->fresh();
  points_.setZero(outputs, free_->dimension());
  anchors_ = points_;
  coefficients_.setZero(outputs, scaler_.features());
  projected_ = false;
  anchored_until_ = rounds_;
}

void ConstrainedForm::prepare() {
  if (projected_) return;
  for (Index k = 0; k < points_.rows(); ++k) {
    Vector point = free_->point(k);
    for (Index i = 0; i < scaler_.features(); ++i) point[i + 1] *= free_->credence(i);
    points_.row(k) = domains_[k]->project(point, *free_).point;
    coefficients_.row(k) = domains_[k]->coefficients();
  }
  projected_ = true;
}

Index ConstrainedForm::begin_batch() {
  if (free_->loss().squared()) return free_->begin_batch();
  if (rounds_ >= anchored_until_) {
    prepare();
    anchors_ = points_;
    anchored_until_ = rounds_ + std::clamp<Index>(rounds_ / kAnchorShare, 1, kLongestAnchor);
  }
  return std::min(free_->begin_batch(), anchored_until_ - rounds_);
}

void ConstrainedForm::learn(Batch& batch) {
  if (!free_->loss().squared()) {
    anchor_scores_.setZero(batch.count(), anchors_.rows());
    if (!sparse())
      add_product(anchor_scores_, batch.dense.topRows(batch.count()), anchors_.transpose());
    for (Index t = 0; t < batch.count(); ++t) {
      batch.examples[t].anchor = &anchor_scores_(t, 0);
      if (!sparse()) continue;
      for (const auto& entry : batch.row(t)) {
        anchor_scores_.row(t) += entry.value * anchors_.col(entry.coordinate).transpose();
      }
    }
  }
  free_->learn(batch);
  rounds_ += batch.count();
  projected_ = false;
}

void ConstrainedForm::restart() {
  free_->restart();
  rounds_ = 0;
  reset_domains(free_->outputs());
}

void ConstrainedForm::grow(Index outputs) {
  free_->grow(outputs);
  reset_domains(outputs);
}

void ConstrainedForm::merge(Form& form, const CoordinateChange& change) {
  auto& other = static_cast<ConstrainedForm&>(form);
  free_->merge(*other.free_, change);
  rounds_ += other.rounds_;
  reset_domains(free_->outputs());
}

void ConstrainedForm::transfer(const Archive& archive) {
  free_->transfer(archive);
  const Archive constraint = archive.section("constraint");
  constraint.field("rounds", rounds_);
  constraint.field("anchored_until", anchored_until_);
  constraint.block("anchors", anchors_);
  constraint.field("projected", projected_);
  constraint.block("points", points_);
  constraint.block("coefficients", coefficients_);
  for (std::size_t k = 0; k < domains_.size(); ++k) {
    domains_[k]->transfer(constraint.section(message("domain", k)));
  }
}

}  // namespace varinorm
