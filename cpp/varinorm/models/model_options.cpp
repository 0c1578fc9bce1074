#include "varinorm/models/model_options.h"

#include <stdexcept>

#include "varinorm/base/memory.h"
#include "varinorm/models/constrained_form.h"
#include "varinorm/models/diagonal_form.h"
#include "varinorm/models/learner_form.h"
#include "varinorm/models/store_form.h"
#include "varinorm/stores/sketch_store.h"
#include "varinorm/stores/triangular_store.h"

namespace varinorm {
namespace {

constexpr Index kWidestDense = 4096, kWidestSketch = 16384, kAutomaticSketch = 64;

}  // namespace

void ModelOptions::check() const {
  if (method != "mixture" && method != "betting") {
    throw std::invalid_argument(
        message("method must be 'mixture' or 'betting', got '", method, "'"));
  }
  const bool takes_sketch = norm == "auto" || norm == "full" || norm == "adagrad";
  if (!takes_sketch && norm != "diagonal" && norm != "euclidean" && norm != "combined") {
    throw std::invalid_argument(message(
        "norm must be 'auto', 'full', 'diagonal', 'adagrad', 'euclidean' or 'combined', got '",
        norm, "'"));
  }
  if (sketch < 0) throw std::invalid_argument(message("sketch must be at least 1, got ", sketch));
  if (sketch > 0 && !takes_sketch) {
    throw std::invalid_argument(
        message("sketch needs norm='full' or 'adagrad', got norm='", norm, "'"));
  }
}

bool ModelOptions::mixes() const {
  return method == "mixture" && (norm == "auto" || norm == "full" || norm == "diagonal");
}

bool ModelOptions::compatible(const ModelOptions& other) const {
  return loss == other.loss && parameter == other.parameter && norm == other.norm &&
         sketch == other.sketch && !domain == !other.domain &&
         fit_intercept == other.fit_intercept && method == other.method;
}

Layout layout_for(const ModelOptions& options, Index features) {
  if (options.sketch > 0) return Layout::kSketch;
  if (options.norm == "diagonal" || options.norm == "euclidean") return Layout::kDiagonal;
  if (options.norm != "auto" || features <= kWidestDense) return Layout::kDense;
  // Projections are slow in the norm of a sketch.
  return features <= kWidestSketch && !options.domain ? Layout::kSketch : Layout::kDiagonal;
}

const char* layout_name(Layout layout) {
  return layout == Layout::kDense ? "dense" : layout == Layout::kSketch ? "sketch" : "diagonal";
}

Index sketch_size(const ModelOptions& options, Layout layout) {
  if (layout != Layout::kSketch) return 0;
  return options.sketch > 0 ? options.sketch : kAutomaticSketch;
}

void require_room(const ModelOptions& options, Layout layout, Index features, Index outputs) {
  if (features < 0 || features >= std::numeric_limits<std::int32_t>::max()) {
    throw std::invalid_argument(message("features must be from 0 to 2^31 - 2, got ", features));
  }
  const auto width = static_cast<double>(features);
  const double matrix =
      layout == Layout::kDense ? width / 2 : 4 * static_cast<double>(sketch_size(options, layout));
  const auto copies = static_cast<double>(outputs);
  const double each = (options.mixes() ? matrix : copies * matrix) + (kSeats + 2) * copies + 6;
  require_memory(width * each, features,
                 layout == Layout::kDiagonal
                     ? "use fewer features or classes"
                     : "pass sketch=k, which needs O(k * features), or norm='diagonal'");
}

std::unique_ptr<Form> make_form(const ModelOptions& options, Layout layout, const Scaler& scaler,
                                Index classes) {
  const Loss loss(options.loss, options.parameter, classes);
  const Index outputs = outputs_for(classes), dimension = scaler.features() + 1;
  const Index sketch = sketch_size(options, layout);
  if (!options.mixes()) {
    const std::string chosen = layout == Layout::kDiagonal ? "diagonal" : "full";
    return std::make_unique<LearnerForm>(scaler, loss, outputs,
                                         options.norm == "auto" ? chosen : options.norm, sketch,
                                         options.domain.get());
  }
  std::unique_ptr<MixtureForm> form;
  if (layout == Layout::kDiagonal) {
    form = std::make_unique<DiagonalForm>(scaler, loss, outputs);
  } else {
    std::unique_ptr<RowStore> store;
    if (sketch > 0) {
      store = std::make_unique<SketchStore>(dimension, sketch, scaler.floor());
    } else {
      store = std::make_unique<TriangularStore>(dimension, scaler.floor());
    }
    form = std::make_unique<StoreForm>(scaler, loss, outputs, std::move(store),
                                       options.domain != nullptr);
  }
  if (!options.domain) return form;
  return std::make_unique<ConstrainedForm>(std::move(form), *options.domain, scaler);
}

}  // namespace varinorm
