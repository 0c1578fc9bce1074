// The standard errors of a streaming model, from its ensemble's matrix.
#include <functional>
#include <stdexcept>

#include "varinorm/base/pool.h"
#include "varinorm/models/ensemble_form.h"
#include "varinorm/models/streaming_model.h"

namespace varinorm {
namespace {

// Appends row t, standardised. A column's first sighting would set its unit, and so counts as 1.
void append(const Standardizer& standardizer, const Rows& rows, Index t, RowKind kind,
            Batch& batch) {
  const auto add = [&](Index i, double deviation) {
    const Column& column = standardizer.column(i);
    const double value =
        column.sightings > 0 ? deviation * column.inverse : !column.is_tie(deviation);
    if (!batch.sparse) {
      batch.dense(batch.count(), i + 1) = value;
    } else if (value != 0) {
      batch.entries.push_back({i + 1, value});
    }
  };
  const double constant = kind == RowKind::kWhole ? standardizer.constant() : 0;
  if (batch.sparse) {
    batch.entries.push_back({0, constant});
  } else {
    batch.dense.row(batch.count()).setZero()[0] = constant;
  }
  kind == RowKind::kWhole ? standardizer.for_each_deviation(rows, t, add) : rows.for_each(t, add);
  batch.ends.push_back(batch.entries.size());
  batch.examples.emplace_back();
}

// The same for a block of dense rows, where every column has been sighted.
void fill(const Eigen::ArrayXd& centres, const Eigen::ArrayXd& inverses, double constant,
          const Rows& rows, Batch& batch) {
  const Index step = 1 + 16384 / (rows.width() + 1);
  parallel_for(ceil_div(rows.count(), step), [&](Index task) {
    for (Index t = task * step; t < std::min((task + 1) * step, rows.count()); ++t) {
      batch.dense(t, 0) = constant;
      rows.with_cells(t, [&](const auto* cells, auto stride) {
        double* __restrict z = &batch.dense(t, 0) + 1;
        for (Index i = 0; i < rows.width(); ++i)
          z[i] = (cells[i * stride] - centres[i]) * inverses[i];
      });
    }
  });
  batch.examples.resize(rows.count());
}

}  // namespace

Uncertainty StreamingModel::uncertainty(const Rows& rows, RowKind kind,
                                        const InterruptCheck& check) {
  if (!options_.mixes()) {
    throw std::invalid_argument(
        "the betting learner alone has no standard errors: keep the default method and norm");
  }
  check_width(rows, features());
  finish();
  Ensemble& ensemble = static_cast<EnsembleForm&>(*form_).ensemble();
  const double mean = std::min(ensemble.experts().mean_leverage(), 0.99);
  Uncertainty result{Vector(rows.count()), ensemble.experts().noise_variances().cwiseSqrt(),
                     mean / (1 - mean)};
  for (Index k = 0; k < outputs(); ++k) result.noises[k] /= standardizer_.score_inverse(k);

  const auto of_columns = [&](auto read) -> Eigen::ArrayXd {
    return Eigen::ArrayXd::NullaryExpr(rows.sparse() ? 0 : features(), [&](Index i) {
      return static_cast<double>(std::invoke(read, standardizer_.column(i)));
    });
  };
  const Eigen::ArrayXd centres = of_columns(&Column::centre),
                       inverses = of_columns(&Column::inverse);
  const bool plain = kind == RowKind::kWhole && !rows.sparse() && !form_->sparse() &&
                     (of_columns(&Column::sightings) > 0).all();

  constexpr Index kRows = 1536;
  Batch batch;
  batch.sparse = form_->sparse();
  batch.dense.resize(std::min(kRows, rows.count()), batch.sparse ? 0 : features() + 1);
  for (Index first = 0; first < rows.count(); first += kRows, batch.clear()) {
    const Index count = std::min(kRows, rows.count() - first);
    if (plain) fill(centres, inverses, standardizer_.constant(), rows.slice(first, count), batch);
    for (Index t = first; !plain && t < first + count; ++t) {
      rows.checked_length(t, "X");
      append(standardizer_, rows, t, kind, batch);
    }
    auto leverages = result.leverages.segment(first, count);
    leverages = ensemble.leverages(batch);
    for (Index t = 0; t < count; ++t) {
      if (std::isfinite(leverages[t])) continue;
      rows.checked_length(first + t, "X");
      leverages[t] = std::numeric_limits<double>::max();
    }
    if (check) check();
  }
  return result;
}

}  // namespace varinorm
