// A row less its columns' centres, at O(non-zeros) for a sparse row.
#pragma once

#include <span>

#include "varinorm/base/rows.h"

namespace varinorm {

// Calls visit(i, x_i - centre(i)) in order, for at least each column where that is not 0.
// `centred` lists the columns whose centre is not 0.
template <class Centre, class Visit>
void for_each_deviation(const Rows& rows, Index t, std::span<const Index> centred,
                        const Centre& centre, Visit&& visit) {
  if (!rows.sparse() || centred.empty())
    return rows.for_each(t, [&](Index i, double value) { visit(i, value - centre(i)); });
  auto next = centred.begin();
  const auto visit_zeros_before = [&](Index end) {
    for (; next != centred.end() && *next <= end; ++next) {
      if (*next < end) visit(*next, -centre(*next));
    }
  };
  rows.for_each(t, [&](Index i, double value) {
    visit_zeros_before(i);
    visit(i, value - centre(i));
  });
  visit_zeros_before(rows.width());
}

}  // namespace varinorm
