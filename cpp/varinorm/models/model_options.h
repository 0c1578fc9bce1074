// What a user can choose about a linear model, and the form that follows from it.
#pragma once

#include <memory>
#include <string>

#include "varinorm/domains/domain.h"
#include "varinorm/models/form.h"

namespace varinorm {

struct ModelOptions {
  std::string loss = "squared";
  double parameter = 0;
  std::string norm = "auto";
  Index sketch = 0;
  std::shared_ptr<const Domain> domain;
  bool fit_intercept = true;
  std::string method = "mixture";
  Index horizon = Judge::kAnyHorizon;

  // Refuses names and pairs that cannot work.
  void check() const;

  // Otherwise the paper's learner runs alone.
  bool mixes() const;

  bool compatible(const ModelOptions& other) const;
};

enum class Layout { kDense, kSketch, kDiagonal };

// From the options and the width alone, so that the same numbers give the same model anywhere.
Layout layout_for(const ModelOptions& options, Index features);
const char* layout_name(Layout layout);
Index sketch_size(const ModelOptions& options, Layout layout);

double state_doubles(const ModelOptions& options, Layout layout, Index features, Index outputs);

// Refuses, with the size, a model that would not fit in memory.
void require_room(const ModelOptions& options, Layout layout, Index features, Index outputs);

// The options and the standardizer must outlive the form.
std::unique_ptr<Form> make_form(const ModelOptions& options, Layout layout,
                                const Standardizer& standardizer, Index classes);

constexpr Index outputs_for(Index classes) { return classes > 2 ? classes : 1; }

}  // namespace varinorm
