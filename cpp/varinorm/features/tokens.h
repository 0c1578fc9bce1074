// Text to 64-bit keys, the same on every machine. A key's top bits name its source, a column or a
// pair of them, and the rest are the token's XXH64, seeded by the source.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace varinorm {

using Key = std::uint64_t;
constexpr int kTokenBits = 44;

// Collet's XXH64, from its specification.
std::uint64_t xxh64(std::string_view bytes, std::uint64_t seed = 0);

inline Key key_in(std::uint64_t source, std::uint64_t hash) {
  return source >> kTokenBits << kTokenBits | hash >> (64 - kTokenBits);
}

// Of two keys, in that order.
Key joined(std::uint64_t source, Key first, Key second);

// Appends the distinct keys of UTF-8 prose: its words, and perhaps adjacent pairs of them. In a
// script without spaces each character is a word.
void add_words(std::string_view text, std::uint64_t source, bool pairs, std::vector<Key>& keys);

// Appends the features of a line of Vowpal Wabbit's format, from its first bar on.
void add_namespaces(std::string_view text, std::uint64_t source, std::vector<Key>& keys,
                    std::vector<double>& values);

}  // namespace varinorm
