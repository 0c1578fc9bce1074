// The first rows of a stream, kept until there are enough of them to calibrate the scaler for good.
#pragma once

#include <vector>

#include "varinorm/base/archive.h"
#include "varinorm/base/rows.h"

namespace varinorm {

class FirstRows {
 public:
  static constexpr Index kEnough = 27;

  Index count() const { return static_cast<Index>(targets.size()); }
  Rows rows(Index width) const {
    return {values_.data(), columns_.data(), starts_.data(), count(), width};
  }

  // How many of them a calibration uses: the last of 1, 3, 9 and 27 that has been reached.
  Index calibration_count() const;

  void add(const Rows& rows, Index t, double target, double weight);
  void transfer(const Archive& archive, Index width);

  std::vector<double> targets, weights;

 private:
  std::vector<double> values_;
  std::vector<std::int32_t> columns_;
  std::vector<std::int64_t> starts_{0};
};

}  // namespace varinorm
