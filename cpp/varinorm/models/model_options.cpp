#include "varinorm/models/model_options.h"

#include <stdexcept>

#include "varinorm/base/memory.h"
#include "varinorm/ensemble/split_preconditioner.h"
#include "varinorm/features/block_choice.h"
#include "varinorm/models/constrained_form.h"
#include "varinorm/models/learner_form.h"

namespace varinorm {
namespace {

constexpr Index kWidestSketch = 16384;  // for the paper's learner

Index sketch_size(const ModelOptions& options, Layout layout) {
  if (layout != Layout::kSketch) return 0;
  return options.sketch > 0 ? options.sketch : kAutomaticSketch;
}

}  // namespace

void ModelOptions::check() const {
  if (method != "mixture" && method != "betting" && !solves()) {
    throw std::invalid_argument(
        message("method must be 'mixture', 'betting' or 'ridge', got '", method, "'"));
  }
  const bool takes_sketch = norm == "auto" || norm == "full" || norm == "adagrad";
  if (!takes_sketch && norm != "diagonal" && norm != "euclidean" && norm != "combined") {
    throw std::invalid_argument(message(
        "norm must be 'auto', 'full', 'diagonal', 'adagrad', 'euclidean' or 'combined', got '",
        norm, "'"));
  }
  if (solves() && loss != "squared" && loss != "logistic")
    throw std::invalid_argument("method='ridge' is least squares, so it takes no other loss");
  if (targets < 1 || parameters.empty())
    throw std::invalid_argument("there must be at least one target, and one quantile");
  if (single && (!mixes() || domain || sketch > 0 || norm == "diagonal"))
    throw std::invalid_argument(
        "dtype=float32 is for the default method's full matrix, with no sketch and no domain");
  if (targets > 1 && domain)
    throw std::invalid_argument("a domain needs a single target; fit a model for each");
  if (solves() && (domain || sketch > 0 || horizon > 1 || (norm != "auto" && norm != "full")))
    throw std::invalid_argument(
        "method='ridge' keeps exact sums of all rows, so it takes no domain, sketch, horizon or "
        "other norm");
  if (basis != BasisKind::kLinear && domain)
    throw std::invalid_argument(
        "a domain constrains the coefficients of a linear model, so it cannot go with a basis");
  if (basis != BasisKind::kLinear && basis_size < 1)
    throw std::invalid_argument(message("basis_size must be at least 1, got ", basis_size));
  if (horizon < 0)
    throw std::invalid_argument(message("horizon must be at least 1, got ", horizon));
  if (sketch < 0) throw std::invalid_argument(message("sketch must be at least 1, got ", sketch));
  if (sketch > 0 && !takes_sketch) {
    throw std::invalid_argument(
        message("sketch needs norm='full' or 'adagrad', got norm='", norm, "'"));
  }
}

Task ModelOptions::task(Index classes) const {
  if (loss != "tweedie") return {classes, targets};
  return {classes, targets, parameters[0] == 2 ? std::numeric_limits<double>::denorm_min() : 0};
}

bool ModelOptions::mixes() const {
  return method == "mixture" && (norm == "auto" || norm == "full" || norm == "diagonal");
}

bool ModelOptions::compatible(const ModelOptions& other) const {
  return loss == other.loss && parameters == other.parameters && targets == other.targets &&
         intervals == other.intervals && single == other.single && norm == other.norm &&
         sketch == other.sketch && !domain == !other.domain &&
         fit_intercept == other.fit_intercept && method == other.method &&
         horizon == other.horizon && basis == other.basis && basis_size == other.basis_size;
}

Layout layout_for(const ModelOptions& options, Index features, Index often) {
  if (options.adapts()) {
    if (features > block_allowance(often)) return Layout::kSplit;
    return features <= kWidestDense ? Layout::kDense
           : often > kWidestDense   ? Layout::kSketch
                                    : Layout::kSplit;
  }
  if (options.sketch > 0) return Layout::kSketch;
  if (options.norm == "diagonal" || options.norm == "euclidean") return Layout::kDiagonal;
  if (options.norm != "auto" || features <= kWidestDense) return Layout::kDense;
  // Projections are slow in the norm of a sketch.
  return features <= kWidestSketch && !options.domain ? Layout::kSketch : Layout::kDiagonal;
}

const char* layout_name(Layout layout) {
  constexpr const char* kNames[] = {"dense", "sketch", "diagonal", "split"};
  return kNames[static_cast<int>(layout)];
}

double state_doubles(const ModelOptions& options, Shape shape, Index features, Index outputs) {
  const auto block = static_cast<double>(shape.block), copies = static_cast<double>(outputs);
  if (options.solves()) return block * (block + 2 * copies);
  const double matrix = block * (shape.sketch > 0 ? 4 * static_cast<double>(shape.sketch)
                                                  : block / (options.single ? 4 : 2));
  const double points = static_cast<double>(features) * ((kExperts + 2) * copies + 7);
  return (options.horizon > 1 ? 2 : 1) * ((options.mixes() ? matrix : copies * matrix) + points);
}

void require_room(const ModelOptions& options, Layout layout, Index features, Index outputs) {
  if (features < 0 || features >= std::numeric_limits<std::int32_t>::max()) {
    throw std::invalid_argument(message("features must be from 0 to 2^31 - 2, got ", features));
  }
  const bool is_full = layout == Layout::kDense || layout == Layout::kSketch;
  require_memory(
      state_doubles(options, {layout, sketch_size(options, layout), is_full ? features : 0},
                    features, outputs),
      features,
      !is_full ? "use fewer features or classes"
               : "pass sketch=k, which needs O(k * features), or norm='diagonal'");
}

void check_growth(Index features, Index classes, Index new_features, Index new_classes) {
  if (new_features >= features && new_classes >= classes && (classes > 0 || new_classes == 0))
    return;
  throw std::invalid_argument(message("a model with ", features, " features and ", classes,
                                      " classes cannot grow to ", new_features, " and ",
                                      new_classes));
}

std::unique_ptr<Form> make_form(const ModelOptions& options, Layout layout,
                                const Standardizer& standardizer, Index classes) {
  const Family family = options.family(classes);
  const Index outputs = options.outputs(classes), dimension = standardizer.features() + 1;
  const Index sketch = sketch_size(options, layout);
  if (!options.mixes()) {
    const std::string chosen = layout == Layout::kDiagonal ? "diagonal" : "full";
    return std::make_unique<LearnerForm>(standardizer, family, outputs,
                                         options.norm == "auto" ? chosen : options.norm, sketch,
                                         options.domain.get());
  }
  const Precision precision = options.single ? Precision::kSingle : Precision::kDouble;
  std::unique_ptr<Preconditioner> matrix;
  if (layout == Layout::kDiagonal) {
    matrix = std::make_unique<DiagonalPreconditioner>();
  } else if (layout == Layout::kSplit) {
    matrix = std::make_unique<SplitPreconditioner>(precision);
  } else if (layout == Layout::kSketch) {
    matrix = std::make_unique<SketchedPreconditioner>(dimension, sketch);
  } else {
    matrix = std::make_unique<DensePreconditioner>(dimension, precision);
  }
  Ensemble ensemble(Experts(family, outputs, options.horizon, options.fit_intercept),
                    std::move(matrix), RidgePrior(options.domain != nullptr), dimension);
  if (!options.domain) return std::make_unique<EnsembleForm>(standardizer, std::move(ensemble));
  return std::make_unique<ConstrainedForm>(standardizer, std::move(ensemble), *options.domain);
}

}  // namespace varinorm
