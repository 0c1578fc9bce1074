// A matrix M = ridge + sum c_t x_t x_t' that learns rows in blocks, though each weight c_t is
// chosen only at that row's turn. A block is the same sequence of rounds as single rows, not a
// mini-batch:
//
//   open(X)      forms K = X M^-1 X' by matrix products;
//   absorb(c)    adds the current row, eliminating it from K as a Cholesky step does;
//   close()      updates the store, and returns p_t = M_{t-1}^-1 x_t for each absorbed row.
#pragma once

#include "varinorm/base/archive.h"
#include "varinorm/base/types.h"

namespace varinorm {

class RowStore {
 public:
  virtual ~RowStore() = default;

  virtual Index dimension() const = 0;

  // The most rows in any block, and how many of `offered` the next `open` would take.
  virtual Index capacity() const = 0;
  virtual Index rows_taken(Index offered) const = 0;

  // Takes the first few rows, at least one, and returns how many. It changes nothing that lasts:
  // a block that is never closed is simply dropped.
  virtual Index open(const MatrixView& rows) = 0;

  // x' M^-1 x for the current row x, and x_s' M^-1 x for each later row s of the block.
  double leverage() const { return std::max(gram_(turn_, turn_), 0.0); }
  auto coupling() const {
    return gram_.row(turn_).segment(turn_ + 1, end_ - turn_ - 1).transpose();
  }

  // M += weight x x'. Returns whether another row follows: a block ends early once M has grown so
  // much that eliminating further would cancel digits.
  bool absorb(double weight);

  // Keeps the first `count` absorbed rows, at least one. The result lasts until the next change.
  virtual MatrixView close(Index count) = 0;
  MatrixView close() { return close(turn_ - first_); }

  // Whether the last `close` also raised M in some other way, as a sketch does when it is full.
  // Solutions that were kept up to date from the directions must then be solved afresh.
  virtual bool reshaped() const { return false; }

  // These two may be called while a block is open, and see none of it.
  virtual void solve(const VectorView& b, VectorSpan out) const = 0;     // M^-1 b
  virtual void multiply(const VectorView& x, VectorSpan out) const = 0;  // M x

  virtual void solve_rows(MatrixSpan rows);     // each becomes M^-1 times itself
  virtual Vector inverse_diagonal() const = 0;  // of M^-1

  // Rows R and a diagonal such that M = diagonal + R'R.
  virtual Matrix root(Vector& diagonal) const = 0;

  // An increment may be negative, by less than the ridge that is there.
  virtual void add_to_diagonal(const VectorView& increments) = 0;
  // As if this coordinate of every row, and of the ridge's root, had been divided by `ratio`.
  virtual void rescale(Index coordinate, double ratio) = 0;
  virtual void scale(double factor) = 0;
  virtual void grow(Index dimension, double ridge) = 0;  // new coordinates get this diagonal
  virtual void reset(double ridge) = 0;                  // M = ridge * I
  virtual void transfer(const Archive& archive) = 0;

 protected:
  // Eliminating loses a factor of about 1 + sum c_t x_t' M_0^-1 x_t in accuracy.
  double most_growth_ = 1e4;

  void reserve_rows(Index capacity);

  // Starts on rows [first, end) of gram_, whose upper triangle is filled in. Rows in
  // [eliminate_from, first) were absorbed earlier, with weights_ as they stand.
  void start_block(Index eliminate_from, Index first, Index end, double growth);

  Matrix gram_;
  Vector weights_;          // c_t
  Vector gains_;            // c_t / (1 + c_t x_t' p_t), so that M_t^-1 = M_{t-1}^-1 - gain p_t p_t'
  Vector growths_;          // the sum in most_growth_, up to and including row t
  Vector plain_leverages_;  // x_t' M_0^-1 x_t
  Index first_ = 0, turn_ = 0, end_ = 0;

 private:
  void eliminate_earlier_rows(Index row);

  Index eliminate_from_ = 0;
  double growth_ = 0;
};

}  // namespace varinorm
