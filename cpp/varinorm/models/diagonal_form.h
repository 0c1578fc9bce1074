// The committee on the diagonal of M alone, at O(non-zeros) a row.
//
// Wide sparse data often owes its signal to a few columns, so the slowest tracker gives its seat to
// an expert whose rate in each coordinate grows with the coefficient's own size.
#pragma once

#include "varinorm/models/mixture_form.h"

namespace varinorm {

class DiagonalForm final : public MixtureForm {
 public:
  DiagonalForm(const Scaler& scaler, const Loss& loss, Index outputs);

  bool sparse() const override { return true; }
  Index begin_batch() override { return 128; }
  void learn(Batch& batch) override;

  std::optional<Vector> diagonal() const override { return entries(); }
  void multiply(const VectorView& x, VectorSpan out) const override {
    out = x.cwiseProduct(entries());
  }
  void solve(const VectorView& b, VectorSpan out) const override {
    out = b.cwiseQuotient(entries());
  }

  void restart() override;
  void grow(Index outputs) override;
  void merge(Form& other, const CoordinateChange& change) override;

 private:
  using Row = std::span<const Batch::Entry>;

  Vector entries() const { return sums_.head(dimension_).array() + scaler_.floor(); }
  void add_to_diagonal(const VectorView& increments) override {
    sums_.head(dimension_) += increments;
  }

  bool in_use(Index i) const override { return sums_[i] != 0; }
  void transfer_matrix(const Archive& archive, std::span<const Index> used) override;

  void prefetch_next();
  Lanes score(Row row);
  void step(Row row, double curvature);

  Vector sums_;  // of c z_i^2, with spare entries as `stored_` has

  Row ahead_;  // the entries of the batch that are still to be prefetched

  // Scratch for one row.
  OutputLanes scores_, steps_;
  Eigen::ArrayXd values_, before_, directions_, growth_directions_;
};

}  // namespace varinorm
