// The machine's widest vector, for the few kernels that are tiled by hand.
#pragma once

#include <type_traits>

#include "varinorm/base/types.h"

namespace varinorm::simd {

template <class Scalar>
using PackOf = typename Eigen::internal::packet_traits<Scalar>::type;
template <class Scalar>
constexpr int kLanesOf = Eigen::internal::packet_traits<Scalar>::size;
using Pack = PackOf<double>;
constexpr int kLanes = kLanesOf<double>;

// Doubles in a cache line. Layouts are padded to this, so that they are the same at every level.
constexpr Index kLine = 8;
template <class Scalar>
constexpr Index kLineOf = kLine * sizeof(double) / sizeof(Scalar);
using Line = Eigen::Array<double, kLine, 1>;

template <class Scalar>
EIGEN_ALWAYS_INLINE PackOf<Scalar> load(const Scalar* from) {
  return Eigen::internal::ploadu<PackOf<Scalar>>(from);
}
template <class Scalar>
EIGEN_ALWAYS_INLINE void store(Scalar* to, PackOf<Scalar> value) {
  Eigen::internal::pstoreu(to, value);
}
template <class Scalar = double>
EIGEN_ALWAYS_INLINE PackOf<Scalar> splat(std::type_identity_t<Scalar> value) {
  return Eigen::internal::pset1<PackOf<Scalar>>(value);
}
template <class Values>
EIGEN_ALWAYS_INLINE Values fma(Values a, Values b, Values c) {
  return Eigen::internal::pmadd(a, b, c);
}
template <class Values>
EIGEN_ALWAYS_INLINE Values larger(Values a, Values b) {
  return Eigen::internal::pmax(a, b);
}
template <class Values>
EIGEN_ALWAYS_INLINE auto sum(Values values) {
  return Eigen::internal::predux(values);
}
inline void prefetch(const void* at) { __builtin_prefetch(at); }

inline Eigen::Map<Line> line(double* at) { return Eigen::Map<Line>(at); }
inline Eigen::Map<const Line> line(const double* at) { return Eigen::Map<const Line>(at); }

// Calls body(0) to body(Count - 1) in straight-line code, so that small arrays stay in registers.
template <int Count, class Body>
EIGEN_ALWAYS_INLINE void unroll(Body&& body) {
#pragma GCC unroll 32
  for (int i = 0; i < Count; ++i) body(i);
}

// Calls body with min(count, Most) as a compile-time constant; count is at least 1.
template <int Most, class Body>
EIGEN_ALWAYS_INLINE void with_constant(Index count, Body&& body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, body);
  }
  body(std::integral_constant<int, Most>{});
}

}  // namespace varinorm::simd
