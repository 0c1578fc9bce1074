#include "varinorm/models/learner_form.h"

#include "varinorm/learners/factory.h"
#include "varinorm/models/coefficient_domain.h"

namespace varinorm {

LearnerForm::LearnerForm(const Standardizer& standardizer, const Family& family, Index outputs,
                         std::string norm, Index sketch, const Domain* domain)
    : standardizer_(standardizer),
      family_(family),
      norm_(std::move(norm)),
      sketch_(sketch),
      domain_(domain) {
  start_at(Matrix::Zero(outputs, standardizer.features() + 1));
}

void LearnerForm::start_at(Matrix starts) {
  const auto domain =
      domain_ ? std::make_unique<CoefficientDomain>(*domain_, standardizer_) : nullptr;
  std::vector<std::unique_ptr<CertifiedLearner>> learners;
  for (Index k = 0; k < starts.rows(); ++k) {
    LearnerOptions options;
    options.wealth = std::sqrt(standardizer_.row_squares());
    options.start = starts.row(k);
    options.standardised = true;
    learners.push_back(make_learner(starts.cols(), norm_, domain.get(), sketch_, options));
  }
  learners_ = std::move(learners);
  starts_ = points_ = std::move(starts);
  family_.reset();
  scores_.resize(kExperts, starts_.rows());
  derivatives_.slopes.resize(kExperts, starts_.rows());
  prepared_ = false;
}

Shape LearnerForm::shape() const {
  const bool diagonal = norm_ == "diagonal" || norm_ == "euclidean";
  const Layout layout = sketch_ > 0 ? Layout::kSketch
                        : diagonal  ? Layout::kDiagonal
                                    : Layout::kDense;
  return {layout, sketch_, diagonal ? 0 : standardizer_.features()};
}

void LearnerForm::restart() {
  start_at(Matrix::Zero(starts_.rows(), starts_.cols()));
  rounds_ = 0;
}

void LearnerForm::read_points() {
  if (prepared_) return;
  for (Index k = 0; k < points_.rows(); ++k) learners_[k]->point(points_.row(k).transpose());
  prepared_ = true;
}

Index LearnerForm::begin_batch(bool) {
  read_points();
  return 1;
}

void LearnerForm::learn(Batch& batch) {
  const Example& example = batch.examples[0];
  const auto row = batch.dense.row(0);
  for (Index k = 0; k < points_.rows(); ++k) {
    scores_.col(k).setConstant(batch.predictions(0, k) = points_.row(k).dot(row));
  }
  family_.observe(scores_, 0, example.targets);
  family_.evaluate(scores_, example.targets, derivatives_);
  prepared_ = false;
  for (Index k = 0; k < points_.rows(); ++k) {
    gradient_ = example.weight * derivatives_.slopes(0, k) / family_.slope_unit(k) * row;
    double linear_loss;
    learners_[k]->run(Rows::of(gradient_), &linear_loss, nullptr);
  }
  rounds_ += 1;
}

// A learner cannot change its norm, so it keeps its coordinates when a column's unit changes, and
// later rows correct them. A new unit of the target would put every score off, and starts it again.
void LearnerForm::rescale(const UnitChanges& changes) {
  prepared_ = false;
  if ((changes.targets == 1).all()) return;
  read_points();
  start_at(points_.array().colwise() / changes.output_ratios(points_.rows()));
}

// A learner has a fixed dimension, so new ones start from the present point.
void LearnerForm::grow(Index outputs) {
  read_points();
  Matrix starts = with_outputs(points_.transpose(), 1, outputs).transpose();
  starts.conservativeResizeLike(Matrix::Zero(outputs, standardizer_.features() + 1));
  start_at(std::move(starts));
}

void LearnerForm::permute(std::span<const Index> coordinates) {
  read_points();
  Matrix starts = points_;
  starts(Eigen::placeholders::all, coordinates) = points_;
  start_at(std::move(starts));
}

// Likewise from the mean of the two points, weighted by their rounds.
void LearnerForm::merge(Form& form, const CoordinateChange& change) {
  auto& other = static_cast<LearnerForm&>(form);
  read_points();
  other.read_points();
  Matrix starts = points_;
  rounds_ += other.rounds_;
  for (Index k = 0; k < starts.rows(); ++k) {
    const Vector theirs = change.point(other.points_.row(k).transpose(), k);
    starts.row(k) += other.rounds_ / rounds_ * (theirs.transpose() - starts.row(k));
  }
  start_at(std::move(starts));
}

void LearnerForm::transfer(const Archive& archive) {
  archive.block("starts", starts_);
  if (archive.loading()) start_at(starts_);
  archive.field("rounds", rounds_);
  family_.transfer(archive.section("family"));
  for (std::size_t k = 0; k < learners_.size(); ++k) {
    learners_[k]->transfer(archive.section(message("learner", k)));
  }
}

}  // namespace varinorm
