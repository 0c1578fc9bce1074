#include "varinorm/models/linear_model.h"

#include <stdexcept>
#include <utility>

namespace varinorm {
namespace {

void check_length(const char* name, std::size_t length, Index rows) {
  if (static_cast<Index>(length) == rows) return;
  throw std::invalid_argument(
      message(name, " has ", length, " entries, but X has ", rows, " rows"));
}

}  // namespace

void LinearModel::check_width(const Rows& rows) const {
  if (rows.width() == features()) return;
  throw std::invalid_argument(
      message("X has ", rows.width(), " columns, but the model has ", features()));
}

void LinearModel::check_input(const LabelledRows& input, const InterruptCheck& check) const {
  const Index count = input.rows.count();
  check_width(input.rows);
  check_length("y", input.targets.size(), count);
  if (input.weights) check_length("sample_weight", input.weights->size(), count);
  for (Index t = 0; t < count; ++t) {
    input.rows.checked_length(t, "X");
    current_.check_target(input.targets[t], t);
    const double weight = input.weights ? (*input.weights)[t] : 1;
    if (!(weight >= 0 && std::isfinite(weight))) {
      throw std::invalid_argument(message("sample_weight has ", weight, " at row ", t,
                                          "; weights must be finite and not negative"));
    }
    if (check && t % 64 == 63) check();
  }
  for (const auto t : input.order.value_or(std::span<const std::int64_t>())) {
    if (t < 0 || t >= count)
      throw std::invalid_argument(message("order has ", t, ", but X has ", count, " rows"));
  }
}

void LinearModel::learn(const LabelledRows& input, const InterruptCheck& check) {
  check_input(input, check);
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

void LinearModel::learn_in_order(const LabelledRows& input, const InterruptCheck& check) {
  const Index count = input.order ? std::ssize(*input.order) : input.rows.count();
  const auto row_at = [&](Index i) {
    return input.order ? static_cast<Index>((*input.order)[i]) : i;
  };
  for (Index i = 0; i < count; ++i) {
    if (check && current_.between_batches()) check();
    if (i + 1 < count) current_.prefetch(input.rows, row_at(i + 1));
    const Index t = row_at(i);
    const Example example{input.targets[t], input.weights ? (*input.weights)[t] : 1,
                          input.shuffled};
    double* scores = input.scores ? input.scores + t * outputs() : nullptr;
    if (lagging_) advance_lagging();
    if (lagging_ && scores) {
      lagging_->prepare(Aim::kHorizon);
      lagging_->score_row(input.rows, t, std::exchange(scores, nullptr));
    }
    current_.learn(input.rows, t, example, scores);
    if (lagging_ && example.weight > 0) late_.add(input.rows, t, example.target, example.weight);
  }
  current_.finish();
  if (lagging_) lagging_->finish();
}

// Gives it the labels that have arrived by the time of the next row.
void LinearModel::advance_lagging() {
  for (; late_.count() - arrived_ >= options_.horizon; ++arrived_) {
    const Example example{late_.targets[arrived_], late_.weights[arrived_]};
    lagging_->learn(late_.rows(features()), arrived_, example, nullptr);
  }
  if (arrived_ >= options_.horizon) late_.drop_first(std::exchange(arrived_, 0));
}

void LinearModel::drop_lagging() {
  lagging_.reset();
  late_ = {};
  arrived_ = 0;
}

Matrix LinearModel::coefficients() {
  current_.prepare(Aim::kHorizon);
  return current_.coefficients();
}

Vector LinearModel::intercepts() {
  current_.prepare(Aim::kHorizon);
  return current_.intercepts();
}

Matrix LinearModel::scores(const Rows& rows, double entries, const InterruptCheck& check) {
  check_width(rows);
  current_.prepare(Aim::kHorizon);
  Matrix out(rows.count(), outputs());
  // A few short rows are not worth forming every coefficient. Many outputs gain from keeping them.
  if (entries + (outputs() > 1) <= static_cast<double>(features())) {
    for (Index t = 0; t < rows.count(); ++t) {
      rows.checked_length(t, "X");
      current_.score_row(rows, t, &out(t, 0));
    }
    return out;
  }
  if (!predictor_) predictor_.emplace(current_.coefficients(), current_.intercepts());
  predictor_->score(rows, out, check);
  return out;
}

void LinearModel::grow(Index features, Index classes) {
  predictor_.reset();
  current_.grow(features, classes);
  try {
    if (lagging_) lagging_->grow(features, classes);
  } catch (...) {
    drop_lagging();
    throw;
  }
}

void LinearModel::merge(LinearModel& other) {
  if (!options_.compatible(other.options_) || features() != other.features() ||
      classes() != other.classes() || layout() != other.layout()) {
    throw std::invalid_argument(
        "models can be merged only if their options, features and classes are the same");
  }
  predictor_.reset();
  drop_lagging();
  current_.merge(other.current_);
}

std::unique_ptr<LinearModel> LinearModel::copy() {
  auto twin = std::make_unique<LinearModel>(features(), classes(), options_);
  twin->current_.become(current_);
  return twin;
}

void LinearModel::transfer(const Archive& archive) {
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
  late_.transfer(archive.section("late"), options_.horizon, features());
  for (Index t = 0; archive.loading() && t < late_.count(); ++t)
    current_.check_target(late_.targets[t], t);
}

}  // namespace varinorm
