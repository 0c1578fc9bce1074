#include "varinorm/readers/libsvm.h"

#include <pybind11/numpy.h>

#include <memory>

#include "bindings/module.h"

namespace varinorm::bindings {
namespace {

namespace py = pybind11;

// The array takes the vector over, with no copy.
template <class T>
py::array_t<T> adopt(std::vector<T>& values) {
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const py::capsule owner(owned.get(), [](void* p) { delete static_cast<std::vector<T>*>(p); });
  const std::vector<T>& kept = *owned.release();
  return py::array_t<T>(std::ssize(kept), kept.data(), owner);
}

py::dict parse(const py::bytes& chunk, std::int64_t first_line) {
  const std::string_view text = chunk;
  LibsvmRows rows = [&] {
    const py::gil_scoped_release released;
    return parse_libsvm(text, first_line);
  }();
  py::list words;
  for (const std::string& word : rows.words) words.append(py::bytes(word));
  using namespace py::literals;
  return py::dict("row_starts"_a = adopt(rows.row_starts), "indices"_a = adopt(rows.indices),
                  "values"_a = adopt(rows.values), "lines"_a = adopt(rows.lines),
                  "labels"_a = adopt(rows.labels), "word_codes"_a = adopt(rows.word_codes),
                  "words"_a = words, "next_line"_a = rows.next_line);
}

}  // namespace

void register_libsvm(py::module_& module) {
  module.def("parse_libsvm", &parse, py::arg("chunk"), py::arg("first_line") = 1,
             "Whole lines of LIBSVM text as compressed sparse rows.");
}

}  // namespace varinorm::bindings
