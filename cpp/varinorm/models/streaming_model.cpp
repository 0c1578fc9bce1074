#include "varinorm/models/streaming_model.h"

#include <stdexcept>
#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/models/ensemble_form.h"

namespace varinorm {
namespace {

// Changing many units at once costs little more than a block of this many rows.
constexpr Index kUnitPeriod = 48;

// Checks what the members' constructors take for granted.
Layout checked_layout(const ModelOptions& options, Index features, Index classes) {
  const Layout layout = layout_for(options, features, 0);
  require_room(options, layout, features, options.outputs(classes));
  return layout;
}

}  // namespace

StreamingModel::StreamingModel(Index features, Index classes, const ModelOptions& options)
    : options_(options),
      classes_(classes),
      layout_(checked_layout(options, features, classes)),
      standardizer_(features, options.task(classes), options.fit_intercept) {
  adopt(make_form(options_, layout_, standardizer_, classes), layout_);
  class_counts_.grow(classes);
}

void StreamingModel::adopt(std::unique_ptr<Form> form, Layout layout) {
  form_ = std::move(form);
  layout_ = layout;
  row_ = {};
  batch_ = {};
  row_.sparse = batch_.sparse = form_->sparse();
}

// A form that follows the rows is chosen again whenever the standardiser starts afresh.
void StreamingModel::choose_form() {
  const Layout layout = layout_for(options_, features(), standardizer_.often());
  if (layout == layout_) return;
  require_room(options_, layout, features(), outputs());
  adopt(make_form(options_, layout, standardizer_, classes_), layout);
}

void StreamingModel::start_at(BatchFit fit) {
  standardizer_ = std::move(fit.standardizer);
  choose_form();
  static_cast<EnsembleForm&>(*form_).start_at(std::move(fit.solution));
  // So few rows are kept, as a stream's first are, to be learned again with those that follow.
  const Index kept = fit.sample.drawn.count();
  warm_up_ = {.kept = {}, .calibrated_on = kept, .replayed = kept};
  if (!warm_up_.over()) warm_up_.kept = std::move(fit.sample.drawn);
  moments_.assign(fit.survey->column_moments, static_cast<double>(fit.survey->rows));
  given_ = fit.sample.rows;
  skipped_ = fit.survey->skipped;
  until_change_ = kUnitPeriod;
  shuffled_ = true;
  class_counts_.assign(std::move(fit.survey->class_rows));
}

void StreamingModel::learn(const Rows& rows, Index t, const Example& example, double* scores) {
  shuffled_ = example.shuffled;
  if (warm_up_.kept.count() == WarmUp::kRows) replay();
  // The form scores the row only if it is to learn it in the units that it has now.
  const auto score_now = [&] {
    if (!scores) return;
    prepare(Aim::kNextRow);
    score_row(rows, t, std::exchange(scores, nullptr));
  };
  if (!warm_up_.over() || example.weight == 0 || !form_->predicts()) score_now();
  if (example.weight == 0) return;
  if (!warm_up_.over()) {
    warm_up_.kept.add(rows, t, example.targets, example.weight);
  } else if (screen(rows, t, example)) {
    if (standardizer_.overflows(example.targets)) score_now();
    enqueue(example, false, scores);
  } else {
    score_now();
  }
  ++given_;
  if (classes_ > 0) class_counts_.count(static_cast<Index>(example.targets[0]));
}

// Leaves the row's deviations in `row_`, and returns whether it is fit to learn.
bool StreamingModel::screen(const Rows& rows, Index t, const Example& example) {
  standardizer_.centre(rows, t, row_);
  if (!standardizer_.has_outlier(row_, example.targets)) return true;
  standardizer_.raise_alarms(row_, example.targets);
  ++skipped_;
  return false;
}

void StreamingModel::enqueue(const Example& example, bool calibrated_on, double* scores) {
  if (standardizer_.overflows(example.targets)) {
    standardizer_.make_room(example.targets);
    if (standardizer_.units_due()) change_units();
  }
  if (between_batches()) batch_size_ = form_->begin_batch(example.shuffled);
  batch_.make_room(batch_size_, features() + 1, outputs());
  const double share = standardizer_.observe(row_, example, calibrated_on);
  standardizer_.transform(row_, example, share, batch_);
  moments_.observe(row_, batch_.examples.back().weight, given_, features());
  destinations_.push_back(scores);
  if (batch_.count() == batch_size_) flush();
  if (--until_change_ > 0) return;
  until_change_ = kUnitPeriod;
  if (standardizer_.units_due()) change_units();
}

void StreamingModel::change_units() {
  flush();
  const UnitChanges changes = standardizer_.change_units();
  changes.targets.isInf().any() ? form_->restart() : form_->rescale(changes);
}

void StreamingModel::flush() {
  if (between_batches()) return;
  // Emptied after a failure too, since the destinations are the caller's.
  struct Emptier {
    ~Emptier() {
      model.batch_.clear();
      model.destinations_.clear();
    }
    StreamingModel& model;
  } emptier{*this};
  form_->learn(batch_);
  for (Index t = 0; t < batch_.count(); ++t) {
    for (Index k = 0; destinations_[t] && k < outputs(); ++k)
      destinations_[t][k] = standardizer_.user_score(batch_.predictions(t, k), k);
    double* stale = batch_.examples[t].stale;
    for (Index k = 0; stale && !std::isnan(stale[0]) && k < outputs(); ++k)
      stale[k] = standardizer_.user_score(stale[k], k);
  }
}

void StreamingModel::finish() {
  flush();
  if (warm_up_.behind()) replay();
}

// Learns the first rows that have only been kept so far.
void StreamingModel::replay() {
  const KeptRows& kept = warm_up_.kept;
  if (const Index count = warm_up_.calibration_rows(); count > warm_up_.calibrated_on) {
    standardizer_.calibrate(kept, count, !shuffled_);
    if (count == WarmUp::kRows && drop_outliers()) return replay();
    choose_form();
    form_->restart();
    moments_.reset();
    warm_up_.calibrated_on = count;
    warm_up_.replayed = 0;
    skipped_ = warm_up_.dropped;
    until_change_ = kUnitPeriod;
  }
  const Rows rows = kept.rows(features());
  for (Index& t = warm_up_.replayed; t < kept.count(); ++t) {
    const Example example{kept.targets_of(t), kept.weights[t], shuffled_};
    if (screen(rows, t, example)) enqueue(example, t < warm_up_.calibrated_on, nullptr);
  }
  if (warm_up_.over()) warm_up_.kept = {};
  flush();
}

// So that outliers shift no median. Only once: values that keep coming must get their turn.
bool StreamingModel::drop_outliers() {
  if (warm_up_.dropped > 0) return false;
  KeptRows tame = warm_up_.kept.only(features(), [&](Index t) {
    standardizer_.centre(warm_up_.kept.rows(features()), t, row_);
    return !standardizer_.has_outlier(row_, warm_up_.kept.targets_of(t));
  });
  if (tame.count() == WarmUp::kRows || tame.count() == 0) return false;
  const Index dropped = WarmUp::kRows - tame.count();
  warm_up_ = {.kept = std::move(tame), .dropped = dropped};
  standardizer_ = Standardizer(features(), options_.task(classes_), options_.fit_intercept);
  return true;
}

void StreamingModel::prepare(Aim aim) {
  finish();
  form_->prepare(aim);
}

void StreamingModel::score_row(const Rows& rows, Index t, double* out) const {
  for (Index k = 0; k < outputs(); ++k)
    out[k] = standardizer_.user_score(form_->score_at_centre(k), k);
  standardizer_.for_each_deviation(rows, t, [&](Index i, double deviation) {
    for (Index k = 0; deviation != 0 && k < outputs(); ++k)
      out[k] += form_->coefficient(i, k) * deviation;
  });
}

Matrix StreamingModel::coefficients() const {
  Matrix result(outputs(), features());
  for (Index i = 0; i < features(); ++i) {
    for (Index k = 0; k < outputs(); ++k) result(k, i) = form_->coefficient(i, k);
  }
  return result;
}

Vector StreamingModel::intercepts() const {
  Vector result(outputs());
  for (Index k = 0; k < outputs(); ++k) {
    result[k] = standardizer_.user_score(form_->score_at_centre(k), k);
    for (const Index i : standardizer_.centred_columns())
      result[k] -= form_->coefficient(i, k) * standardizer_.centre(i);
  }
  return result;
}

void StreamingModel::grow(Index features, Index classes) {
  check_growth(this->features(), classes_, features, classes);
  if (features == this->features() && classes == classes_) return;
  prepare(Aim::kNextRow);
  const bool outgrown = options_.adapts() && layout_ != Layout::kDiagonal &&
                        features > this->features() &&
                        layout_for(options_, features, standardizer_.often()) != layout_;
  const Layout layout = outgrown ? Layout::kSplit : layout_;
  require_room(options_, layout, features, options_.outputs(classes));
  if (options_.domain) options_.domain->for_dimension(features);

  const Index old_features = this->features();
  standardizer_.grow(features);
  try {
    if (layout != layout_) {
      auto wider = make_form(options_, layout, standardizer_, classes_);
      static_cast<EnsembleForm&>(*wider).take_over(static_cast<EnsembleForm&>(*form_));
      adopt(std::move(wider), layout);
    }
    form_->grow(options_.outputs(classes));
  } catch (const TooLarge&) {
    standardizer_.grow(old_features);
    throw;
  }
  classes_ = classes;
  class_counts_.grow(classes);
  batch_.predictions.resize(0, 0);  // so that it makes room afresh
}

void StreamingModel::permute(std::span<const Index> places) {
  prepare(Aim::kNextRow);
  warm_up_.kept = warm_up_.kept.permuted(places);
  standardizer_.permute(places);
  moments_.permute(places);
  std::vector<Index> coordinates{0};
  for (const Index place : places) coordinates.push_back(place + 1);
  form_->permute(coordinates);
}

// Only least squares on a full matrix merges exactly. Any other model needs rows like its own.
void StreamingModel::check_alike(const StreamingModel& other) const {
  const auto is_full = [&](const Shape& shape) {
    return options_.mixes() && shape.block > 0 && shape.sketch == 0;
  };
  if (class_counts_.differs_from(other.class_counts_))
    throw std::invalid_argument(
        "their classes have very different shares, as when rows are sorted by label");
  if (is_full(shape()) && is_full(other.shape())) return;
  if (const auto column = standardizer_.shifted_column(other.standardizer_)) {
    throw std::invalid_argument(
        message(*column < features() ? message("feature ", *column) : "the target",
                " has other values in each, as when rows are sorted by it"));
  }
}

// A model that still has all of its rows simply hands them over.
void StreamingModel::merge(StreamingModel& other) {
  finish();
  other.finish();
  if (other.warm_up_.over() && warm_up_.over()) {
    check_alike(other);
    class_counts_.merge(other.class_counts_);
    form_->merge(*other.form_, standardizer_.merge(other.standardizer_));
    moments_.merge(other.moments_, other.standardizer_, standardizer_);
    given_ += other.given_;
    skipped_ += other.skipped_;
    if (standardizer_.units_due()) change_units();
    return;
  }
  const WarmUp young = other.warm_up_.over() ? warm_up_ : other.warm_up_;
  if (other.warm_up_.over()) become(other);
  for (Index t = 0; t < young.kept.count(); ++t) {
    const Example example{young.kept.targets_of(t), young.kept.weights[t], other.shuffled_};
    learn(young.kept.rows(features()), t, example, nullptr);
  }
  finish();
  given_ += young.dropped;
  skipped_ += young.dropped;
  if (!warm_up_.over()) warm_up_.dropped += young.dropped;
}

void StreamingModel::become(StreamingModel& other) {
  Archive::Fields fields;
  other.transfer(Archive::saving_to(fields));
  transfer(Archive::loading_from(fields));
}

void StreamingModel::transfer(const Archive& archive) {
  auto number = static_cast<Index>(layout_);
  archive.field("layout", number, static_cast<Index>(Layout::kSplit));
  if (const auto layout = static_cast<Layout>(number); layout != layout_) {
    archive.require(options_.norm == "auto" && options_.sketch == 0 &&
                        (options_.adapts() || layout != Layout::kSplit),
                    "layout");
    require_room(options_, layout, features(), outputs());
    adopt(make_form(options_, layout, standardizer_, classes_), layout);
  }
  archive.field("given", given_);
  archive.field("skipped", skipped_, given_);
  archive.field("until_change", until_change_, kUnitPeriod);
  archive.field("shuffled", shuffled_);
  warm_up_.transfer(archive.section("warm_up"), features(), options_.task(classes_));
  moments_.transfer(archive.section("moments"), features());
  class_counts_.transfer(archive.section("classes"));
  standardizer_.transfer(archive.section("standardizer"));
  form_->transfer(archive.section("form"));
}

}  // namespace varinorm
