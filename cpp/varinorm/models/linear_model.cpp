#include "varinorm/models/linear_model.h"

#include <stdexcept>

#include "varinorm/intervals/interval_model.h"
#include "varinorm/models/basis_model.h"
#include "varinorm/models/online_model.h"
#include "varinorm/models/ridge_model.h"

namespace varinorm {

std::unique_ptr<LinearModel> LinearModel::make(Index features, Index classes,
                                               ModelOptions options) {
  options.check();
  if (classes < 0 || classes == 1)
    throw std::invalid_argument(message("classes must be 0 or at least 2, got ", classes));
  if (classes > 0 && (options.targets > 1 || options.intervals))
    throw std::invalid_argument("a classifier has one target, and no intervals");
  if (options.intervals) return std::make_unique<IntervalModel>(features, std::move(options));
  if (options.basis != BasisKind::kLinear)
    return std::make_unique<BasisModel>(features, classes, std::move(options));
  if (options.solves()) return std::make_unique<RidgeModel>(features, classes, std::move(options));
  return std::make_unique<OnlineModel>(features, classes, std::move(options));
}

Matrix LinearModel::coefficients(const InterruptCheck& check) {
  prepare(check);
  return prepared_coefficients();
}

Vector LinearModel::intercepts(const InterruptCheck& check) {
  prepare(check);
  return prepared_intercepts();
}

Matrix LinearModel::scores(const Rows& rows, double entries, const InterruptCheck& check) {
  check_width(rows, features());
  prepare(check);
  Matrix out(rows.count(), outputs());
  // A few short rows are not worth forming every coefficient. Many outputs gain from keeping them.
  if (entries + (outputs() > 1) <= static_cast<double>(features())) {
    for (Index t = 0; t < rows.count(); ++t) {
      rows.checked_length(t, "X");
      score_row(rows, t, &out(t, 0));
    }
    return out;
  }
  if (!predictor_) predictor_.emplace(prepared_coefficients(), prepared_intercepts());
  predictor_->score(rows, out, check);
  return out;
}

std::vector<std::int64_t> LinearModel::choices(const Rows& rows, const InterruptCheck& check) {
  check_width(rows, features());
  prepare(check);
  if (!predictor_) predictor_.emplace(prepared_coefficients(), prepared_intercepts());
  std::vector<std::int64_t> out(rows.count());
  predictor_->choose(rows, out, check);
  return out;
}

void LinearModel::renumber(std::span<const std::int64_t> given) {
  std::vector<Index> places(given.begin(), given.end()), sorted = places;
  std::ranges::sort(sorted);
  if (sorted != first_indices(features()))
    throw std::invalid_argument("the places must be a permutation of the features");
  if (sorted == places) return;
  if (options_.domain)
    throw std::invalid_argument("under a domain the features must come in the same order");
  predictor_.reset();
  permute(places);
}

void LinearModel::merge(LinearModel& other, std::span<const std::int64_t> classes) {
  const auto is_class = [&](std::int64_t k) { return k >= 0 && k < this->classes(); };
  if (!options_.compatible(other.options_) || features() != other.features() ||
      std::ssize(classes) != other.classes() || !std::ranges::all_of(classes, is_class)) {
    throw std::invalid_argument(
        "models can be merged only if their options, features and classes are the same");
  }
  predictor_.reset();
  absorb(other, classes);
}

}  // namespace varinorm
