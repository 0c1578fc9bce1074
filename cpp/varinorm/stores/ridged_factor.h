// A = ridge I + G on a triangular factor that can forget rows, gradually or one by one.
#pragma once

#include <optional>
#include <stdexcept>

#include "varinorm/base/interrupt.h"
#include "varinorm/stores/triangular_store.h"

namespace varinorm {

class RidgedFactor {
 public:
  RidgedFactor(Index dimension, double ridge)
      : factor_(dimension, ridge), ridge_(ridge), shares_(Vector::Ones(dimension)) {}

  Index dimension() const { return factor_.dimension(); }
  TriangularStore& factor() { return factor_; }

  Index append(const Rows& rows) { return factor_.append(rows); }

  void grow(Index dimension) {
    factor_.grow(dimension, ridge_);
    shares_.conservativeResizeLike(Vector::Ones(dimension));
  }

  // Restoring all of the ridge would cost O(d^3), so the coordinate with the least gets it back.
  void decay(double rate) {
    if (!(rate >= kLeastShare && rate <= 1)) {
      throw std::invalid_argument(message("rate must be from ", kLeastShare, " to 1, got ", rate));
    }
    factor_.scale(rate);
    shares_ *= rate;
    Index least;
    for (double bar = 1; shares_.minCoeff(&least) < bar; bar = kLeastShare) {
      factor_.add_to_entry(least, ridge_ * (1 - shares_[least]));
      shares_[least] = 1;
    }
  }

  // All the rows, or none.
  void downdate(const Rows& rows, const InterruptCheck& check) {
    std::optional<TriangularStore> copy;
    TriangularStore& changed = rows.count() > 1 ? copy.emplace(factor_) : factor_;
    for (Index done = 0; done < rows.count();) {
      if (check && done > 0) check();
      const Index removed = changed.remove(rows.slice(done, rows.count() - done), kLeastShare);
      if (removed == 0) {
        throw std::invalid_argument(
            "without these rows the matrix would not be positive definite, to within rounding: "
            "were they added, and with no decay since? Nothing has changed");
      }
      done += removed;
    }
    if (copy) factor_ = std::move(*copy);
  }

  void transfer(const Archive& archive) {
    factor_.transfer(archive);
    archive.field("ridge_shares", shares_);
  }

 private:
  // With less of a matrix left in some direction, rounding would swamp it.
  static constexpr double kLeastShare = 1e-12;

  TriangularStore factor_;
  double ridge_;
  Vector shares_;  // of its ridge that each coordinate has
};

}  // namespace varinorm
