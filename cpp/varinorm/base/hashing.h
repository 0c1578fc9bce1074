// Seedless pseudo-random numbers, the same on every machine.
#pragma once

#include <bit>
#include <cstdint>

#include "varinorm/base/rows.h"

namespace varinorm {

// The finaliser of SplitMix64.
constexpr std::uint64_t scrambled(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

constexpr std::uint64_t kGoldenStep = 0x9e3779b97f4a7c15;

constexpr double to_uniform(std::uint64_t bits) {
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

// Number `position` of a sequence that is uniform on [0, 1).
constexpr double uniform_at(Index position, Index sequence) {
  return to_uniform(scrambled(scrambled(sequence) + kGoldenStep * (position + 1)));
}

// On [0, 1), from the non-zero cells alone, so that the container and the width do not matter.
inline double hash_row(const Rows& rows, Index t) {
  std::uint64_t sum = 1;
  rows.for_each(t, [&](Index i, double value) {
    const std::uint64_t cell = scrambled(std::bit_cast<std::uint64_t>(value) + kGoldenStep * i);
    sum += value != 0 ? cell : 0;
  });
  return to_uniform(scrambled(sum));
}

}  // namespace varinorm
