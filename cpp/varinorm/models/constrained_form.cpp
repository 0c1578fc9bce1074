#include "varinorm/models/constrained_form.h"

namespace varinorm {

ConstrainedForm::ConstrainedForm(std::unique_ptr<MixtureForm> free, const Domain& domain,
                                 const Scaler& scaler)
    : free_(std::move(free)) {
  domains_.push_back(std::make_unique<CoefficientDomain>(domain, scaler));
  grow(free_->outputs());
}

void ConstrainedForm::prepare() {
  if (projected_) return;
  for (Index k = 0; k < points_.rows(); ++k) {
    points_.row(k) = domains_[k]->project(free_->point(k), *free_).point;
  }
  projected_ = true;
}

void ConstrainedForm::learn(Batch& batch) {
  Vector played = Vector::Zero(points_.rows());
  if (!free_->loss().squared()) {
    prepare();
    if (sparse()) {
      for (const auto& entry : batch.row(0)) played += entry.value * points_.col(entry.coordinate);
    } else {
      played.noalias() = points_ * batch.dense.row(0).transpose();
    }
    batch.examples[0].played = played.data();
  }
  free_->learn(batch);
  projected_ = false;
}

void ConstrainedForm::restart() {
  free_->restart();
  for (auto& domain : domains_) domain = domain->for_dimension(free_->dimension());
  projected_ = false;
}

void ConstrainedForm::grow(Index outputs) {
  free_->grow(outputs);
  while (static_cast<Index>(domains_.size()) < outputs) {
    domains_.push_back(domains_[0]->for_dimension(free_->dimension()));
  }
  if (points_.size() > 0 && points_.cols() != free_->dimension()) {
    for (auto& domain : domains_) domain = domain->for_dimension(free_->dimension());
  }
  points_.setZero(outputs, free_->dimension());
  projected_ = false;
}

void ConstrainedForm::merge(Form& other, const CoordinateChange& change) {
  free_->merge(*static_cast<ConstrainedForm&>(other).free_, change);
  projected_ = false;
}

void ConstrainedForm::transfer(const Archive& archive) {
  free_->transfer(archive);
  archive.field("projected", projected_);
  archive.block("points", points_);
  for (std::size_t k = 0; k < domains_.size(); ++k) {
    domains_[k]->transfer(archive.section(message("domain", k)));
  }
}

}  // namespace varinorm
