#include "varinorm/learners/factory.h"

#include <stdexcept>

#include "varinorm/base/memory.h"
#include "varinorm/learners/combined_learner.h"
#include "varinorm/norms/diagonal_norm.h"
#include "varinorm/norms/full_norm.h"
#include "varinorm/norms/spectral_norm.h"
#include "varinorm/stores/shifted_sketch.h"
#include "varinorm/stores/spectral_store.h"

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
  if (!(options.endowment() >= 1e-100 && options.endowment() <= 1e100)) {
    throw std::invalid_argument(
        message("wealth must be positive, from 1e-100 to 1e100, got ", options.endowment()));
  }
  if (options.start.size() > 0) check_vector(options.start, dimension, "start");
}

void check_pairing(const std::string& name, const Domain* domain, Index sketch, bool single) {
  if (name == "combined" && domain) {
    throw std::invalid_argument(
        "norm='combined' needs domain=None: it plays a sum of points, which may leave the domain");
  }
  if (sketch > 0 && name != "full" && name != "adagrad") {
    throw std::invalid_argument("sketch= needs norm='full' or norm='adagrad'");
  }
  if (single && (name != "full" || domain || sketch > 0))
    throw std::invalid_argument("dtype=float32 needs norm='full', with no sketch and no domain");
}

}  // namespace

std::unique_ptr<Norm> make_norm(Index dimension, const std::string& name, const Domain* domain,
                                Index sketch, bool single) {
  if (name == "euclidean") return std::make_unique<DiagonalNorm>(dimension, false);
  if (name == "diagonal") return std::make_unique<DiagonalNorm>(dimension, true);
  if (name != "full" && name != "adagrad") {
    throw std::invalid_argument(
        message("norm must be 'full', 'adagrad', 'diagonal', 'euclidean', 'combined' or a norm "
                "object, got '",
                name, "'"));
  }
  const bool full = name == "full";
  const double ridge = full ? FullNorm::kRidge : 1;
  const Power power = full ? Power::kInverse : Power::kInverseRoot;
  if (sketch > 0) {
    return std::make_unique<SpectralNorm>(
        std::make_unique<ShiftedSketch>(dimension, sketch, ridge, power));
  }
  if (full && !(domain && domain->uses_spectrum()))
    return std::make_unique<FullNorm>(dimension, single);
  return std::make_unique<SpectralNorm>(std::make_unique<SpectralStore>(dimension, ridge, power));
}

std::unique_ptr<CertifiedLearner> make_learner(Index dimension, const NormChoice& norm,
                                               const Domain* domain, Index sketch,
                                               const LearnerOptions& options) {
  check_options(dimension, options);
  const auto* name = std::get_if<std::string>(&norm);
  check_pairing(name ? *name : "", domain, sketch, options.single);
  if (name && *name == "combined") {
    std::vector<std::unique_ptr<Norm>> norms(3);
    norms[2] = make_norm(dimension, "adagrad");  // the largest is the first to be refused
    norms[1] = make_norm(dimension, "full");
    norms[0] = make_norm(dimension, "euclidean");
    return std::make_unique<CombinedLearner>(std::move(norms), options);
  }
  auto own_domain = domain ? domain->for_dimension(dimension) : nullptr;
  return std::make_unique<Learner>(name
                                       ? make_norm(dimension, *name, domain, sketch, options.single)
                                       : std::get<1>(norm)(dimension),
                                   std::move(own_domain), options);
}

}  // namespace varinorm
