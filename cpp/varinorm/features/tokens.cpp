#include "varinorm/features/tokens.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>

#include "varinorm/base/hashing.h"
#include "varinorm/base/system.h"

namespace varinorm {
namespace {

constexpr std::uint64_t kPrimes[] = {0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9,
                                     0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5};

// Little-endian on any machine.
template <int Bytes>
std::uint64_t take(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (int i = 0; i < Bytes; ++i)
    value |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << 8 * i;
  bytes.remove_prefix(Bytes);
  return value;
}

std::uint64_t mixed(std::uint64_t sum, std::uint64_t lane) {
  return std::rotl(sum + lane * kPrimes[1], 31) * kPrimes[0];
}

enum class Role { kLetter, kGap, kAlone };

Role role_of(char32_t c) {
  if (c < 0x80) {
    const bool letter = (c | 32) - U'a' < 26 || c - U'0' < 10 || c == '_';
    return letter ? Role::kLetter : Role::kGap;
  }
  const auto in = [c](char32_t first, char32_t last) { return c >= first && c <= last; };
  // The punctuation of Latin-1, Arabic, Indic and East Asian scripts, and the general block.
  if (c < 0xC0 || c == 0x60C || c == 0x61B || c == 0x61F || c == 0x6D4 || in(0x964, 0x965) ||
      in(0x2000, 0x200B) || in(0x2010, 0x206F) || in(0x3000, 0x303F))
    return Role::kGap;
  // Thai to Myanmar, Khmer, symbols, kana and ideographs, and emoji.
  const bool alone = in(0xE00, 0x109F) || in(0x1780, 0x17FF) || in(0x20A0, 0x2BFF) ||
                     in(0x2E80, 0x9FFF) || in(0xF900, 0xFAFF) || in(0x1F000, 0x3FFFF);
  return alone ? Role::kAlone : Role::kLetter;
}

// "name:2.5" or "name", whose value is 1.
double split_value(std::string_view& token) {
  const auto colon = token.find(':');
  if (colon == token.npos) return 1;
  double value = NAN;
  const char *first = token.data() + colon + 1, *last = token.data() + token.size();
  if (read_double(first + (first < last && *first == '+'), last, value).ptr != last ||
      !std::isfinite(value))
    throw std::invalid_argument(message("'", token, "' has no finite number after its colon"));
  token = token.substr(0, colon);
  return value;
}

}  // namespace

std::uint64_t xxh64(std::string_view bytes, std::uint64_t seed) {
  const std::uint64_t length = bytes.size();
  std::uint64_t hash = seed + kPrimes[4];
  if (length >= 32) {
    std::uint64_t sums[] = {seed + kPrimes[0] + kPrimes[1], seed + kPrimes[1], seed,
                            seed - kPrimes[0]};
    while (bytes.size() >= 32) {
      for (auto& sum : sums) sum = mixed(sum, take<8>(bytes));
    }
    hash = std::rotl(sums[0], 1) + std::rotl(sums[1], 7) + std::rotl(sums[2], 12) +
           std::rotl(sums[3], 18);
    for (const auto sum : sums) hash = (hash ^ mixed(0, sum)) * kPrimes[0] + kPrimes[3];
  }
  hash += length;
  while (bytes.size() >= 8)
    hash = std::rotl(hash ^ mixed(0, take<8>(bytes)), 27) * kPrimes[0] + kPrimes[3];
  if (bytes.size() >= 4)
    hash = std::rotl(hash ^ take<4>(bytes) * kPrimes[0], 23) * kPrimes[1] + kPrimes[2];
  while (!bytes.empty()) hash = std::rotl(hash ^ take<1>(bytes) * kPrimes[4], 11) * kPrimes[0];
  hash = (hash ^ hash >> 33) * kPrimes[1];
  hash = (hash ^ hash >> 29) * kPrimes[2];
  return hash ^ hash >> 32;
}

Key joined(std::uint64_t source, Key first, Key second) {
  return key_in(source, scrambled(scrambled(first) + second));
}

void add_words(std::string_view text, std::uint64_t source, bool pairs, std::vector<Key>& keys) {
  const std::size_t first = keys.size();
  std::size_t start = 0;
  const auto end_word = [&](std::size_t end, std::size_t next) {
    if (end > start) keys.push_back(key_in(source, xxh64(text.substr(start, end - start), source)));
    start = next;
  };
  for (std::size_t at = 0, next; at < text.size(); at = next) {
    const auto lead = static_cast<unsigned char>(text[at]);
    const int ones = std::countl_one(lead);
    char32_t c = lead & (0x7F >> ones);
    for (next = at + 1; next < std::min(at + ones, text.size()); ++next)
      c = c << 6 | (text[next] & 0x3F);
    const Role role = role_of(c);
    if (role != Role::kLetter) end_word(at, role == Role::kGap ? next : at);
    if (role == Role::kAlone) end_word(next, next);
  }
  end_word(text.size(), 0);
  for (std::size_t i = first + 1, end = keys.size(); pairs && i < end; ++i)
    keys.push_back(joined(source, keys[i - 1], keys[i]));
  std::sort(keys.begin() + first, keys.end());
  keys.erase(std::unique(keys.begin() + first, keys.end()), keys.end());
}

void add_namespaces(std::string_view text, std::uint64_t source, std::vector<Key>& keys,
                    std::vector<double>& values) {
  std::uint64_t space = source;
  double scale = 1;
  for (std::size_t at = 0, end; at < text.size(); at = end) {
    const bool opens = text[at] == '|';
    const std::size_t start = at + (opens || text[at] == ' ' || text[at] == '\t');
    end = std::min(text.find_first_of(" \t|", start), text.size());
    std::string_view token = text.substr(start, end - start);
    if (!opens && token.empty()) continue;
    const double value = split_value(token);
    if (opens) {
      space = xxh64(token, source);
      scale = value;
    } else {
      keys.push_back(key_in(source, xxh64(token, space)));
      values.push_back(scale * value);
    }
  }
}

}  // namespace varinorm
