// libFuzzer's entry to the LIBSVM parser: any bytes give consistent rows or a clear error.
#include "varinorm/readers/libsvm.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <stdexcept>

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    const varinorm::LibsvmRows rows = varinorm::parse_libsvm({data, size}, 1);
    const bool consistent =
        rows.row_starts.size() == rows.labels.size() + 1 &&
        rows.lines.size() == rows.labels.size() &&
        std::is_sorted(rows.row_starts.begin(), rows.row_starts.end()) &&
        rows.row_starts.back() == std::ssize(rows.values) &&
        rows.indices.size() == rows.values.size() &&
        std::all_of(rows.indices.begin(), rows.indices.end(), [](auto i) { return i >= 0; }) &&
        std::all_of(rows.values.begin(), rows.values.end(),
                    [](double x) { return std::isfinite(x); }) &&
        std::all_of(rows.word_codes.begin(), rows.word_codes.end(),
                    [&](auto code) { return code < std::ssize(rows.words); });
    if (!consistent) std::abort();
  } catch (const std::invalid_argument& error) {
    if (std::string_view(error.what()).find("line") == std::string_view::npos) std::abort();
  }
  return 0;
}
