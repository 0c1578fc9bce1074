#include "bindings/guard.h"
#include "bindings/module.h"
#include "varinorm/base/memory.h"
#include "varinorm/kernels/eigh_update.h"
#include "varinorm/kernels/product.h"
#include "varinorm/learners/online_learner.h"
#include "varinorm/stores/ridged_factor.h"
#include "varinorm/stores/spectral_store.h"

namespace varinorm::bindings {
namespace {

// NumPy has eigenvectors in columns, and the core has them in rows.
Matrix columns_to_rows(py::handle source, const char* name) {
  const PythonRows columns(source, name);
  Matrix rows = large_matrix(columns->width(), columns->count()), band(32, columns->width());
  for (Index top = 0; top < columns->count(); top += band.rows()) {
    const Index height = std::min(band.rows(), columns->count() - top);
    for (Index i = 0; i < height; ++i) {
      columns->checked_length(top + i, name);
      columns->copy(top + i, 1, band.row(i).transpose());
    }
    transpose(rows.middleCols(top, height), band.topRows(height));
  }
  return rows;
}

py::tuple to_numpy(Eigenpairs pairs) {
  return py::make_tuple(to_array(pairs.values), adopt_matrix(std::move(pairs.vectors)).attr("T"));
}

py::tuple update_eigenpairs(py::handle eigenvalues, py::handle eigenvectors, py::handle g) {
  Eigenpairs pairs{to_vector(eigenvalues, "eigenvalues"),
                   columns_to_rows(eigenvectors, "eigenvectors")};
  const Vector row = to_vector(g, "g");
  const Index d = pairs.vectors.cols();
  if (pairs.vectors.rows() != d || d == 0) {
    throw py::value_error(message("eigenvectors must be square and not empty, got shape (", d, ", ",
                                  pairs.vectors.rows(), ")"));
  }
  check_vector(pairs.values, d, "eigenvalues");
  check_vector(row, d, "g");
  Guard().run(std::pow(static_cast<double>(d), 3),
              [&](const InterruptCheck&) { pairs = eigh_update(std::move(pairs), row); });
  return to_numpy(std::move(pairs));
}

// A store of ridge * I + G, as Python sees it.
template <class Store>
struct Incremental {
  template <class... Extra>
  Incremental(Index dimension, double ridge, Extra... extra)
      : ridge(ridge), store(checked(dimension, ridge), ridge, extra...) {}

  static Index checked(Index dimension, double ridge) {
    if (dimension < 1) throw py::value_error(message("dim must be at least 1, got ", dimension));
    if (!(ridge >= 1e-100 && ridge <= 1e100)) {
      throw py::value_error(message("ridge must be positive, from 1e-100 to 1e100, got ", ridge));
    }
    return dimension;
  }

  double flops(Index rows) const {
    return 3 * std::pow(static_cast<double>(store.dimension()), 2) * static_cast<double>(rows);
  }

  void check_rows(const Rows& rows) const {
    if (rows.width() != store.dimension()) {
      throw std::invalid_argument(
          message("rows has ", rows.width(), " columns, but the dimension is ", store.dimension()));
    }
    for (Index t = 0; t < rows.count(); ++t) {
      if (rows.checked_length(t, "rows") <= 1e75 * std::sqrt(ridge)) continue;
      throw std::invalid_argument(message("row ", t, " is longer than 1e75 * sqrt(ridge)"));
    }
  }

  void update(py::handle source) {
    const PythonRows rows(source, "rows", PythonRows::kEither);
    guard.run(flops(rows->count()), [&](const InterruptCheck& check) {
      check_rows(*rows);
      for (Index done = 0; done < rows->count();) {
        if (check && done > 0) check();
        const Index taken = store.append(rows->slice(done, rows->count() - done));
        done += taken;
        count += taken;
      }
    });
  }

  // Transforms a vector, or each column of a matrix as numpy.linalg.solve does. `transform` gets
  // them as rows.
  template <class Transform>
  py::object apply(py::handle b, const Transform& transform) {
    const py::array array = py::isinstance<py::array>(b)
                                ? py::reinterpret_borrow<py::object>(b)
                                : py::module_::import("numpy").attr("asarray")(b);
    const bool is_vector = array.ndim() < 2;
    Matrix rows =
        is_vector ? Matrix(to_vector(array, "b").transpose()) : columns_to_rows(array, "b");
    if (rows.rows() > 0) check_vector(rows.row(0).transpose(), store.dimension(), "b");
    guard.run(flops(rows.rows()), [&](const InterruptCheck&) {
      if (rows.rows() > 0) transform(rows);
    });
    if (is_vector) return to_array(rows.row(0).transpose());
    return adopt_matrix(std::move(rows)).attr("T");
  }

  void transfer(const Archive& archive) {
    archive.field("rows_added", count);
    store.transfer(archive);
  }

  double ridge;
  Store store;
  Index count = 0;
  Guard guard;
};

template <class Self>
py::class_<Self> bind_incremental(py::module_& module, const char* name) {
  return py::class_<Self>(module, name, py::module_local())
      .def("update", &Self::update, py::arg("rows"),
           "G += g g' for one row g, or for each of many.")
      .def_property_readonly("dim", [](Self& self) { return self.store.dimension(); })
      .def_readonly("ridge", &Self::ridge)
      .def_property_readonly(
          "rows", [](Self& self) { return self.guard.run([&] { return self.count; }); },
          "The number of rows added, less those taken out.")
      .def("_export", [](Self& self) { return self.guard.export_state(self); })
      .def("_import",
           [](Self& self, const py::dict& arrays) { self.guard.import_state(self, arrays); });
}

void bind_cholesky(py::module_& module) {
  using Self = Incremental<RidgedFactor>;
  bind_incremental<Self>(module, "IncrementalCholesky")
      .def(
          "decay",
          [](Self& self, double rate) {
            self.guard.run(self.flops(1), [&](const InterruptCheck&) { self.store.decay(rate); });
          },
          py::arg("rate"),
          "Multiply the matrix by `rate`, and restore the ridge of one coordinate, each in turn.")
      .def(
          "downdate",
          [](Self& self, py::handle source) {
            const PythonRows rows(source, "rows", PythonRows::kEither);
            self.guard.run(self.flops(rows->count()), [&](const InterruptCheck& check) {
              self.check_rows(*rows);
              self.store.downdate(*rows, check);
              self.count = std::max<Index>(self.count - rows->count(), 0);
            });
          },
          py::arg("rows"), "G -= g g' for each row, or for none if that would lose definiteness.")
      .def(
          "leverage",
          [](Self& self, py::handle source) {
            const PythonRows rows(source, "rows", PythonRows::kEither);
            Vector values(rows->count());
            self.guard.run(self.flops(rows->count()), [&](const InterruptCheck&) {
              self.check_rows(*rows);
              self.store.factor().leverages(*rows, values);
            });
            return rows.is_vector() ? py::cast(values[0]) : py::object(to_array(values));
          },
          py::arg("rows"), "g' (ridge * I + G)^-1 g for one row g, or for each of many.")
      .def("_colour",
           [](Self& self, Array& normals) {
             const Index width = normals.shape(normals.ndim() - 1);
             Eigen::Map<Matrix> rows(normals.mutable_data(), normals.size() / width, width);
             self.guard.run(self.flops(rows.rows()), [&](const InterruptCheck&) {
               if (width != self.store.dimension()) throw std::invalid_argument("dim has changed");
               self.store.factor().colour(rows);
             });
           })
      .def(py::init<Index, double>(), py::arg("dim"), py::arg("ridge") = 1.0)
      .def(
          "solve",
          [](Self& self, py::handle b) {
            return self.apply(b, [&](Matrix& rows) { self.store.factor().solve_rows(rows); });
          },
          py::arg("b"), "(ridge * I + G)^-1 b, for a vector or the columns of a matrix.")
      .def(
          "logdet",
          [](Self& self) {
            return self.guard.run([&] { return self.store.factor().log_determinant(); });
          },
          "ln det(ridge * I + G).")
      .def(
          "grow",
          [](Self& self, Index dimension) {
            self.guard.run([&] {
              if (dimension < self.store.dimension()) {
                throw std::invalid_argument(
                    message("dim must be at least ", self.store.dimension(), ", got ", dimension));
              }
              self.store.grow(dimension);
            });
          },
          py::arg("dim"), "Add coordinates at the end, which were 0 in all the rows so far.");
}

void bind_eigh(py::module_& module) {
  using Self = Incremental<SpectralStore>;
  bind_incremental<Self>(module, "IncrementalEigh")
      .def(py::init([](Index dimension, double ridge) {
             return std::make_unique<Self>(dimension, ridge, Power::kInverseRoot);
           }),
           py::arg("dim"), py::arg("ridge") = 1.0)
      .def(
          "inv_sqrt",
          [](Self& self, py::handle b) {
            return self.apply(b, [&](Matrix& rows) { self.store.root_rows(rows, true); });
          },
          py::arg("b"), "(ridge * I + G)^-1/2 b, for a vector or the columns of a matrix.")
      .def(
          "sqrt",
          [](Self& self, py::handle b) {
            return self.apply(b, [&](Matrix& rows) { self.store.root_rows(rows, false); });
          },
          py::arg("b"), "(ridge * I + G)^1/2 b, for a vector or the columns of a matrix.")
      .def(
          "eigh",
          [](Self& self) {
            return to_numpy(self.guard.run(
                self.flops(self.store.dimension()),
                [&](const InterruptCheck&) { return Eigenpairs(self.store.eigenpairs()); }));
          },
          "The eigenvalues and eigenvectors of ridge * I + G, as numpy.linalg.eigh gives them.");
}

}  // namespace

void register_linalg(py::module_& module) {
  module.def("eigh_update", &update_eigenpairs, py::arg("eigenvalues"), py::arg("eigenvectors"),
             py::arg("g"),
             "The eigenpairs of A + g g' from those of A, all as numpy.linalg.eigh gives them.");
  bind_cholesky(module);
  bind_eigh(module);
}

}  // namespace varinorm::bindings
