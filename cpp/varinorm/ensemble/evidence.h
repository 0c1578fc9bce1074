// Empirical Bayes for the ridge F of M = F + G. The Newton point w = M^-1 b is the mode of a
// Gaussian posterior, whose prior has precision F. Scaling part of F, P, by e lowers the penalised
// residual sum of squares J = min (|y - Z w|^2 + w'F w) by
//
//   (1 - e) u'(I - (1 - e) B)^-1 u,    with u = P^1/2 w and B = P^1/2 M^-1 P^1/2,
//
// and costs log det(I - (1 - e) B) - k log e, for the k entries of P. A few Lanczos steps bound the
// first from below, and Jensen's inequality the second from above, for every e at once in O(d^2).
#pragma once

#include "varinorm/ensemble/preconditioner.h"

namespace varinorm {

struct Fit {
  double squares = 0;  // J
  double rows = 0;     // 0 where the noise is known to be 1, as it is for classes
  double share = 1;    // of the rows, that count as independent
  double outputs = 1;  // that are free
};

// Limits on e, and the e that would restore the first ridges.
struct Factors {
  double least, first, most;
  double resolved = 0;  // by the matrix's precision, if that is above the least
};

struct Likeliest {
  double factor = 1;
  // How the points would move if e went on below `resolved`, and the slope of J / 2 along that.
  Matrix beyond = {};
  double slope = 0;
};

// The power of two e that the rows favour most, or 1 unless they favour it clearly.
// `points` has a row for each output, and `part` is P.
Likeliest likeliest_factor(const Preconditioner& matrix, const Vector& part, const Matrix& points,
                           const Fit& fit, const Factors& factors);

}  // namespace varinorm
