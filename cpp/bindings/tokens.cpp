// Texts to keys, and keys to features. Ragged rows travel as (starts, keys).
#include "varinorm/features/tokens.h"

#include "bindings/arrays.h"
#include "bindings/module.h"
#include "varinorm/features/vocabulary.h"

namespace varinorm::bindings {
namespace {

template <class Value>
using Flat = py::array_t<Value, py::array::c_style | py::array::forcecast>;

template <class Value>
Flat<Value> flat_copy(const std::vector<Value>& values) {
  return Flat<Value>(std::ssize(values), values.data());
}

std::string_view utf8_of(py::handle text) {
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!data) throw py::error_already_set();
  return {data, static_cast<std::size_t>(size)};
}

Flat<Key> hash_texts(const py::list& texts, std::uint64_t source) {
  std::vector<Key> keys;
  for (const py::handle text : texts) keys.push_back(key_in(source, xxh64(utf8_of(text), source)));
  return flat_copy(keys);
}

// Those that are their own category's name: ASCII with a digit, and nothing to trim.
Flat<bool> are_codes(const py::list& texts) {
  Flat<bool> codes(std::ssize(texts));
  bool* out = codes.mutable_data();
  for (const py::handle item : texts) {
    const std::string_view text = utf8_of(item);
    const auto is_inner = [](char c) { return c > ' ' && c != '"'; };
    *out++ = PyUnicode_IS_ASCII(item.ptr()) &&
             std::ranges::any_of(text, [](char c) { return c >= '0' && c <= '9'; }) &&
             is_inner(text.front()) && is_inner(text.back());
  }
  return codes;
}

py::tuple hash_words(const py::list& texts, std::uint64_t source, bool pairs) {
  std::vector<Key> keys;
  std::vector<std::int64_t> starts{0};
  for (const py::handle text : texts) {
    add_words(utf8_of(text), source, pairs, keys);
    starts.push_back(std::ssize(keys));
  }
  return py::make_tuple(flat_copy(starts), flat_copy(keys));
}

py::tuple hash_namespaces(const py::list& texts, std::uint64_t source) {
  std::vector<Key> keys;
  std::vector<double> values;
  std::vector<std::int64_t> starts{0};
  for (const py::handle text : texts) {
    add_namespaces(utf8_of(text), source, keys, values);
    starts.push_back(std::ssize(keys));
  }
  return py::make_tuple(flat_copy(starts), flat_copy(keys), flat_copy(values));
}

Flat<Key> join_keys(const Flat<Key>& first, const Flat<Key>& second, std::uint64_t source) {
  if (first.size() != second.size()) throw py::value_error("there must be as many of each key");
  Flat<Key> keys(first.size());
  std::transform(first.data(), first.data() + first.size(), second.data(), keys.mutable_data(),
                 [source](Key a, Key b) { return joined(source, a, b); });
  return keys;
}

// Calls visit(i, key), with the table's lines on their way.
template <class Visit>
void for_each_key(const Vocabulary& vocabulary, const Flat<Key>& array, const Visit& visit) {
  const Key* keys = array.data();
  for (Index i = 0, count = array.size(); i < count; ++i) {
    vocabulary.prefetch(keys[std::min(i + 16, count - 1)]);
    visit(i, keys[i]);
  }
}

}  // namespace

void register_tokens(py::module_& module) {
  using py::arg;
  module.def("xxh64", [](const py::str& text) { return xxh64(utf8_of(text)); }, arg("text"));
  module.def("hash_texts", &hash_texts, arg("texts"), arg("source"));
  module.def("are_codes", &are_codes, arg("texts"));
  module.def("hash_words", &hash_words, arg("texts"), arg("source"), arg("pairs"));
  module.def("hash_namespaces", &hash_namespaces, arg("texts"), arg("source"));
  module.def("join_keys", &join_keys, arg("first"), arg("second"), arg("source"));
  py::class_<Vocabulary>(module, "Vocabulary", py::module_local())
      .def(
          py::init([](std::size_t room, const Flat<Key>& keys, const Flat<std::int32_t>& features) {
            if (keys.size() != features.size()) throw py::value_error("each key needs a feature");
            Vocabulary vocabulary(room);
            for (Index i = 0; i < keys.size(); ++i)
              vocabulary.insert(keys.data()[i], features.data()[i]);
            return vocabulary;
          }),
          arg("room"), arg("keys"), arg("features"))
      .def("keys", [](const Vocabulary& self) { return flat_copy(self.keys()); })
      .def(
          "find",
          [](const Vocabulary& self, const Flat<Key>& keys) {
            Flat<std::int32_t> features(keys.size());
            std::int32_t* out = features.mutable_data();
            for_each_key(self, keys, [&](Index i, Key key) { out[i] = self.find(key); });
            return features;
          },
          arg("keys"), "Their features, or -1.")
      .def(
          "add",
          [](Vocabulary& self, const Flat<Key>& keys, std::int32_t next) {
            for_each_key(self, keys, [&](Index, Key key) { next += self.add(key, next); });
            return next;
          },
          arg("keys"), arg("next"),
          "New keys take the features from `next` on. Returns the next free one.");
}

}  // namespace varinorm::bindings
