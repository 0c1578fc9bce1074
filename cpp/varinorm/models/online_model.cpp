#include "varinorm/models/online_model.h"

#include <stdexcept>
#include <utility>

namespace varinorm {

void OnlineModel::learn(const LabelledRows& input, const InterruptCheck& check) {
  input.check(features(), task(), check);
  predictor_.reset();
  if (input.shuffled) {
    drop_lagging();
  } else if (options_.horizon > 1 && !lagging_) {
    lagging_.emplace(features(), classes(), options_).become(current_);
  }
  try {
    learn_in_order(input, check);
  } catch (...) {  // no row may be left waiting, with its scores bound for the caller's memory
    current_.flush();
    if (lagging_) lagging_->flush();
    throw;
  }
}

void OnlineModel::learn_in_order(const LabelledRows& input, const InterruptCheck& check) {
  const Index count = input.count();
  for (Index i = 0; i < count; ++i) {
    if (check && current_.between_batches()) check();
    if (i + 1 < count) current_.prefetch(input.rows, input.row_at(i + 1));
    const Index t = input.row_at(i);
    const Example example{input.targets_of(t), input.weight(t), input.shuffled,
                          input.stale ? input.stale + t * outputs() : nullptr};
    double* scores = input.scores ? input.scores + t * outputs() : nullptr;
    if (lagging_) advance_lagging();
    if (lagging_ && scores) {
      lagging_->prepare(Aim::kHorizon);
      lagging_->score_row(input.rows, t, std::exchange(scores, nullptr));
    }
    current_.learn(input.rows, t, example, scores);
    if (lagging_ && example.weight > 0) late_.add(input.rows, t, example.targets, example.weight);
  }
  current_.finish();
  if (lagging_) lagging_->finish();
}

// Gives it the labels that have arrived by the time of the next row.
void OnlineModel::advance_lagging() {
  for (; late_.count() - arrived_ >= options_.horizon; ++arrived_) {
    const Example example{late_.targets_of(arrived_), late_.weights[arrived_]};
    lagging_->learn(late_.rows(features()), arrived_, example, nullptr);
  }
  if (arrived_ >= options_.horizon) late_.drop_first(std::exchange(arrived_, 0));
}

void OnlineModel::drop_lagging() {
  lagging_.reset();
  late_ = {};
  arrived_ = 0;
}

void OnlineModel::fit(Shards& shards, const FitOptions& fit_options, const InterruptCheck& check) {
  const Matrix& start = fit_options.start;
  if (start.size() > 0 && (start.rows() != outputs() || start.cols() != features() + 1))
    throw std::invalid_argument("start must have a row for each output, with its intercept first");
  BatchFit fit(shards, features(), classes(), options_, fit_options, check);
  predictor_.reset();
  drop_lagging();
  current_.start_at(std::move(fit));
}

void OnlineModel::grow(Index features, Index classes) {
  predictor_.reset();
  current_.grow(features, classes);
  try {
    if (lagging_) lagging_->grow(features, classes);
  } catch (...) {
    drop_lagging();
    throw;
  }
}

void OnlineModel::absorb(LinearModel& other, std::span<const std::int64_t> classes) {
  if (other.classes() != this->classes() ||
      !std::ranges::equal(classes, first_indices(this->classes())))
    throw std::invalid_argument("models can be merged only if their classes are the same");
  drop_lagging();
  current_.merge(static_cast<OnlineModel&>(other).current_);
}

std::unique_ptr<LinearModel> OnlineModel::copy() {
  auto twin = std::make_unique<OnlineModel>(features(), classes(), options_);
  twin->current_.become(current_);
  return twin;
}

void OnlineModel::transfer(const Archive& archive) {
  if (archive.loading()) predictor_.reset();
  current_.transfer(archive);
  bool lags = lagging_.has_value();
  archive.field("lags", lags);
  archive.require(!lags || options_.horizon > 1, "lags");
  if (archive.loading()) drop_lagging();
  if (!lags) return;
  if (!lagging_) lagging_.emplace(features(), classes(), options_);
  lagging_->transfer(archive.section("lagging"));
  late_.drop_first(std::exchange(arrived_, 0));
  late_.transfer(archive.section("late"), options_.horizon, features(), task());
}

}  // namespace varinorm
