#include "varinorm/readers/libsvm.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <unordered_map>

#include "varinorm/base/system.h"

namespace varinorm {
namespace {

// One less than the type allows, so that the width (largest index + 1) fits too.
constexpr std::uint64_t kLargestIndex = std::numeric_limits<std::int32_t>::max() - 1;

// A decimal of up to 15 digits and its power of ten are both exact doubles, so their quotient is
// correctly rounded.
constexpr int kExactDigits = 15;
constexpr std::array<double, kExactDigits + 1> kPowersOfTen = {
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_blank(char c) { return c == ' ' || c == '\t'; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool ends_token(char c) { return is_blank(c) || is_line_end(c) || c == '#'; }

// Appends the digits at `at` to `number`, which wraps if they are too many, and returns where they
// end.
const char* read_digits(const char* at, std::uint64_t& number) {
  for (; is_digit(*at); ++at) number = 10 * number + static_cast<std::uint64_t>(*at - '0');
  return at;
}

const char* token_end(const char* at) {
  while (!ends_token(*at)) ++at;
  return at;
}

// Any decimal, with an exponent or many digits.
const char* read_long_number(const char* at, const char* limit, double& value) {
  if (*at == '+' && at[1] != '-') ++at;
  auto [end, status] = read_double(at, limit, value);
  if (status == std::errc::result_out_of_range) {
    const std::string_view token(at, static_cast<std::size_t>(end - at));
    if (token.find("e-") == token.npos && token.find("E-") == token.npos) return nullptr;
    value = 0;  // underflow
  } else if (status != std::errc{}) {
    return nullptr;
  }
  return ends_token(*end) && std::isfinite(value) ? end : nullptr;
}

// Returns the end of the token at `at` if all of it is a finite number, else null.
inline const char* read_number(const char* at, const char* limit, double& value) {
  const bool negative = *at == '-';
  const char* first = at + negative;
  std::uint64_t mantissa = 0;
  const char* end = read_digits(first, mantissa);
  std::ptrdiff_t digits = end - first, decimals = 0;
  if (*end == '.') {
    const char* fraction = end + 1;
    end = read_digits(fraction, mantissa);
    decimals = end - fraction;
    digits += decimals;
  }
  if (digits == 0 || digits > kExactDigits || !ends_token(*end))
    return read_long_number(at, limit, value);
  // The sign goes on by a product: in real data it is too random for a branch.
  value = static_cast<double>(static_cast<std::int64_t>(mantissa)) /
          kPowersOfTen[static_cast<std::size_t>(decimals)] * (1 - 2 * static_cast<int>(negative));
  return end;
}

// The token as printable ASCII, short enough for a message.
std::string quote(const char* token) {
  std::string text(token,
                   std::min<std::size_t>(static_cast<std::size_t>(token_end(token) - token), 40));
  std::replace_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return "'" + text + "'";
}

class Parser {
 public:
  explicit Parser(std::int64_t first_line) : line_(first_line) {}

  // `text` must be empty or finish with a line end, which stops every scan without a bounds check.
  void parse(std::string_view text) {
    const auto pairs =
        rows_.indices.size() + static_cast<std::size_t>(std::count(text.begin(), text.end(), ':'));
    rows_.indices.reserve(pairs);
    rows_.values.reserve(pairs);
    limit_ = text.data() + text.size();
    for (const char* at = text.data(); at != limit_; ++line_) {
      at = skip_blanks(at);
      if (!ends_token(*at)) at = read_row(at);
      while (!is_line_end(*at)) ++at;  // a comment
      at += at[0] == '\r' && at + 1 != limit_ && at[1] == '\n' ? 2 : 1;
    }
  }

  LibsvmRows finish() {
    rows_.next_line = line_;
    return std::move(rows_);
  }

 private:
  static const char* skip_blanks(const char* at) {
    while (is_blank(*at)) ++at;
    return at;
  }

  const char* read_row(const char* at) {
    at = skip_blanks(read_label(at));
    while (!ends_token(*at)) at = skip_blanks(read_pair(at));
    rows_.row_starts.push_back(static_cast<std::int64_t>(rows_.indices.size()));
    rows_.lines.push_back(line_);
    return at;
  }

  const char* read_label(const char* at) {
    double label = 0;
    std::int32_t code = -1;
    const char* end = read_number(at, limit_, label);
    if (end == nullptr) {
      label = std::numeric_limits<double>::quiet_NaN();
      const std::string_view word(at, static_cast<std::size_t>(token_end(at) - at));
      if (word.find(',') != word.npos)
        fail(quote(at) + " has a comma; a row takes one label, and a decimal point");
      const bool unlabelled = word.find(':') != word.npos;
      end = unlabelled ? at : at + word.size();
      if (!unlabelled) code = code_of(word);
    }
    rows_.labels.push_back(label);
    rows_.word_codes.push_back(code);
    return end;
  }

  std::int32_t code_of(std::string_view word) {
    const auto [entry, added] =
        codes_.try_emplace(word, static_cast<std::int32_t>(rows_.words.size()));
    if (added) rows_.words.emplace_back(word);
    return entry->second;
  }

  const char* read_pair(const char* at) {
    std::uint64_t index = 0;
    const char* colon = read_digits(at, index);
    if (*colon != ':' || colon == at) [[unlikely]] {
      if (std::string_view(at, static_cast<std::size_t>(limit_ - at)).starts_with("qid:"))
        return token_end(at);
      fail("expected index:value, found " + quote(at));
    }
    if (colon - at > std::numeric_limits<std::uint64_t>::digits10 || index > kLargestIndex)
        [[unlikely]]
      fail("the index in " + quote(at) + " is above the limit of " + std::to_string(kLargestIndex));
    double value = 0;
    const char* end = read_number(colon + 1, limit_, value);
    if (end == nullptr) [[unlikely]]
      fail("the value in " + quote(at) + " is not a finite number");
    rows_.indices.push_back(static_cast<std::int32_t>(index));
    rows_.values.push_back(value);
    return end;
  }

  [[noreturn]] void fail(const std::string& cause) const {
    throw std::invalid_argument("line " + std::to_string(line_) + ": " + cause);
  }

  LibsvmRows rows_;
  std::unordered_map<std::string_view, std::int32_t> codes_;
  const char* limit_ = nullptr;
  std::int64_t line_;
};

}  // namespace

LibsvmRows parse_libsvm(std::string_view text, std::int64_t first_line) {
  const std::size_t whole = text.find_last_of("\r\n") + 1;  // 0 when there is no line end
  const std::string last_line =
      whole == text.size() ? std::string() : std::string(text.substr(whole)) + '\n';
  Parser parser(first_line);
  parser.parse(text.substr(0, whole));
  parser.parse(last_line);
  return parser.finish();
}

}  // namespace varinorm
