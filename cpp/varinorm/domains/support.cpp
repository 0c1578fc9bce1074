#include "varinorm/domains/support.h"

#include <random>

namespace varinorm {

double estimate_largest_eigenvalue(const Metric& metric) {
  if (const auto weights = metric.diagonal()) return weights->maxCoeff();
  Vector x(metric.dimension()), image(x.size());
  std::minstd_rand random;
  for (double& entry : x) entry = static_cast<double>(random()) / std::minstd_rand::max() - 0.5;
  for (int step = 0; step < 4; ++step) {
    metric.multiply(x.normalized(), image);
    x = image;
  }
  return x.norm();
}

void transfer_indices(const Archive& archive, const std::string& name, std::vector<Index>& indices,
                      Index limit) {
  Index count = std::ssize(indices);
  archive.field(name + "_count", count, limit);
  indices.resize(count);
  Vector numbers = Eigen::Map<Eigen::VectorX<Index>>(indices.data(), count).cast<double>();
  archive.field(name, numbers);
  std::vector<bool> seen(limit);
  for (Index k = 0; k < count; ++k) {
    archive.require(numbers[k] >= 0 && numbers[k] < static_cast<double>(limit), name);
    indices[k] = static_cast<Index>(numbers[k]);
    archive.require(!seen[indices[k]], name);
    seen[indices[k]] = true;
  }
}

double length_of(const VectorView& x) {
  const double length = x.norm();
  return length > 1e-140 && length < 1e140 ? length : x.stableNorm();
}

}  // namespace varinorm
