// The coordinates of a batch fit: the constant, the columns of the block, and the other columns
// that vary. The first two make the dense part of a standardised row, and the rest its entries.
#pragma once

#include "varinorm/batch/scaling.h"
#include "varinorm/features/batch.h"

namespace varinorm {

class Design {
 public:
  Design() = default;
  // `coordinates` has the model's coordinate for each of the fit's.
  Design(Scaling scaling, double constant, const std::vector<Index>& coordinates, Index block)
      : scaling(std::move(scaling)),
        constant_(constant),
        size_(std::ssize(coordinates)),
        block_(block) {
    slots_.setConstant(this->scaling.features(), -1);
    for (Index j = 1; j < size_; ++j) slots_[coordinates[j] - 1] = static_cast<int>(j);
    list_runs();
  }

  Index size() const { return size_; }
  Index block() const { return block_; }
  double constant() const { return constant_; }
  double weight(const LabelledRows& input, Index t) const {
    return scaling.weight(input, t, [](Index) {});
  }

  // Writes the dense part of row t, and appends its entries.
  template <class Scalar>
  void standardise(const Rows& rows, Index t, Scalar* dense, std::vector<Entry>& entries) const {
    const double *centres = scaling.centres.data(), *inverses = scaling.inverses.data();
    dense[0] = static_cast<Scalar>(constant_);
    if (rows.sparse()) {
      std::fill(dense + 1, dense + block_, Scalar{0});
      return scaling.for_each_deviation(rows, t, [&](Index i, double deviation) {
        if (const Index slot = slots_[i]; slot >= block_) {
          entries.emplace_back(slot, deviation * inverses[i]);
        } else if (slot > 0) {
          dense[slot] = static_cast<Scalar>(deviation * inverses[i]);
        }
      });
    }
    rows.with_cells(t, [&](const auto* cells, auto stride) {
      for (const auto& [first, end] : runs_) {
        Scalar* __restrict out = dense + slots_[first];
        for (Index i = first; i < end; ++i)
          out[i - first] = static_cast<Scalar>((cells[i * stride] - centres[i]) * inverses[i]);
      }
      if (rare_.empty()) return;
      entries.resize(entries.size() + rare_.size());
      Entry* next = std::to_address(entries.end()) - rare_.size();
      for (const Index i : rare_) {  // with no branch
        next->coordinate = i;
        next += cells[i * stride] != centres[i];
      }
      Entry* entry = std::to_address(entries.end()) - rare_.size();
      for (; entry != next; ++entry) {
        const Index i = entry->coordinate;
        *entry = {slots_[i], (cells[i * stride] - centres[i]) * inverses[i]};
      }
      entries.resize(next - entries.data());
    });
  }

  void transfer(const Archive& archive) {
    scaling.transfer(archive.section("scaling"));
    archive.field("constant", constant_);
    archive.field("size", size_);
    archive.field("block", block_);
    transfer_resized(archive, "slots", slots_);
    if (archive.loading()) list_runs();
  }

  Scaling scaling;

 private:
  void list_runs() {
    for (Index i = 0; i < slots_.size(); ++i) {
      if (slots_[i] >= block_) rare_.push_back(i);
      if (slots_[i] >= block_ || slots_[i] < 0) continue;
      if (runs_.empty() || runs_.back().second != i) runs_.emplace_back(i, i);
      ++runs_.back().second;
    }
  }

  double constant_ = 0;
  Index size_ = 1, block_ = 1;
  Eigen::VectorXi slots_;                      // each column's coordinate, or -1
  std::vector<std::pair<Index, Index>> runs_;  // of adjacent columns in the block
  std::vector<Index> rare_;
};

}  // namespace varinorm
