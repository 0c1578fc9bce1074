#pragma once

#include <Eigen/Core>
#include <sstream>
#include <string>

namespace varinorm {

using Index = Eigen::Index;
using Vector = Eigen::VectorXd;
template <class Scalar>
using MatrixOf = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class Scalar>
using VectorOf = Eigen::Matrix<Scalar, Eigen::Dynamic, 1>;
using Matrix = MatrixOf<double>;

// A view reads its data in place, and a span writes it.
using VectorView = Eigen::Ref<const Vector>;
using VectorSpan = Eigen::Ref<Vector>;
using MatrixView = Eigen::Ref<const Matrix>;
using MatrixSpan = Eigen::Ref<Matrix>;

// A downdate keeps at least this share of a matrix, so that rounding cannot make it indefinite.
constexpr double kLeastRemainder = 0x1p-44;

constexpr Index ceil_div(Index n, Index step) { return (n + step - 1) / step; }
constexpr Index round_up(Index n, Index step) { return ceil_div(n, step) * step; }

// Moves entry i of the first few to places[i], which is a permutation.
template <class Values, class Places>
void move_to_places(Values& values, const Places& places) {
  const Values old = values;
  for (Index i = 0; i < std::ssize(places); ++i) values[places[i]] = old[i];
}

// Joins the parts of an error message.
template <class... Parts>
std::string message(const Parts&... parts) {
  std::ostringstream text;
  text.precision(12);
  (text << ... << parts);
  return text.str();
}

}  // namespace varinorm
