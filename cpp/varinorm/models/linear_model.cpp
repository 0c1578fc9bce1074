#include "varinorm/models/linear_model.h"

#include <stdexcept>
#include <utility>

#include "varinorm/base/memory.h"
#include "varinorm/models/mixture_form.h"

namespace varinorm {
namespace {

// Up to this width, starting again costs so little that it is done after each of the first rows.
constexpr Index kNarrow = 256;

// Checks what the members' constructors take for granted.
Layout checked_layout(const ModelOptions& options, Index features, Index classes) {
  options.check();
  if (classes < 0 || classes == 1) {
    throw std::invalid_argument(message("classes must be 0 or at least 2, got ", classes));
  }
  const Layout layout = layout_for(options, features);
  require_room(options, layout, features, outputs_for(classes));
  return layout;
}

void check_length(const char* name, std::size_t length, Index rows) {
  if (static_cast<Index>(length) == rows) return;
  throw std::invalid_argument(
      message(name, " has ", length, " entries, but X has ", rows, " rows"));
}

}  // namespace

LinearModel::LinearModel(Index features, Index classes, ModelOptions options)
    : options_(std::move(options)),
      classes_(classes),
      layout_(checked_layout(options_, features, classes)),
      scaler_(features, classes == 0, options_.fit_intercept) {
  adopt(make_form(options_, layout_, scaler_, classes), layout_);
}

void LinearModel::adopt(std::unique_ptr<Form> form, Layout layout) {
  form_ = std::move(form);
  layout_ = layout;
  batch_ = {};
  brief_scaler();
}

// Until the last calibration nothing needs restating, since all will be learned again.
void LinearModel::brief_scaler() {
  scaler_.serve_restating_form(form_->restates() && calibrated_on_ == FirstRows::kEnough);
}

void LinearModel::check_width(const Rows& rows) const {
  if (rows.width() == features()) return;
  throw std::invalid_argument(
      message("X has ", rows.width(), " columns, but the model has ", features()));
}

void LinearModel::check_target(double target, Index row) const {
  if (!std::isfinite(target)) {
    throw std::invalid_argument(
        message("y has ", std::isnan(target) ? "NaN" : "infinity", " at row ", row));
  }
  if (classes_ > 0 &&
      (target < 0 || target >= static_cast<double>(classes_) || target != std::floor(target))) {
    throw std::invalid_argument(message("y has ", target, " at row ", row,
                                        ", which is not a class from 0 to ", classes_ - 1));
  }
}

void LinearModel::check_lesson(const Lesson& lesson, const InterruptCheck& check) const {
  const Index count = lesson.rows.count();
  check_width(lesson.rows);
  check_length("y", lesson.targets.size(), count);
  if (lesson.weights) check_length("sample_weight", lesson.weights->size(), count);
  for (Index t = 0; t < count; ++t) {
    lesson.rows.checked_length(t, "X");
    check_target(lesson.targets[t], t);
    const double weight = lesson.weights ? (*lesson.weights)[t] : 1;
    if (!(weight >= 0 && std::isfinite(weight))) {
      throw std::invalid_argument(message("sample_weight has ", weight, " at row ", t,
                                          "; weights must be finite and not negative"));
    }
    if (check && t % 64 == 63) check();
  }
  for (const auto t : lesson.order.value_or(std::span<const std::int64_t>())) {
    if (t < 0 || t >= count)
      throw std::invalid_argument(message("order has ", t, ", but X has ", count, " rows"));
  }
}

void LinearModel::learn(const Lesson& lesson, const InterruptCheck& check) {
  check_lesson(lesson, check);
  const Index count = lesson.order ? static_cast<Index>(lesson.order->size()) : lesson.rows.count();
  const auto row_at = [&](Index i) {
    return lesson.order ? static_cast<Index>((*lesson.order)[i]) : i;
  };
  stationary_ = lesson.stationary;
  for (Index i = 0; i < count; ++i) {
    if (check && batch_.count() == 0) check();
    if (i + 1 < count && form_->sparse()) scaler_.prefetch(lesson.rows, row_at(i + 1));
    learn_row(lesson, row_at(i));
  }
  flush();
  catch_up();
}

void LinearModel::learn_row(const Lesson& lesson, Index t) {
  const Example example{lesson.targets[t], lesson.weights ? (*lesson.weights)[t] : 1, stationary_};
  const bool early = caught_up_ < FirstRows::kEnough;
  double* scores = lesson.scores ? lesson.scores + t * outputs() : nullptr;
  // The form's own prediction is for the row as standardised. Where that is not the row as given,
  // the score is worked out from the coefficients.
  if (scores && (early || example.weight == 0 || !form_->predicts() ||
                 scaler_.upset_by(lesson.rows, t, example.target))) {
    flush();
    prepare();
    score_row(lesson.rows, t, std::exchange(scores, nullptr));
  }
  if (example.weight == 0) return;
  if (early) {
    if (first_.count() == FirstRows::kEnough) catch_up();  // only after a failed projection
    if (caught_up_ < FirstRows::kEnough) {
      first_.add(lesson.rows, t, example.target, example.weight);
      ++rows_;
      if (first_.count() == FirstRows::kEnough) catch_up();
      return;
    }
  }
  enqueue(lesson.rows, t, example, true, scores);
  ++rows_;
}

// Learns the first rows that have only been kept so far.
void LinearModel::catch_up() {
  if (caught_up_ >= first_.count()) return;
  const Rows rows = first_.rows(features());
  const Index calibration = features() <= kNarrow ? first_.count() : first_.calibration_count();
  if (calibration > calibrated_on_) {
    const auto count = static_cast<std::size_t>(calibration);
    // A stream goes on to predict its next row; shuffled rows may be all that there are.
    const bool wary = calibration < FirstRows::kEnough && !stationary_;
    scaler_.calibrate(rows.slice(0, calibration), std::span(first_.targets).first(count),
                      std::span(first_.weights).first(count), wary);
    form_->restart();
    calibrated_on_ = calibration;
    brief_scaler();
    caught_up_ = 0;
  }
  for (; caught_up_ < rows.count(); ++caught_up_) {
    const Example example{first_.targets[caught_up_], first_.weights[caught_up_], stationary_};
    enqueue(rows, caught_up_, example, caught_up_ >= calibration, nullptr);
  }
  flush();
  if (caught_up_ == FirstRows::kEnough) first_ = {};
}

void LinearModel::enqueue(const Rows& rows, Index t, Example example, bool fresh, double* scores) {
  open_slot();
  const std::optional<double> target = scaler_.standardise_target(example.target, fresh);
  if (!target) return;
  example.target = *target;
  example.weight = scaler_.standardise_weight(example.weight);

  if (form_->sparse()) {
    const auto add = [&](Index i, double z) {
      if (z != 0) batch_.entries.push_back({i, z});
    };
    add(0, scaler_.constant());
    scaler_.standardise(rows, t, fresh, add);
    batch_.ends.push_back(batch_.entries.size());
  } else {
    auto row = batch_.dense.row(batch_.count());
    if (fresh) {
      scaler_.standardise(rows, t, row.tail(features()).transpose());
    } else {
      row.setZero();
      scaler_.standardise(rows, t, false, [&](Index i, double z) { row[i] = z; });
    }
    row[0] = scaler_.constant();
    if (!scaler_.widenings().empty()) restate();
  }
  if (scaler_.met_wild()) example.weight = 0;
  fill_slot(example, scores);
}

// The row in the open slot has widened some units. The form and the waiting rows move to the new
// ones, and rows that restore those columns' floors go in ahead of it.
void LinearModel::restate() {
  const Vector row = batch_.dense.row(batch_.count());
  std::vector<std::pair<Index, double>> floors;
  for (const auto [coordinate, ratio] : std::exchange(scaler_.widenings(), {})) {
    batch_.dense.col(coordinate).head(batch_.count()) /= ratio;
    floors.emplace_back(coordinate, form_->restate(coordinate, ratio));
  }
  for (const auto& [coordinate, weight] : floors) {
    batch_.dense.row(batch_.count()) = Vector::Unit(row.size(), coordinate);
    fill_slot({.target = 0, .weight = weight, .stationary = stationary_, .floor = true}, nullptr);
    open_slot();
  }
  batch_.dense.row(batch_.count()) = row;
}

void LinearModel::open_slot() {
  if (batch_.count() == 0) batch_size_ = form_->begin_batch();
  if (batch_.predictions.rows() <= batch_.count())
    batch_.make_room(batch_size_, form_->sparse() ? 0 : features() + 1, outputs());
}

void LinearModel::fill_slot(const Example& example, double* scores) {
  batch_.examples.push_back(example);
  batch_.destinations.push_back(scores);
  if (batch_.count() == batch_size_) flush();
}

void LinearModel::flush() {
  if (batch_.count() == 0) return;
  form_->learn(batch_);
  for (Index t = 0; t < batch_.count(); ++t) {
    double* scores = batch_.destinations[t];
    for (Index k = 0; scores && k < outputs(); ++k)
      scores[k] = scaler_.user_score(batch_.predictions(t, k));
  }
  batch_.clear();
}

void LinearModel::prepare() {
  catch_up();
  form_->prepare();
}

void LinearModel::score_row(const Rows& rows, Index t, double* out) const {
  for (Index k = 0; k < outputs(); ++k) out[k] = scaler_.user_score(form_->score_at_centre(k));
  scaler_.for_each_deviation(rows, t, [&](Index i, double deviation) {
    for (Index k = 0; deviation != 0 && k < outputs(); ++k)
      out[k] += form_->coefficient(i, k) * deviation;
  });
}

Matrix LinearModel::coefficients() {
  prepare();
  Matrix result(outputs(), features());
  for (Index i = 0; i < features(); ++i) {
    for (Index k = 0; k < outputs(); ++k) result(k, i) = form_->coefficient(i, k);
  }
  return result;
}

Vector LinearModel::intercepts() {
  prepare();
  Vector result(outputs());
  for (Index k = 0; k < outputs(); ++k) {
    result[k] = scaler_.user_score(form_->score_at_centre(k));
    for (const Index i : scaler_.centred_columns())
      result[k] -= form_->coefficient(i, k) * scaler_.centre(i);
  }
  return result;
}

void LinearModel::scores(const Rows& rows, double entries, MatrixSpan out,
                         const InterruptCheck& check) {
  check_width(rows);
  prepare();
  // A few short rows are not worth forming every coefficient.
  if (entries <= static_cast<double>(features())) {
    for (Index t = 0; t < rows.count(); ++t) {
      rows.checked_length(t, "X");
      score_row(rows, t, &out(t, 0));
    }
    return;
  }
  const Matrix weights = coefficients();
  const Vector offsets = intercepts();
  for (Index t = 0; t < rows.count(); ++t) {
    for (Index k = 0; k < outputs(); ++k)
      out(t, k) = rows.dot(t, weights.row(k).transpose()) + offsets[k];
    // A NaN or an infinity anywhere in the row reaches its score.
    if (!std::isfinite(out(t, 0))) rows.checked_length(t, "X");
    if (check && t % 64 == 63) check();
  }
}

void LinearModel::grow(Index features, Index classes) {
  if (features < this->features() || classes < classes_ || (classes_ == 0 && classes > 0)) {
    throw std::invalid_argument(message("a model with ", this->features(), " features and ",
                                        classes_, " classes cannot grow to ", features, " and ",
                                        classes));
  }
  if (features == this->features() && classes == classes_) return;
  // A constrained model and the paper's learner keep their form.
  const bool moves = options_.mixes() && !options_.domain;
  const Layout layout = moves ? std::max(layout_, layout_for(options_, features)) : layout_;
  require_room(options_, layout, features, outputs_for(classes));
  if (options_.domain) options_.domain->for_dimension(features);
  prepare();

  const Index old_features = this->features();
  scaler_.grow(features);
  try {
    if (layout != layout_) {
      auto wider = make_form(options_, layout, scaler_, classes_);
      static_cast<MixtureForm&>(*wider).take_over(static_cast<MixtureForm&>(*form_),
                                                  static_cast<double>(rows_));
      adopt(std::move(wider), layout);
    }
    form_->grow(outputs_for(classes));
  } catch (const TooLarge&) {
    scaler_.grow(old_features);
    throw;
  }
  classes_ = classes;
  batch_ = {};
}

void LinearModel::merge(LinearModel& other) {
  if (!options_.compatible(other.options_) || features() != other.features() ||
      classes_ != other.classes_ || layout_ != other.layout_) {
    throw std::invalid_argument(
        "models can be merged only if their options, features and classes are the same");
  }
  catch_up();
  other.catch_up();
  // A model that still has all of its rows simply hands them over.
  if (other.caught_up_ < FirstRows::kEnough)
    return learn_first_rows(other.first_, other.stationary_);
  if (caught_up_ < FirstRows::kEnough) {
    const FirstRows own = first_;
    become(other);
    return learn_first_rows(own, stationary_);
  }
  form_->merge(*other.form_, scaler_.merge(other.scaler_));
  rows_ += other.rows_;
}

std::unique_ptr<LinearModel> LinearModel::copy() {
  auto twin = std::make_unique<LinearModel>(features(), classes_, options_);
  twin->become(*this);
  return twin;
}

void LinearModel::become(LinearModel& other) {
  Archive::Fields fields;
  other.transfer(Archive::saving_to(fields));
  transfer(Archive::loading_from(fields));
}

void LinearModel::learn_first_rows(const FirstRows& first, bool stationary) {
  const Rows rows = first.rows(features());
  learn({rows, first.targets, first.weights, std::nullopt, nullptr, stationary});
}

void LinearModel::transfer(const Archive& archive) {
  auto layout = static_cast<Index>(layout_);
  archive.field("layout", layout, static_cast<Index>(Layout::kDiagonal));
  if (static_cast<Layout>(layout) != layout_) {
    archive.require(options_.norm == "auto" && options_.sketch == 0, "layout");
    require_room(options_, static_cast<Layout>(layout), features(), outputs());
    adopt(make_form(options_, static_cast<Layout>(layout), scaler_, classes_),
          static_cast<Layout>(layout));
  }
  archive.field("rows", rows_);
  archive.field("stationary", stationary_);
  archive.field("calibrated_on", calibrated_on_, FirstRows::kEnough);
  archive.field("caught_up", caught_up_, FirstRows::kEnough);
  first_.transfer(archive.section("first_rows"), features());
  for (Index t = 0; archive.loading() && t < first_.count(); ++t)
    check_target(first_.targets[t], t);
  scaler_.transfer(archive.section("scaler"));
  form_->transfer(archive.section("form"));
  brief_scaler();
}

}  // namespace varinorm
