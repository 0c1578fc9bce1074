// The batch fit of a model with a basis:
//
//   sample -> basis -> both models on its learned part -> their shares, from the part held out ->
//   both models on all the rows.
#include <stdexcept>

#include "varinorm/batch/sample.h"
#include "varinorm/models/basis_model.h"

namespace varinorm {
namespace {

constexpr Index kReservoirs = 4;  // in the sample
constexpr Index kFitEpochs = 40, kLeastFitDraws = 40000, kMostFitDraws = 1500000;
constexpr Index kTrialPasses = 12;  // a rough fit gives as good a share

struct Drawn {
  Drawn(Shards& shards, Index features, const Task& task, Index seed) {
    const Sample sample =
        sum_over(shards, SampleRequest{features, task, seed, kReservoirs * Reservoir::kRows,
                                       kReservoirs * Reservoir::kCells});
    if ((all_rows = sample.rows) == 0) throw std::invalid_argument("there are no rows to learn");
    const KeptRows& drawn = sample.drawn;
    for (Index t = 0; t < drawn.count(); ++t)
      reservoir.add(drawn.rows(features), t, drawn.targets_of(t), drawn.weights[t], t);
  }

  Reservoir reservoir;
  Index all_rows;
};

}  // namespace

Basis BasisModel::basis_for(const TrainingRows& rows, const InterruptCheck& check) const {
  const Index draws = std::clamp(kFitEpochs * rows.count(),
                                 std::min(kLeastFitDraws, 256 * rows.count()), kMostFitDraws);
  return Basis(options_.basis, options_.basis_size)
      .rebuilt(rows, family(), outputs(), draws, check);
}

std::optional<KeptRows> BasisModel::rows_unseen_by_basis() const {
  const auto held_out = reservoir_.before(Schedule::kNever, features()).held_out;
  if (held_out.size() < 16) return std::nullopt;
  return kept_rows().only(features(),
                          [&](Index t) { return std::ranges::binary_search(held_out, t); });
}

void BasisModel::fix_basis(Shards& shards, Index seed, const InterruptCheck& check) {
  if (schedule_.rows() > 0) throw std::invalid_argument("the model has learned rows already");
  Drawn drawn(shards, features(), task(), seed);
  Basis basis = basis_for(drawn.reservoir.before(Schedule::kNever, features()), check);
  auto curved = make_part(basis.size(), features(), classes());
  adopt(std::move(basis), std::move(curved));
  schedule_.fix();
  drawn.reservoir.thin(drawn.all_rows, features(), kRowsOfFixedBasis);
  reservoir_ = std::move(drawn.reservoir);
}

void BasisModel::fit(Shards& shards, const FitOptions& fit_options, const InterruptCheck& check) {
  BasisModel next(features(), classes(), options_);
  Drawn drawn(shards, features(), task(), fit_options.seed);
  const TrainingRows parts = drawn.reservoir.before(Schedule::kNever, features());
  Basis basis = basis_for(parts, check);
  auto curved = make_part(basis.size(), features(), classes());

  const LabelledRows sample = drawn.reservoir.kept().labelled(features());
  const Expansion expansion(basis, sample.rows);
  const FitOptions options{fit_options.seed, fit_options.passes, {}};
  next.schedule_.advance(drawn.all_rows);
  if (!parts.learned.empty() && !parts.held_out.empty()) {
    std::vector<double> weights = drawn.reservoir.kept().weights;
    for (const Index t : parts.held_out) weights[t] = 0;
    LabelledRows learned = sample;
    learned.weights = weights;
    HeldRows own(learned.with(expansion.own()), check),
        whole(learned.with(expansion.whole()), check);
    next.linear_->fit(own, {.seed = options.seed, .start = {}}, check);
    curved->fit(whole, {options.seed, kTrialPasses, {}}, check);
    next.ranges_.follow(basis.knots());
    for (const Index t : parts.held_out) {
      const Expansion row(basis, sample.rows.slice(t, 1), &next.ranges_);
      Vector scores(2 * outputs());
      scores << next.linear_->scores(row.own(), INFINITY).transpose(),
          curved->scores(row.whole(), INFINITY).transpose();
      const Targets targets = sample.targets_of(t);
      next.blending_.observe(
          {std::move(scores), {targets.begin(), targets.end()}, sample.weight(t)}, true,
          next.schedule_, Reservoir::kRows);
    }
  }

  next.linear_->fit(shards, options, check);
  if (drawn.all_rows == sample.count()) {
    HeldRows whole(sample.with(expansion.whole()), check);
    curved->fit(whole, {.seed = options.seed, .start = {}}, check);
  } else {
    ExpandedShards expanded(basis, shards);
    curved->fit(expanded, options, check);
  }
  for (Index t = 0; t < sample.count(); ++t) next.ranges_.widen(sample.rows, t);
  drawn.reservoir.thin(drawn.all_rows, features());
  next.reservoir_ = std::move(drawn.reservoir);
  next.adopt(std::move(basis), std::move(curved));
  *this = std::move(next);
}

}  // namespace varinorm
