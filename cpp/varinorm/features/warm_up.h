// The first rows of a stream. They are kept, so that a model can calibrate itself on all of them so
// far, start again, and replay them: no single row then fixes a centre or a unit.
#pragma once

#include "varinorm/features/kept_rows.h"

namespace varinorm {

struct WarmUp {
  static constexpr Index kRows = 27;

  bool over() const { return replayed == kRows; }
  bool behind() const { return replayed < kept.count(); }

  // How many rows to calibrate on. Starting again is dear on long rows, for which it happens
  // only at 1, 3, 9 and 27 rows.
  Index calibration_rows() const {
    constexpr Index kNarrow = 256;
    Index rows = 1;
    while (3 * rows <= kept.count()) rows *= 3;
    return kept.cells() <= kNarrow * kept.count() ? kept.count() : rows;
  }

  void transfer(const Archive& archive, Index width, const Task& task) {
    kept.transfer(archive, kRows, width, task);
    archive.field("calibrated_on", calibrated_on, kRows);
    archive.field("replayed", replayed, kRows);
    archive.field("dropped", dropped);
    archive.require(over() ? kept.count() == 0 : replayed <= kept.count(), "replayed");
  }

  KeptRows kept;
  Index calibrated_on = 0, replayed = 0;
  Index dropped = 0;  // outliers that made way for other rows
};

}  // namespace varinorm
