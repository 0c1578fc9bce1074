// A = ridge I + G, held in some orthonormal basis as a diagonal plus k pending rows: D + U'U.
// It applies f(A) = sum_j weight_j (A + shift_j)^-1, which is A^-1 or A^-1/2, by Woodbury's
// identity:
//
//   (A + shift_j)^-1 = R_j - R_j U' (I + U R_j U')^-1 U R_j,   R_j = (D + shift_j)^-1.
//
// A new row only adds a row to each Cholesky factor L_j of I + U R_j U'. When U is full, a subclass
// compresses it: exactly into a new eigenbasis, or approximately as a sketch.
#pragma once

#include "varinorm/base/rows.h"
#include "varinorm/kernels/dense.h"
#include "varinorm/kernels/pole_rule.h"
#include "varinorm/stores/capacitance.h"

namespace varinorm {

enum class Power { kInverse, kInverseRoot };

class ShiftedStore {
 public:
  virtual ~ShiftedStore() = default;

  Index dimension() const { return dimension_; }
  Power power() const { return power_; }

  // Compresses, or chooses new poles, where that is due: the basis and the factors may all change.
  // If it throws, A is intact. Everything from `pending` to `combine` needs a ready store.
  bool ready() const { return !outdated_ && pending_ < capacity_ && highest() + mass_ <= covered_; }
  void prepare();

  Index pending() const { return pending_; }
  Index capacity() const { return capacity_; }
  const Vector& weights() const { return weights_; }
  const Capacitance& factors() const { return factors_; }

  // Puts the first few of scale * rows after the pending ones, and returns how many. They count
  // only once they are kept. For staged row b, with the rows before it included in A:
  Index stage(const Rows& rows, double scale);
  auto dual(Index b) const { return duals_.row(b); }  // z' (A + shift_j)^-1 z
  auto coupling(Index earlier, Index b) const {       // z_earlier' R_j z
    return couplings_.row(pending_ + earlier).segment(b * weights_.size(), weights_.size());
  }
  MatrixView staged(Index count) const { return rows(pending_, count); }
  void keep(Index count);
  virtual Index block_size() const = 0;

  // The vectors x below are in the store's basis.
  virtual bool has_basis() const = 0;  // false where that is the standard one
  virtual Vector to_basis(const VectorView& v) const = 0;
  virtual Vector from_basis(Vector x) const = 0;

  // out(s, j) = z_(first + s)' R_j x
  virtual void project(const VectorView& x, Index first, MatrixSpan out) const = 0;
  virtual Vector base_duals(const VectorView& x) const = 0;  // x' R_j x
  Matrix whiten(const VectorView& x) const;                  // L_j^-1 U R_j x, k x m
  // sum_j weight_j R_j (scale * x - U' c_j)
  virtual Vector combine(const VectorView& x, double scale, const Matrix& c) const = 0;

  // In the standard basis; these prepare the store themselves.
  Vector apply(const VectorView& b);                                                   // f(A) b
  Vector apply_inverse(const VectorView& v);                                           // f(A)^-1 v
  virtual Vector map_spectrum(const VectorView& v, const SpectralChange& change) = 0;  // of A
  virtual Matrix dense() = 0;                                                          // A

  virtual bool compact() const { return false; }  // whether it holds far fewer than d^2 numbers

  // G stands between the true one and that plus dropped * I.
  virtual double dropped() { return 0; }

  void scale(double factor);  // of G
  void reset();
  void transfer(const Archive& archive);

 protected:
  // With `spread`, poles cover the spectrum even where f is a plain inverse.
  ShiftedStore(Index dimension, double ridge, Power power, bool spread);

  virtual double lowest() const = 0;   // of D
  virtual double highest() const = 0;  // of D
  virtual Index capacity_for(Index poles) const = 0;
  virtual void adopt_poles() = 0;
  virtual void add_base_product(const VectorView& x, VectorSpan out) const = 0;  // out += D x

  virtual void load_rows(const Rows& rows, double scale) = 0;  // into U, after the pending ones
  virtual void keep_rows(Index count) = 0;
  // out(s, b * m + j) = z_s' R_j z_(first + b), for s < first + count
  virtual void couple(Index first, Index count, MatrixSpan out) = 0;

  // Leaves fewer rows pending, and sets pending_ and mass_.
  virtual void compress() = 0;
  virtual void scale_matrix(double factor) = 0;
  virtual void reset_matrix() = 0;
  virtual void transfer_matrix(const Archive& archive) = 0;

  MatrixView rows(Index first, Index count) const {
    return rows_.block(first, 0, count, dimension_);
  }
  MatrixSpan rows(Index first, Index count) { return rows_.block(first, 0, count, dimension_); }
  void reserve_rows(Index count);
  virtual double squared_length(Index row) const { return rows(row, 1).squaredNorm(); }
  Vector multiply(const VectorView& x) const;  // A x, in the basis

  Index dimension_, pending_ = 0;
  double ridge_;
  double mass_ = 0;       // the trace of U'U, which bounds its eigenvalues
  bool outdated_ = true;  // the poles and factors do not match D and U
  bool must_compress_ = false;
  Vector shifts_, weights_;
  Capacitance factors_;

 private:
  Index poles_needed() const;
  void set_poles(Index poles);
  void extend_factors(Index first, Index count);

  Power power_;
  bool spread_;
  Index capacity_ = 0;
  double covered_ = 0;   // the poles hold for eigenvalues up to this
  double row_mass_ = 0;  // the expected squared length of a row
  PoleRule rule_;
  Matrix rows_, couplings_, duals_;
};

}  // namespace varinorm
