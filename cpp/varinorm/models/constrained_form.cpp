#include "varinorm/models/constrained_form.h"

#include "varinorm/kernels/product.h"

namespace varinorm {
namespace {

// An anchor serves for this share of the rounds so far, up to a limit.
constexpr Index kAnchorShare = 32, kLongestAnchor = 48;

}  // namespace

ConstrainedForm::ConstrainedForm(const Standardizer& standardizer, Ensemble ensemble,
                                 const Domain& domain)
    : EnsembleForm(standardizer, std::move(ensemble)) {
  domains_.push_back(std::make_unique<CoefficientDomain>(domain, standardizer));
  reset_domains();
}

void ConstrainedForm::reset_domains() {
  const Index outputs = ensemble_.experts().outputs();
  domains_.resize(outputs);
  for (auto& domain : domains_) domain = domains_[0]->fresh();
  points_.setZero(outputs, ensemble_.dimension());
  anchors_ = points_;
  coefficients_.setZero(outputs, standardizer_.features());
  projected_.reset();
  anchored_until_ = 0;
}

void ConstrainedForm::prepare(Aim aim) {
  if (!ensemble_.experts().has_judge()) aim = Aim::kNextRow;
  if (projected_ == aim) return;
  projected_.reset();
  ensemble_.settle();
  EnsembleForm::prepare(aim);
  for (Index k = 0; k < points_.rows(); ++k) {
    const Vector free = ensemble_.point(blend_, k, standardizer_.constant());
    points_.row(k) = domains_[k]->project(free, ensemble_.matrix()).point;
    coefficients_.row(k) = domains_[k]->coefficients();
  }
  projected_ = aim;
}

Index ConstrainedForm::begin_batch(bool shuffled) {
  const Index most = EnsembleForm::begin_batch(shuffled), rounds = ensemble_.experts().rounds();
  if (!expands()) return most;
  if (rounds >= anchored_until_) {
    prepare(Aim::kNextRow);
    anchors_ = points_;
    anchored_until_ = rounds + std::clamp<Index>(rounds / kAnchorShare, 1, kLongestAnchor);
  }
  return std::min(most, anchored_until_ - rounds);
}

void ConstrainedForm::learn(Batch& batch) {
  if (expands()) {
    anchor_scores_.setZero(batch.count(), anchors_.rows());
    if (!batch.sparse)
      add_product(anchor_scores_, batch.dense.topRows(batch.count()), anchors_.transpose());
    for (Index t = 0; t < batch.count(); ++t) {
      batch.examples[t].anchor = &anchor_scores_(t, 0);
      if (!batch.sparse) continue;
      for (const auto [i, value] : batch.row(t))
        anchor_scores_.row(t) += value * anchors_.col(i).transpose();
    }
  }
  projected_.reset();
  EnsembleForm::learn(batch);
}

void ConstrainedForm::rescale(const UnitChanges& changes) {
  projected_.reset();
  anchored_until_ = 0;
  EnsembleForm::rescale(changes);
}

void ConstrainedForm::restart() {
  EnsembleForm::restart();
  reset_domains();
}

void ConstrainedForm::grow(Index outputs) {
  EnsembleForm::grow(outputs);
  reset_domains();
}

void ConstrainedForm::merge(Form& other, const CoordinateChange& change) {
  EnsembleForm::merge(other, change);
  reset_domains();
}

void ConstrainedForm::transfer(const Archive& archive) {
  EnsembleForm::transfer(archive);
  const Archive constraint = archive.section("constraint");
  constraint.field("anchored_until", anchored_until_);
  constraint.block("anchors", anchors_);
  Index projected = projected_ ? 1 + static_cast<Index>(*projected_) : 0;
  constraint.field("projected", projected, 2);
  projected_ = projected > 0 ? std::optional(static_cast<Aim>(projected - 1)) : std::nullopt;
  constraint.block("points", points_);
  constraint.block("coefficients", coefficients_);
  for (std::size_t k = 0; k < domains_.size(); ++k) {
    domains_[k]->transfer(constraint.section(message("domain", k)));
  }
}

}  // namespace varinorm
