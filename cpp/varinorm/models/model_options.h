// What a user can choose about a linear model, and the form that follows from it.
#pragma once

#include <memory>
#include <string>

#include "varinorm/basis/basis.h"
#include "varinorm/domains/domain.h"
#include "varinorm/models/form.h"

namespace varinorm {

struct ModelOptions {
  std::string loss = "squared";
  std::vector<double> parameters{0};  // as for a Family
  std::string norm = "auto";
  Index sketch = 0;
  std::shared_ptr<const Domain> domain;
  bool fit_intercept = true;
  std::string method = "mixture";
  Index horizon = Judge::kAnyHorizon;
  BasisKind basis = BasisKind::kLinear;
  Index basis_size = 0;
  Index targets = 1;
  bool intervals = false;
  bool single = false;  // the precision of a dense factor

  Task task(Index classes) const;
  Family family(Index classes) const { return {loss, parameters, task(classes)}; }
  Index outputs(Index classes) const {
    return classes > 2 ? classes : std::max(targets, std::ssize(parameters));
  }

  // Refuses names and pairs that cannot work.
  void check() const;

  // If neither, the paper's learner runs alone.
  bool mixes() const;
  bool solves() const { return method == "ridge"; }

  // Whether the layout follows the rows.
  bool adapts() const { return mixes() && norm == "auto" && sketch == 0 && !domain; }

  bool compatible(const ModelOptions& other) const;
};

// `often` columns are sighted in many rows. A split layout is the same model as the dense or
// sketched one whenever that is chosen, which only spares its bookkeeping.
Layout layout_for(const ModelOptions& options, Index features, Index often);
const char* layout_name(Layout layout);

double state_doubles(const ModelOptions& options, Shape shape, Index features, Index outputs);

// Refuses, with the size, a model that would not fit in memory.
void require_room(const ModelOptions& options, Layout layout, Index features, Index outputs);

void check_growth(Index features, Index classes, Index new_features, Index new_classes);

// The options and the standardizer must outlive the form.
std::unique_ptr<Form> make_form(const ModelOptions& options, Layout layout,
                                const Standardizer& standardizer, Index classes);

}  // namespace varinorm
