#include "varinorm/models/learner_form.h"

#include "varinorm/learners/factory.h"
#include "varinorm/models/coefficient_domain.h"

namespace varinorm {

LearnerForm::LearnerForm(const Scaler& scaler, const Loss& loss, Index outputs, std::string norm,
                         Index sketch, const Domain* domain)
    : scaler_(scaler), loss_(loss), norm_(std::move(norm)), sketch_(sketch), domain_(domain) {
  start_at(Matrix::Zero(outputs, scaler.features() + 1));
}

void LearnerForm::start_at(Matrix starts) {
  const auto domain = domain_ ? std::make_unique<CoefficientDomain>(*domain_, scaler_) : nullptr;
  std::vector<std::unique_ptr<CertifiedLearner>> learners;
  for (Index k = 0; k < starts.rows(); ++k) {
    LearnerOptions options;
    options.wealth = std::sqrt(scaler_.row_squares());
    options.start = starts.row(k);
    learners.push_back(make_learner(starts.cols(), norm_, domain.get(), sketch_, options));
  }
  learners_ = std::move(learners);
  starts_ = points_ = std::move(starts);
  loss_.reset();
  scores_.resize(kSeats, starts_.rows());
  derivatives_.slopes.resize(kSeats, starts_.rows());
  prepared_ = false;
}

void LearnerForm::restart() {
  start_at(Matrix::Zero(starts_.rows(), starts_.cols()));
  rounds_ = 0;
}

void LearnerForm::prepare() {
  if (prepared_) return;
  for (Index k = 0; k < points_.rows(); ++k) learners_[k]->point(points_.row(k).transpose());
  prepared_ = true;
}

Index LearnerForm::begin_batch() {
  prepare();
  return 1;
}

void LearnerForm::learn(Batch& batch) {
  const Example& example = batch.examples[0];
  const auto row = batch.dense.row(0);
  for (Index k = 0; k < points_.rows(); ++k) {
    scores_.col(k).setConstant(batch.predictions(0, k) = points_.row(k).dot(row));
  }
  loss_.observe(scores_(0, 0) - example.target);
  loss_.evaluate(scores_, example.target, derivatives_);
  prepared_ = false;
  for (Index k = 0; k < points_.rows(); ++k) {
    gradient_ = example.weight * derivatives_.slopes(0, k) / loss_.slope_unit() * row;
    double linear_loss;
    learners_[k]->run(Rows::of(gradient_), &linear_loss, nullptr);
  }
  rounds_ += 1;
}

// A learner has a fixed dimension, so new ones start from the present point.
void LearnerForm::grow(Index outputs) {
  prepare();
  Matrix starts = with_outputs(points_.transpose(), 1, outputs).transpose();
  starts.conservativeResizeLike(Matrix::Zero(outputs, scaler_.features() + 1));
  start_at(std::move(starts));
}

// Likewise from the mean of the two points, weighted by their rounds.
void LearnerForm::merge(Form& form, const CoordinateChange& change) {
  auto& other = static_cast<LearnerForm&>(form);
  prepare();
  other.prepare();
  Matrix starts = points_;
  rounds_ += other.rounds_;
  for (Index k = 0; k < starts.rows(); ++k) {
    const Vector theirs = change.point(other.points_.row(k).transpose());
    starts.row(k) += other.rounds_ / rounds_ * (theirs.transpose() - starts.row(k));
  }
  start_at(std::move(starts));
}

void LearnerForm::transfer(const Archive& archive) {
  archive.block("starts", starts_);
  if (archive.loading()) start_at(starts_);
  archive.field("rounds", rounds_);
  loss_.transfer(archive.section("loss"));
  for (std::size_t k = 0; k < learners_.size(); ++k) {
    learners_[k]->transfer(archive.section(message("learner", k)));
  }
}

}  // namespace varinorm
