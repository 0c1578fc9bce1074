#include "varinorm/learners/combined_learner.h"

namespace varinorm {

CombinedLearner::CombinedLearner(std::vector<std::unique_ptr<Norm>> norms,
                                 const LearnerOptions& options)
    : CertifiedLearner(norms.front()->dimension()),
      start_(options.start.size() ? options.start : Vector::Zero(dimension())),
      origin_(Vector::Zero(dimension())),
      longest_(options.lipschitz.value_or(CertifiedLearner::longest_gradient())) {
  LearnerOptions share = options;
  share.start = origin_;
  share.wealth = options.endowment() / static_cast<double>(norms.size());
  for (auto& norm : norms) {
    parts_.push_back(std::make_unique<Learner>(std::move(norm), nullptr, share));
  }
}

void CombinedLearner::point(VectorSpan out) {
  out = start_;
  for (const auto& part : parts_) out += part->start() + part->multiplier() * part->leader();
}

void CombinedLearner::play(const Rows& gradients, double* losses, double* points) {
  constexpr Index kMostRows = 192;
  const Index count = std::min(gradients.count(), kMostRows);
  Eigen::Map<Vector> total_losses(losses, count);
  Eigen::Map<Matrix> total_points(points, points ? count : 0, dimension());
  Vector part_losses(count);
  Matrix part_points(total_points.rows(), dimension());

  for (Index t = 0; t < count; ++t) total_losses[t] = gradients.dot(t, start_);
  total_points.rowwise() = start_.transpose();
  for (const auto& part : parts_) {
    part->run(gradients.slice(0, count), part_losses.data(), points ? part_points.data() : nullptr);
    total_losses += part_losses;
    total_points += part_points;
  }
  rounds_ += count;
}

Vector CombinedLearner::average() {
  Vector sum = start_;
  for (const auto& part : parts_) sum += part->average();
  return sum;
}

Vector CombinedLearner::estimate() {
  Vector sum = start_;
  for (const auto& part : parts_) sum += part->estimate();
  return sum;
}

double CombinedLearner::regret(const VectorView& u) const {
  check_vector(u, dimension(), "u");
  double sum = parts_.front()->regret(u - start_);
  for (std::size_t i = 1; i < parts_.size(); ++i) sum += parts_[i]->regret(origin_);
  return sum;
}

// The least over i of B_i(u) + the sum over j != i of B_j(start).
double CombinedLearner::regret_bound(const VectorView& u) const {
  check_vector(u, dimension(), "u");
  double least = std::numeric_limits<double>::infinity();
  for (const auto& chosen : parts_) {
    double sum = 0;
    for (const auto& part : parts_)
      sum += part->regret_bound(part == chosen ? Vector(u - start_) : origin_);
    least = std::min(least, sum);
  }
  return least;
}

std::vector<LearnerState> CombinedLearner::states() const {
  std::vector<LearnerState> states;
  for (const auto& part : parts_) states.push_back(part->states().front());
  return states;
}

void CombinedLearner::transfer(const Archive& archive) {
  CertifiedLearner::transfer(archive);
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    parts_[i]->transfer(archive.section(message("part", i)));
  }
}

}  // namespace varinorm
