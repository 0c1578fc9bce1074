// A w <= b and A_eq w = b_eq, by the dual active-set method of Goldfarb and Idnani (1983).
//
// The active rows N = Q R are kept orthonormal under M^-1, with Y = M^-1 Q. That needs only the
// metric's solves, and O(d) memory for each active row. Throughout, M (v - w) = N lambda with
// lambda >= 0 on the inequalities, and violated rows enter until there is none. A projection starts
// from the rows that were active in the last.
#pragma once

#include <vector>

#include "varinorm/domains/domain.h"
#include "varinorm/kernels/growing_cholesky.h"

namespace varinorm {

class Polytope final : public Domain {
 public:
  // The first `equalities` rows hold with equality. Refuses an empty set.
  Polytope(const Matrix& rows, const Vector& limits, Index equalities);

  std::unique_ptr<Domain> for_dimension(Index dimension) const override;
  bool contains(const VectorView& u) const override;
  Projection project(const VectorView& v, const Metric& metric) override;
  void transfer(const Archive& archive) override;

 private:
  struct Constraints {
    Matrix rows;  // of length 1
    Vector limits;
    Index equalities;
    double least_size;  // the smallest limit other than 0
  };

  explicit Polytope(std::shared_ptr<const Constraints> set) : set_(std::move(set)) {}

  Index count() const { return std::ssize(active_); }
  bool is_equality(Index row) const { return row < set_->equalities; }
  Vector violations(const VectorView& w, double share, double least_size) const;

  bool search(const VectorView& v, const Metric& metric);
  void restart(const Metric& metric);
  bool enter(Index row, double violation, const Metric& metric);
  bool refine(const VectorView& v, const Metric& metric);
  bool orthogonalise(Index row, const Metric& metric);
  void append(Index row, double multiplier);
  void remove(Index place);
  void settle(bool with_multipliers);
  void drop_negative();
  Vector normal() const;

  std::shared_ptr<const Constraints> set_;
  std::vector<Index> active_;  // the warm start

  // One projection's work. Rows of basis_ and duals_ are the columns of Q and Y.
  Vector point_, multipliers_;
  Matrix basis_, duals_;
  GrowingCholesky factor_;
  double least_size_ = 0, cancellation_ = 0;

  // The row being added is Q along_ + rest_, or N weights_ + rest_; M^-1 rest_ is rest_dual_.
  Vector along_, weights_, rest_, rest_dual_;
};

}  // namespace varinorm
