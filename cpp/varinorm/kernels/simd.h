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
using Line = Eigen::Array<double, kLine, 1>;

inline Pack load(const double* from) { return Eigen::internal::ploadu<Pack>(from); }
inline void store(double* to, Pack value) { Eigen::internal::pstoreu(to, value); }
inline Pack splat(double value) { return Eigen::internal::pset1<Pack>(value); }
inline Pack fma(Pack a, Pack b, Pack c) { return Eigen::internal::pmadd(a, b, c); }
inline double sum(Pack value) { return Eigen::internal::predux(value); }
inline void prefetch(const double* at) { __builtin_prefetch(at); }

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
