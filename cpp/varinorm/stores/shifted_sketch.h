// A = (ridge + rho) I + U'U, with U a Frequent Directions sketch of at most 2k rows. Every R_j is
// then a number, and all the poles share one Gram matrix U U'. O(d k) time a row, and memory.
#pragma once

#include "varinorm/stores/shifted_store.h"

namespace varinorm {

class ShiftedSketch final : public ShiftedStore {
 public:
  ShiftedSketch(Index dimension, Index sketch, double ridge, Power power);

  Index block_size() const override { return std::min<Index>(sketch_, 48); }
  bool has_basis() const override { return false; }
  Vector to_basis(const VectorView& v) const override { return v; }
  Vector from_basis(Vector x) const override { return x; }
  void project(const VectorView& x, Index first, MatrixSpan out) const override;
  Vector base_duals(const VectorView& x) const override { return x.squaredNorm() * resolvents_; }
  Vector combine(const VectorView& x, double scale, const Matrix& c) const override;
  Vector map_spectrum(const VectorView& v, const SpectralChange& change) override;
  Matrix dense() override;
  bool compact() const override { return true; }
  double dropped() override {
    prepare();
    return dropped_;
  }

 private:
  double lowest() const override { return ridge_ + dropped_; }
  double highest() const override { return lowest(); }
  Index capacity_for(Index /*poles*/) const override { return 2 * sketch_; }
  void adopt_poles() override { resolvents_ = (lowest() + shifts_.array()).inverse(); }
  void add_base_product(const VectorView& x, VectorSpan out) const override { out += lowest() * x; }
  void load_rows(const Rows& rows, double scale) override;
  void keep_rows(Index /*count*/) override {}
  void couple(Index first, Index count, MatrixSpan out) override;
  double squared_length(Index row) const override { return gram_(row, row); }
  void compress() override;
  void scale_matrix(double factor) override;
  void reset_matrix() override { dropped_ = 0; }
  void transfer_matrix(const Archive& archive) override;

  Index sketch_;
  double dropped_ = 0;  // rho
  Matrix gram_;         // the lower triangle of U U'
  Vector resolvents_;
};

}  // namespace varinorm
