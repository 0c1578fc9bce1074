// How a batch fit reads raw rows: the centre and unit of each column, and which rows count. In each
// vector the targets follow the columns.
#pragma once

#include "varinorm/batch/pass.h"
#include "varinorm/features/deviations.h"

namespace varinorm {

struct Scaling {
  Index features() const { return centres.size() - targets; }
  double target(Targets row, Index k) const {
    return (row[k] - centres[features() + k]) * inverses[features() + k];
  }

  void list_centred() {
    centred.clear();
    for (Index i = 0; i < features(); ++i) {
      if (centres[i] != 0) centred.push_back(i);
    }
  }

  template <class Visit>
  void for_each_deviation(const Rows& rows, Index t, Visit&& visit) const {
    const auto centre = [&](Index i) { return centred.empty() ? 0 : centres[i]; };
    varinorm::for_each_deviation(rows, t, centred, centre, visit);
  }

  // The weight in its unit. It is 0 for a row with an outlier, whose columns go to on_outlier(i),
  // and small for a row with a far cell.
  template <class OnOutlier>
  double weight(const LabelledRows& input, Index t, const OnOutlier& on_outlier) const {
    if (far.size() == 0) return input.weight(t) / weight_unit;
    double within = 1;
    const auto screen = [&](Index i, double deviation) {
      const double size = std::abs(deviation);
      if (size <= far[i]) [[likely]]
        return;
      if (size > outlying[i]) on_outlier(i);
      within = std::min(within, size > outlying[i] ? 0 : far[i] / size);
    };
    for_each_deviation(input.rows, t, screen);
    for (Index i = features(); const double target : input.targets_of(t)) {
      screen(i, target - centres[i]);
      ++i;
    }
    return input.weight(t) / weight_unit * (within * within) * (within * within);
  }

  void transfer(const Archive& archive) {
    transfer_resized(archive, "centres", centres);
    transfer_resized(archive, "inverses", inverses);
    transfer_resized(archive, "far", far);
    transfer_resized(archive, "outlying", outlying);
    archive.field("targets", targets);
    archive.field("weight_unit", weight_unit);
    if (archive.loading()) list_centred();
  }

  Index targets = 1;
  Vector centres, inverses;
  Vector far, outlying;  // bounds on the deviations, or empty if no row needs screening
  double weight_unit = 1;
  std::vector<Index> centred;
};

}  // namespace varinorm
