// The exact dense store: A = Q' (D + U'U) Q, with the rows of Q eigenvectors of an earlier A.
// About every d / 2 rows the basis is computed afresh from G, which is summed separately, so
// rounding never builds up. O(d^2) a row amortised, and about 5 d^2 doubles.
#pragma once

#include "varinorm/kernels/dense.h"
#include "varinorm/stores/shifted_store.h"

namespace varinorm {

class SpectralStore final : public ShiftedStore {
 public:
  // `map_spectrum` needs `spread` poles, which the inverse root always has.
  SpectralStore(Index dimension, double ridge, Power power, bool spread = true);

  // Adds the first few rows to G, and returns how many. When they would not all fit in U, the basis
  // waits until it is next needed.
  Index append(const Rows& rows);
  void compress_soon() { outdated_ = must_compress_ = true; }

  // Each row becomes A^1/2 or A^-1/2 times itself. Many rows pay for the eigenpairs.
  void root_rows(MatrixSpan rows, bool inverse);

  // Of A. O(d^3) if any row is pending.
  const Eigenpairs& eigenpairs();

  Index block_size() const override;
  bool has_basis() const override { return basis_.vectors.size() > 0; }
  Vector to_basis(const VectorView& v) const override;
  Vector from_basis(Vector x) const override;
  void project(const VectorView& x, Index first, MatrixSpan out) const override;
  Vector base_duals(const VectorView& x) const override;
  Vector combine(const VectorView& x, double scale, const Matrix& c) const override;

  // By Rayleigh-Ritz on the vectors (A + shift_j)^-1 v, with no O(d^3) work. It suits changes such
  // as a / (a + mu) and a^1/2 / (a^1/2 + mu), which are sums of resolvents.
  Vector map_spectrum(const VectorView& v, const SpectralChange& change) override;
  Matrix dense() override;

 private:
  double lowest() const override { return basis_.values[0]; }
  double highest() const override { return basis_.values[dimension_ - 1]; }
  Index capacity_for(Index poles) const override;
  void adopt_poles() override;
  void add_base_product(const VectorView& x, VectorSpan out) const override;
  void load_rows(const Rows& rows, double scale) override;
  void keep_rows(Index count) override { unsummed_ += count; }
  void couple(Index first, Index count, MatrixSpan out) override;
  void compress() override;
  void scale_matrix(double factor) override;
  void reset_matrix() override;
  void transfer_matrix(const Archive& archive) override;

  MatrixSpan copy_raw(const Rows& rows, double scale);
  void add_to_gram(MatrixSpan gram) const;
  void sum_raw_rows();
  Matrix resolvents(const VectorView& x, double scale, const Matrix& c) const;

  Matrix gram_;  // the lower triangle of G, but for the unsummed rows
  Matrix raw_;   // rows in the standard basis, waiting to be summed, and then the staged ones
  Index unsummed_ = 0;
  Eigenpairs basis_;            // no vectors while Q = I
  Index rank_one_updates_ = 0;  // of the basis, since it was last computed afresh
  Matrix base_resolvents_;      // R, d x m
  mutable Matrix scaled_;       // scratch
};

}  // namespace varinorm
