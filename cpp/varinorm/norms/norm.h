// An increasing sequence of norms, with the sum theta of the gradients and the leader M^-1 theta.
// Everything is in units of the gradient scale h. Rounds come in two halves, so that a norm may
// compute many at once: `preview` says what they would give, and `commit` plays the first few.
#pragma once

#include <span>
#include <vector>

#include "varinorm/base/archive.h"
#include "varinorm/base/rows.h"
#include "varinorm/norms/metric.h"

namespace varinorm {

// All that a round needs of its gradient g, with M and theta from just before it.
struct Outlook {
  double dual_squared;        // g' M^-1 g
  double alignment;           // g' M^-1 theta
  double theta_dual_squared;  // theta' M^-1 theta
};

// A coordinate's new scale, in units of h.
struct Rise {
  Index coordinate;
  double scale;
};

class Norm : public Metric {
 public:
  // Where M = I, theta serves as the leader.
  explicit Norm(Index dimension, bool leader_is_theta = false);

  Index dimension() const final { return theta_.size(); }

  // The strong convexity of |x|^2 / 2.
  virtual double sigma() const { return 1; }

  // What a sketch has given up: it stands for G by a matrix between G and G + dropped * I.
  virtual double dropped() const { return 0; }

  // The most rows that the next preview can use.
  virtual Index block_size() const { return 1; }

  // The outlooks of the first few rows (at least one) of scale * gradients. Changes nothing that
  // lasts; `gradients` must outlive the commit.
  virtual std::span<const Outlook> preview(const Rows& gradients, double scale) = 0;

  // Plays one previewed round for each multiplier: leader_sum += multiplier * leader, theta += g,
  // G += g g'. `leaders`, unless null, gets each round's leader as a row.
  virtual void commit(const VectorView& multipliers, double* leaders) = 0;

  // theta += correction, where a domain has replaced the last gradient by a surrogate.
  void shift(const VectorView& correction);

  // The unit h doubles: theta halves, and G falls to a quarter.
  void double_unit();
  void reset();

  // Some norms can give each coordinate a scale of its own, so that diag(scales)^2 takes the place
  // of I. `reset` then sets them, and they only rise.
  virtual bool takes_scales() const { return false; }
  const Vector& scales() const { return scales_; }  // empty without
  void reset(Vector scales);
  void raise_scales(std::span<const Rise> rises);

  const Vector& theta() const { return theta_; }
  const Vector& leader();
  double theta_dual_squared();
  virtual Vector leader_sum() const { return leader_sum_; }
  Vector take_leader_sum();  // and leave 0

  void transfer(const Archive& archive);

 protected:
  // Comes before `shift`, `double_unit` and `reset`, which change theta outside a round.
  virtual void before_theta_changes() {}
  virtual void settle_leader_sum() {}  // brings leader_sum_ up to date

  virtual void quarter_matrix() = 0;
  virtual void reset_matrix() = 0;
  virtual void raise_matrix(std::span<const Rise>) {}  // scales_ are still the old ones
  virtual void transfer_matrix(const Archive& archive) = 0;

  // What the rises add to diag(scales)^2.
  Vector increments(std::span<const Rise> rises) const;

  // Brings leader_ up to date with theta_ and the matrix, once `stale_` has been set.
  virtual void solve_leader() { solve(theta_, leader_); }

  // As it stands, even if stale.
  const Vector& last_leader() const { return leader_.size() > 0 ? leader_ : theta_; }

  // Adds the leader to the sum, and records it: the first thing that `commit` does in a round.
  void account_leader(double multiplier, double* leaders, Index round);

  Vector theta_, leader_, leader_sum_, scales_;
  double theta_dual_squared_ = 0;
  bool stale_ = false;
  std::vector<Outlook> outlooks_;
};

}  // namespace varinorm
