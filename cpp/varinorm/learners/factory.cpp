#include "varinorm/learners/factory.h"

#include <stdexcept>

#include "varinorm/learners/combined_learner.h"
#include "varinorm/linalg/memory.h"
#include "varinorm/linalg/triangular_store.h"
#include "varinorm/norms/diagonal_norm.h"
#include "varinorm/norms/full_norm.h"

namespace varinorm {
namespace {

void check_options(Index dimension, const LearnerOptions& options) {
  if (dimension < 1)
    throw std::invalid_argument(message("dim must be at least 1, got ", dimension));
  require_memory(12.0 * static_cast<double>(dimension), dimension, "use fewer dimensions");
  if (options.lipschitz && !(*options.lipschitz >= 1e-300 && *options.lipschitz <= 1e300)) {
    throw std::invalid_argument(
        message("lipschitz must be positive, from 1e-300 to 1e300, got ", *options.lipschitz));
  }
  if (!(options.wealth >= 1e-100 && options.wealth <= 1e100)) {
    throw std::invalid_argument(
        message("wealth must be positive, from 1e-100 to 1e100, got ", options.wealth));
  }
  if (options.start.size() > 0) check_vector(options.start, dimension, "start");
}

std::unique_ptr<Norm> make_norm(Index dimension, const std::string& name) {
  if (name == "euclidean") return std::make_unique<DiagonalNorm>(dimension, false);
  if (name == "diagonal") return std::make_unique<DiagonalNorm>(dimension, true);
  if (name == "full") {
    return std::make_unique<FullNorm>(
        std::make_unique<TriangularStore>(dimension, FullNorm::kFloor));
  }
  throw std::invalid_argument(message(
      "norm must be 'full', 'adagrad', 'diagonal', 'euclidean', 'combined' or a norm object, got '",
      name, "'"));
}

}  // namespace

std::unique_ptr<CertifiedLearner> make_learner(Index dimension, const NormChoice& norm,
                                               const Domain* domain, Index /*sketch*/,
                                               const LearnerOptions& options) {
  check_options(dimension, options);
  const auto* name = std::get_if<std::string>(&norm);
  auto own_domain = domain ? domain->for_dimension(dimension) : nullptr;
  return std::make_unique<Learner>(
      name ? make_norm(dimension, *name) : std::get<1>(norm)(dimension), std::move(own_domain),
      options);
}

}  // namespace varinorm
