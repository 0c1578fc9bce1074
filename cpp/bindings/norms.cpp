#include "bindings/domains.h"
#include "bindings/learners.h"
#include "varinorm/norms/p_norm.h"

namespace varinorm::bindings {
namespace {

// A user's norm, through the `_Sequence` of varinorm/norms.py that holds its state.
class PythonNorm final : public RowwiseNorm {
 public:
  PythonNorm(Index dimension, const py::object& sequence)
      : RowwiseNorm(dimension),
        sequence_(share(sequence)),
        sigma_(sequence.attr("sigma").cast<double>()),
        quadratic_(sequence.attr("quadratic").cast<bool>()) {}

  double sigma() const override { return sigma_; }
  bool quadratic() const override { return quadratic_; }
  void multiply(const VectorView& x, VectorSpan out) const override { out = map("multiply", x); }
  void solve(const VectorView& b, VectorSpan out) const override { out = map("solve", b); }

 private:
  Vector map(const char* method, const VectorView& x) const {
    if (x.isZero(0)) return x;  // true of every norm, and awkward in the formulas of many
    const py::gil_scoped_acquire held;
    const std::string name = std::string("the result of the norm's ") + method;
    const Vector image =
        returned_vector(sequence_->attr(method)(to_array(x)), dimension(), name.c_str());
    if (x.dot(image) < 0) {
      throw py::value_error(name + " points against its argument, which no norm's can");
    }
    return image;
  }

  void learn(const Vector& gradient) override {
    const py::gil_scoped_acquire held;
    sequence_->attr("update")(to_array(gradient));
  }

  void quarter_matrix() override {
    const py::gil_scoped_acquire held;
    sequence_->attr("rescale")();
  }

  void reset_matrix() override {
    const py::gil_scoped_acquire held;
    sequence_->attr("reset")();
  }

  void transfer_matrix(const Archive& archive) override {
    const py::gil_scoped_acquire held;
    for (const auto& [name, values] : sequence_->attr("flat_state")().cast<py::dict>()) {
      auto array = py::reinterpret_borrow<Array>(values);
      archive.field(name.cast<std::string>(),
                    Eigen::Map<Vector>(array.mutable_data(), array.size()));
    }
  }

  std::shared_ptr<py::object> sequence_;
  double sigma_;
  bool quadratic_;
};

}  // namespace

void register_norms(py::module_& module) {
  module.def("p_norm", [](double p, bool full) {
    return NormMaker{[=](Index dimension) { return std::make_unique<PNorm>(dimension, p, full); }};
  });
  module.def("python_norm", [](py::object make_sequence) {
    return NormMaker{[make = share(std::move(make_sequence))](Index dimension) {
      const py::gil_scoped_acquire held;
      return std::make_unique<PythonNorm>(dimension, (*make)(dimension));
    }};
  });
}

}  // namespace varinorm::bindings
