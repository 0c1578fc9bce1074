// Maps the options (norm, domain, sketch) to a learner, and refuses what cannot work.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>

#include "varinorm/domains/domain.h"
#include "varinorm/learners/certified_learner.h"

namespace varinorm {

// A built-in norm's name, or a function that makes a norm of the given dimension.
using NormChoice = std::variant<std::string, std::function<std::unique_ptr<Norm>(Index)>>;

// In both, `domain` may be null, and `sketch` 0, for none.
std::unique_ptr<Norm> make_norm(Index dimension, const std::string& name,
                                const Domain* domain = nullptr, Index sketch = 0,
                                bool single = false);

std::unique_ptr<CertifiedLearner> make_learner(Index dimension, const NormChoice& norm,
                                               const Domain* domain, Index sketch,
                                               const LearnerOptions& options);

}  // namespace varinorm
