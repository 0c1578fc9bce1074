#include "bindings/guard.h"
#include "bindings/module.h"
#include "varinorm/linalg/dense.h"
#include "varinorm/linalg/pool.h"

namespace varinorm::bindings {
namespace {

Eigenpairs numpy_eigh(const MatrixView& symmetric) {
  const py::gil_scoped_acquire held;
  const py::array view(py::dtype::of<double>(), {symmetric.rows(), symmetric.cols()},
                       {symmetric.outerStride() * Index{sizeof(double)}, Index{sizeof(double)}},
                       symmetric.data(), py::none());
  const py::tuple pairs = py::module_::import("varinorm._lapack").attr("eigh")(view, num_threads());
  return {to_vector(pairs[0], "eigenvalues"), to_matrix(pairs[1], "eigenvectors")};
}

}  // namespace

void register_linalg(py::module_& /*module*/) { set_large_eigh(numpy_eigh); }

}  // namespace varinorm::bindings
