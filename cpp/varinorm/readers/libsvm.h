// The LIBSVM text format, one row a line:   label [qid:n] index:value index:value ... [# comment]
//
// A stream is parsed in chunks of whole lines, each on its own, so chunks can be parsed while
// earlier ones are learned.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace varinorm {

// Compressed sparse rows. Indices are as written: not rebased, and perhaps unsorted or repeated.
struct LibsvmRows {
  std::vector<std::int64_t> row_starts{0};
  std::vector<std::int32_t> indices;
  std::vector<double> values;
  std::vector<std::int64_t> lines;  // of each row in the file

  std::vector<double> labels;            // NaN where the label is a word or absent
  std::vector<std::int32_t> word_codes;  // each row's place in `words`, or -1
  std::vector<std::string> words;        // the distinct labels that are not numbers

  std::int64_t next_line = 1;  // where the following chunk starts
};

// Lines end in LF, CRLF or CR. Throws std::invalid_argument, naming the line, at the first
// malformed one.
LibsvmRows parse_libsvm(std::string_view text, std::int64_t first_line);

}  // namespace varinorm
