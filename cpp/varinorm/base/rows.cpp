#include "varinorm/base/rows.h"

#include <cmath>
#include <stdexcept>

#include "varinorm/base/pool.h"

namespace varinorm {

void Rows::copy(Index t, double scale, VectorSpan out) const {
  if (!sparse()) return with_dense(t, [&](const auto& row) { out = scale * row; });
  out.setZero();
  add_to(t, scale, out);
}

void Rows::add_to(Index t, double scale, VectorSpan out) const {
  if (!sparse()) return with_dense(t, [&](const auto& row) { out += scale * row; });
  for_each(t, [&](Index i, double value) { out[i] += scale * value; });
}

double Rows::dot(Index t, const VectorView& other) const {
  if (!sparse()) return with_dense(t, [&](const auto& row) { return row.dot(other); });
  double sum = 0;
  for_each(t, [&](Index i, double value) { sum += value * other[i]; });
  return sum;
}

double Rows::checked_length(Index t, const char* name) const {
  const auto squares = [&](double scale) {
    if (!sparse()) {
      return with_dense(t, [&](const auto& row) {
        return sum_over_stretches(width_, [&](Index first, Index size) {
          return (scale * row.segment(first, size)).squaredNorm();
        });
      });
    }
    double sum = 0;
    for_each(t, [&](Index, double value) { sum += (scale * value) * (scale * value); });
    return sum;
  };
  const double plain = squares(1);
  if (plain > 1e-200 && plain < 1e200) return std::sqrt(plain);

  for_each(t, [&](Index i, double value) {
    if (std::isfinite(value)) return;
    throw std::invalid_argument(message(name, " has ", std::isnan(value) ? "NaN" : "infinity",
                                        " at row ", first_ + t, ", column ", i));
  });
  const double scale = plain < 1 ? 0x1p600 : 0x1p-600;  // a power of two changes no digit
  return std::sqrt(squares(scale)) / scale;
}

}  // namespace varinorm
