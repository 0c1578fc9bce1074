// The recurrence of the leader M^-1 theta. A round adds r x to theta and c x x' to M. With
// p = M^-1 x, the leverage q = x'p and the alignment a = x' M^-1 theta, all from before the round:
//
//   leader += step * p,   theta' M^-1 theta += growth.
#pragma once

namespace varinorm {

template <class Number>
struct LeaderMove {
  Number step, growth;
};

template <class Number>
LeaderMove<Number> leader_move(const Number& a, const Number& q, double r = 1, double c = 1) {
  const Number shrink = 1 / (1 + c * q);
  return {(r - c * a) * shrink, (r * (2 * a + r * q) - c * a * a) * shrink};
}

}  // namespace varinorm
