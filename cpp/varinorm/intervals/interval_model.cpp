#include "varinorm/intervals/interval_model.h"

#include <stdexcept>

#include "varinorm/base/hashing.h"
#include "varinorm/batch/sample.h"

namespace varinorm {
namespace {

constexpr Index kChunk = 8192;  // rows at a time
constexpr Index kSampleRows = 8192, kSampleCells = 1 << 22;

// A young model scores too few rows from afar, and is not yet any better close by.
constexpr Index kYoung = 256;

// The bands learn from every row at first, and then from so few that they add little time.
constexpr double kAllUntil = 1024, kLeastShare = 0.125;

// About how many of the rows have a stale score.
constexpr double kStaleShare = 0.3;

}  // namespace

IntervalModel::IntervalModel(Index features, ModelOptions options)
    : LinearModel(std::move(options)) {
  const auto& levels = options_.parameters;
  middle_ = std::ranges::min_element(levels, {}, [](double q) { return std::abs(q - 0.5); }) -
            levels.begin();
  ModelOptions plain = options_;
  plain.intervals = false;
  model_ = make(features, 0, std::move(plain));
  renew_bands();
}

void IntervalModel::renew_bands() {
  bands_.clear();
  for (Index k = 0; k < options_.targets; ++k)
    bands_.emplace_back(features(), options_.horizon == 1);
}

double IntervalModel::prediction(double score) const {
  return task().logarithmic() ? mean_of(score) : score;
}

void IntervalModel::learn(const LabelledRows& input, const InterruptCheck& check) {
  if (input.count() <= kChunk && !input.order) return learn_in_order(input, check);
  LabelledRows part = input;
  part.order.emplace();
  model_->learn(part, check);  // checks every row
  for (Index first = 0; first < input.count(); first += kChunk) {
    const Index count = std::min(kChunk, input.count() - first);
    part = input.order ? input : input.slice(first, count);
    if (input.order) part.order = input.order->subspan(first, count);
    if (input.scores && !input.order) part.scores = input.scores + first * outputs();
    part.checked = true;
    learn_in_order(part, check);
  }
}

void IntervalModel::learn_in_order(const LabelledRows& input, const InterruptCheck& check) {
  const bool from_afar = !input.shuffled && model_->gives_stale_scores();
  // With an order, only the rows that it names are ever touched.
  Matrix fresh(input.scores ? 0 : input.rows.count(), outputs());
  Matrix stale(from_afar ? input.rows.count() : 0, outputs());
  LabelledRows scored = input;
  if (!input.scores && (!from_afar || given_ < kYoung)) scored.scores = fresh.data();
  if (from_afar) scored.stale = stale.data();
  for (Index i = 0; from_afar && i < input.count(); ++i) stale(input.row_at(i), 0) = NAN;
  model_->learn(scored, check);

  const Task task = this->task();
  for (Index i = 0; i < input.count(); ++i) {
    const Index t = input.row_at(i);
    if (input.weight(t) == 0) continue;
    const Index position = given_++;
    const bool is_stale = from_afar && position >= kYoung;
    const double* scores = (is_stale ? scored.stale : scored.scores) + t * outputs();
    if (position == 0 || std::isnan(scores[0])) continue;
    const double share = std::max(kAllUntil / static_cast<double>(position), kLeastShare);
    const bool sparse_already = is_stale && options_.basis == BasisKind::kLinear;
    if (uniform_at(position, 4) * (sparse_already ? kStaleShare : 1) >= share) continue;
    for (Index k = 0; k < task.targets; ++k) {
      const double score = scores[output_for(k)];
      bands_[k].note(input.rows, t, score, input.targets_of(t)[k] - prediction(score));
    }
  }
  for (ErrorBand& band : bands_) band.learn(input.shuffled);
}

void IntervalModel::fit(Shards& shards, const FitOptions& fit_options,
                        const InterruptCheck& check) {
  model_->fit(shards, fit_options, check);
  std::optional<KeptRows> sample = model_->rows_unseen_by_basis();
  if (!sample) {
    sample = sum_over(shards, SampleRequest{features(), task(), fit_options.seed + 1, kSampleRows,
                                            kSampleCells})
                 .drawn;
  }
  renew_bands();
  given_ = rows();
  const LabelledRows input = sample->labelled(features());
  const Matrix scores = model_->scores(input.rows, INFINITY, check);
  const Vector leverages = model_->uncertainty(input.rows, RowKind::kWhole, check).leverages;
  const double mean_weight = as_vector(sample->weights).mean();
  // Leaving a row out divides its error by 1 - leverage: exactly so in least squares.
  const double least = options_.loss == "squared" ? 1e-9 : 0.1;
  for (Index t = 0; t < input.count(); ++t) {
    const double rest = std::max(1 - input.weight(t) / mean_weight * leverages[t], least);
    for (Index k = 0; k < options_.targets; ++k) {
      const double score = scores(t, output_for(k));
      bands_[k].note(input.rows, t, score, (input.targets_of(t)[k] - prediction(score)) / rest);
    }
  }
  for (ErrorBand& band : bands_) band.learn(true);
}

Matrix IntervalModel::intervals(const Rows& rows, double coverage, const InterruptCheck& check) {
  if (!(coverage > 0 && coverage < 1))
    throw std::invalid_argument(message("coverage must lie between 0 and 1, got ", coverage));
  Matrix ends(rows.count(), 2 * options_.targets);
  for (Index first = 0; first < rows.count(); first += kChunk) {
    const Rows part = rows.slice(first, std::min(kChunk, rows.count() - first));
    const Matrix scores =
        model_->scores(part, part.mean_entries() * static_cast<double>(part.count()), check);
    const Uncertainty uncertainty = options_.mixes() || options_.solves()
                                        ? model_->uncertainty(part, RowKind::kWhole, check)
                                        : Uncertainty{Vector::Zero(part.count()), {}};
    for (Index k = 0; k < options_.targets; ++k) {
      const Vector own = scores.col(output_for(k));
      ends.block(first, 2 * k, part.count(), 2) =
          bands_[k].limits(part, own, uncertainty, coverage).colwise() +
          own.unaryExpr([&](double score) { return prediction(score); });
    }
  }
  return ends.cwiseMax(task().least);
}

void IntervalModel::grow(Index features, Index classes) {
  model_->grow(features, classes);
  for (ErrorBand& band : bands_) band.grow(features);
}

// Only a shard is renumbered, and a merge keeps the bands of the first.
void IntervalModel::permute(std::span<const Index> places) {
  model_->renumber(std::vector<std::int64_t>(places.begin(), places.end()));
  renew_bands();
}

std::unique_ptr<LinearModel> IntervalModel::copy() {
  auto twin = std::make_unique<IntervalModel>(features(), options_);
  twin->model_ = model_->copy();
  return twin;
}

void IntervalModel::transfer(const Archive& archive) {
  model_->transfer(archive);
  archive.field("intervals.given", given_);
  for (Index k = 0; k < options_.targets; ++k)
    bands_[k].transfer(archive.section(message("intervals.band", k)));
}

}  // namespace varinorm
