#include "varinorm/intervals/error_band.h"

#include <algorithm>
#include <utility>

#include "varinorm/base/saved_lists.h"

namespace varinorm {
namespace {

// The sizes depend on a broken line in the score, and on the first few features.
constexpr Index kHinges = 4, kMostFeatures = 128;

// Ratios that are kept: of rows that may drift, and of shuffled ones.
constexpr Index kWindow = 768, kShuffledWindow = 6144;

// A predicted size is shrunk by this share towards the recent mean, and bounded in it.
constexpr double kShrinkage = 0.2, kMostSize = 32;

constexpr Index kMostGroup = 96;

constexpr double kLevelMemory = 256, kLeastLevel = 1e-6;

// Nearly the Gamma loss, but an error may be 0.
ModelOptions size_options(bool next_row) {
  return {.loss = "tweedie",
          .parameters = {1.9},
          .domain = nullptr,
          .horizon = next_row ? 1 : Judge::kAnyHorizon};
}

}  // namespace

ErrorBand::ErrorBand(Index features, bool next_row)
    : sizes_(LinearModel::make(width_for(features), 0, size_options(next_row))) {}

Index ErrorBand::width_for(Index features) { return kHinges + std::min(features, kMostFeatures); }

void ErrorBand::describe(const Rows& rows, Index t, double score, double size,
                         KeptRows& out) const {
  const double u =
      score_spread_ > 0 ? std::clamp((score - mean_score_) / score_spread_, -8.0, 8.0) : 0;
  for (Index i = 0;
       const double cell : {u, std::abs(u), std::max(u - 1, 0.0), std::min(u + 1, 0.0)})
    out.add_cell(i++, cell);
  const Rows first = rows.sparse() ? rows : rows.columns(0, std::min(rows.width(), kMostFeatures));
  first.for_each(t, [&](Index i, double cell) {
    if (i < kMostFeatures) out.add_cell(kHinges + i, cell);
  });
  out.end_row({&size, 1}, 1);
}

void ErrorBand::note(const Rows& rows, Index t, double score, double error) {
  if (!std::isfinite(error)) return;
  describe(rows, t, score, std::abs(error), waiting_);
  errors_.push_back(error);
  // Bounded steps, so that no wild score flattens the line for good.
  const double most = score_spread_ > 0 ? 8 * score_spread_ : INFINITY;
  const double gap = std::clamp(score - mean_score_, -most, most);
  mean_score_ += gap / ++noted_;
  if (noted_ > 1) score_spread_ += (std::abs(gap) - score_spread_) / (noted_ - 1);
}

double ErrorBand::size_for(double log_size) const {
  return kShrinkage * mean_size_ +
         (1 - kShrinkage) * std::min(std::exp(log_size), kMostSize * mean_size_);
}

// Neighbours' errors are alike. So unless the band is for the next row, it predicts the sizes of a
// whole group before it learns any of them.
void ErrorBand::learn(bool shuffled) {
  const bool at_once = learns_at_once(shuffled);
  Index done = 0;
  while (done < waiting_.count()) {
    const Index count = at_once ? waiting_.count() : std::min(1 + learned_ / 8, kMostGroup);
    if (done + count > waiting_.count()) break;
    LabelledRows input = waiting_.labelled(sizes_->features()).slice(done, count);
    input.shuffled = shuffled;
    Matrix log_sizes = at_once ? Matrix(count, 1) : sizes_->scores(input.rows, INFINITY);
    if (at_once) input.scores = log_sizes.data();
    sizes_->learn(input);
    keep_ratios(std::span(errors_).subspan(done, count), log_sizes, shuffled);
    done += count;
  }
  waiting_.drop_first(done);
  errors_.erase(errors_.begin(), errors_.begin() + done);
}

void ErrorBand::keep_ratios(std::span<const double> errors, const Matrix& log_sizes,
                            bool shuffled) {
  const bool at_once = learns_at_once(shuffled);
  const double first_level = level_;
  for (Index t = 0; t < std::ssize(errors); ++t) {
    ++learned_;
    // The first ratios come from models that knew little, and are dropped as well.
    const Index room = std::min(shuffled ? kShuffledWindow : kWindow, 16 + 3 * learned_ / 4);
    const double memory = static_cast<double>(std::min(learned_, 1 + room / 4));
    double size = std::abs(errors[t]);
    if (mean_size_ > 0) {
      const double predicted = size_for(log_sizes(t, 0));
      ratios_.push_back(errors[t] / (predicted * (at_once ? level_ : first_level)));
      const double excess = std::clamp(size / predicted, kLeastLevel, kMostSize * level_);
      level_ += (excess - level_) / (shuffled ? std::max(memory, kLevelMemory) : kLevelMemory);
      size = std::min(size, kMostSize * mean_size_);
    }
    mean_size_ += (size - mean_size_) / memory;
    for (int i = 0; i < 8 && std::ssize(ratios_) > room; ++i) ratios_.pop_front();
  }
}

// Beyond the largest ratio, the tail is taken to be exponential.
double ErrorBand::upper_quantile(std::vector<double> ratios, double level) const {
  const Index count = std::ssize(ratios);
  if (count == 0) return mean_size_ == 0 && learned_ > 1 ? 0 : INFINITY;
  const double places = static_cast<double>(count + 1);
  const auto rank = static_cast<Index>(std::ceil(places * level));
  const auto chosen = ratios.begin() + std::min(rank, count) - 1;
  std::ranges::nth_element(ratios, chosen);
  return rank <= count ? *chosen : std::max(*chosen, 0.0) - std::log(places * (1 - level));
}

Matrix ErrorBand::limits(const Rows& rows, const Vector& scores, const Uncertainty& uncertainty,
                         double coverage) {
  std::vector<double> ratios(ratios_.begin(), ratios_.end());
  const double upper = upper_quantile(ratios, (1 + coverage) / 2);
  for (double& ratio : ratios) ratio = -ratio;
  const double lower = -upper_quantile(ratios, (1 + coverage) / 2);

  KeptRows described;
  for (Index t = 0; t < rows.count(); ++t) describe(rows, t, scores[t], 0, described);
  const Matrix log_sizes =
      sizes_->scores(described.rows(sizes_->features()), static_cast<double>(described.cells()));
  Matrix limits(rows.count(), 2);
  for (Index t = 0; t < rows.count(); ++t) {
    // The ratios allow for a usual leverage. Far beyond it, a small predicted size means little.
    const double usual = 4 * uncertainty.typical;
    const double excess = std::max(uncertainty.leverages[t] - usual, 0.0);
    double size = mean_size_ > 0 ? size_for(log_sizes(t, 0)) : 1;
    if (excess > 0) size += excess / (excess + usual) * std::max(mean_size_ - size, 0.0);
    limits.row(t) << lower, upper;
    limits.row(t) *= level_ * size * std::sqrt(1 + excess / (1 + usual));
  }
  return limits;
}

void ErrorBand::transfer(const Archive& archive) {
  sizes_->transfer(archive.section("sizes"));
  archive.field("noted", noted_);
  archive.field("mean_score", mean_score_);
  archive.field("score_spread", score_spread_);
  archive.field("mean_size", mean_size_);
  archive.field("level", level_);
  archive.field("learned", learned_);
  waiting_.transfer(archive.section("waiting"), kMostGroup, sizes_->features(), sizes_->task());
  transfer_list(archive, "errors", errors_, waiting_.count(), -INFINITY, INFINITY);
  Index count = std::ssize(ratios_);
  archive.field("count", count, kShuffledWindow);
  ratios_.resize(count);
  transfer_values(archive, "ratios", count, -INFINITY, INFINITY,
                  [&](Index i) -> double& { return ratios_[i]; });
}

}  // namespace varinorm
