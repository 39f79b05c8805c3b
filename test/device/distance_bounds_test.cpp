#include "kernels/row_steps/distance_bounds.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "support/local_engine.h"

namespace pg_gpu::support {
namespace {

using device::Lifetime;
using kernel::u64;
using Metric = kernel::BoundDistances::Metric;
using Vector = std::vector<float>;

struct Summation {
  std::size_t lanes;
  bool is_fused;
  bool is_reversed;

  float of_products(const Vector& left, const Vector& right) const {
    Vector sums(lanes);
    for (std::size_t step = 0; step < left.size(); ++step) {
      const std::size_t i = is_reversed ? left.size() - 1 - step : step;
      const volatile float product = left[i] * right[i];
      float& sum = sums[step % lanes];
      sum = is_fused ? std::fma(left[i], right[i], sum) : sum + product;
    }
    return std::accumulate(sums.begin(), sums.end(), 0.0F);
  }

  // The number whose key is bounded.
  double distance(Metric metric, const Vector& own, const Vector& target) const {
    Vector differences(own.size());
    std::ranges::transform(own, target, differences.begin(), std::minus());
    if (metric == Metric::euclidean) return of_products(differences, differences);
    const double product = of_products(own, target);
    if (metric == Metric::inner_product) return product;
    const double squares = double{of_products(own, own)} * of_products(target, target);
    return -std::clamp(product / std::sqrt(squares), -1.0, 1.0);
  }
};

// The vectors lie end to end, and so at all alignments.
std::vector<kernel::KeyRange> bounds_on_device(Metric metric, const std::vector<Vector>& vectors,
                                               const Vector& target) {
  const auto queue = shared_engine().engine().device().make_queue();
  const auto uploaded = [&](const auto& elements) {
    device::Buffer buffer = queue->allocate(std::span(elements).size_bytes(), Lifetime::work);
    queue->upload(buffer.data(), elements.data(), buffer.size());
    return buffer;
  };
  column::TextPool pool;
  std::vector<u64> addresses;
  addresses.reserve(vectors.size());
  for (const Vector& each : vectors) {
    std::string bytes(kernel::vector_header_bytes, '\xff');
    bytes.append(reinterpret_cast<const char*>(each.data()), each.size() * sizeof(float));
    addresses.push_back(pool.append(bytes));
  }
  const device::Buffer texts = uploaded(pool.bytes);
  for (u64& each : addresses) each += texts.address();
  const device::Buffer rows = uploaded(addresses);
  const device::Buffer placed = uploaded(target);
  const std::size_t count = vectors.size();
  std::vector<u64> keys(2 * count + 1);
  const device::Buffer written = uploaded(keys);
  double squares = 0;
  for (const double each : target) squares += each * each;
  queue->for_each_row(
      kernel::BoundDistances{rows.data<u64>(), placed.data<float>(), squares,
                             static_cast<kernel::u32>(target.size()), metric, false, false,
                             written.data<u64>(), written.data<u64>() + count,
                             written.data<u64>() + 2 * count},
      count);
  queue->download(keys.data(), written.data(), written.size());
  queue->wait();
  EXPECT_EQ(keys.back(), 0U);
  std::vector<kernel::KeyRange> bounds(count);
  for (std::size_t row = 0; row < count; ++row) bounds[row] = {keys[row], keys[count + row]};
  return bounds;
}

// Returns the width of the widest bounds.
u64 expect_bounded(const std::vector<Vector>& vectors, const Vector& target) {
  u64 widest = 0;
  for (const Metric metric : {Metric::euclidean, Metric::inner_product, Metric::cosine}) {
    const std::vector<kernel::KeyRange> bounds = bounds_on_device(metric, vectors, target);
    for (std::size_t row = 0; row < vectors.size(); ++row) {
      widest = std::max(widest, bounds[row].greatest - bounds[row].least);
      for (const Summation summation : {Summation{1, false, false}, Summation{1, true, false},
                                        Summation{1, false, true}, Summation{16, true, false}}) {
        const double distance = summation.distance(metric, vectors[row], target);
        const u64 key = std::isnan(distance) ? kernel::key_of_nan : kernel::key_of(distance);
        EXPECT_TRUE(bounds[row].least <= key && key <= bounds[row].greatest)
            << "metric " << static_cast<int>(metric) << ", " << target.size() << " dimensions, row "
            << row << ": " << distance;
      }
    }
  }
  return widest;
}

std::vector<Vector> drawn(std::size_t count, std::size_t dimensions, float least, float greatest) {
  std::mt19937 random(count + dimensions);
  std::uniform_real_distribution<double> element(least, greatest);
  std::vector<Vector> vectors(count, Vector(dimensions));
  for (Vector& each : vectors)
    std::ranges::generate(each, [&] { return static_cast<float>(element(random)); });
  return vectors;
}

TEST(DistanceBounds, AreNarrowForAnyDimensionsAndAlignment) {
  constexpr u64 keys_for_a_thousandth = (u64{1} << (kernel::BoundDistances::key_bits - 12)) / 1000;
  for (const std::size_t dimensions : {1, 2, 3, 15, 16, 17, 61, 62, 63, 64, 65, 257, 768}) {
    EXPECT_LT(expect_bounded(drawn(19, dimensions, 1, 2), drawn(1, dimensions, 3, 4)[0]),
              keys_for_a_thousandth);
    expect_bounded(drawn(19, dimensions, -1, 1), drawn(1, dimensions, -1, 1)[0]);
  }
}

// After the first term, each is about half of the sum's last place, and all round the same way.
TEST(DistanceBounds, HoldWhereEveryAdditionRoundsTheMost) {
  for (const std::size_t dimensions : {9, 768, 16'000}) {
    std::vector<Vector> vectors;
    for (const float small : {0x1.fffp-13F, 0x1.001p-12F, -0x1.fffp-13F, -0x1.001p-12F}) {
      vectors.emplace_back(dimensions, small);
      vectors.back()[0] = 1;
    }
    for (const Vector& target : vectors) expect_bounded(vectors, target);
    expect_bounded(vectors, Vector(dimensions, 0));
  }
}

TEST(DistanceBounds, HoldNearOverflowAndUnderflow) {
  const std::array sizes{0.0F,   1e-44F, 1e-38F, 3e-23F, 1e-22F, 1e-20F, 1e-19F,
                         1e-12F, 1.0F,   1e18F,  5e18F,  2e19F,  3e38F};
  std::vector<Vector> vectors;
  for (const float size : sizes)
    std::ranges::copy(drawn(3, 33, -size, size), std::back_inserter(vectors));
  for (const float size : sizes) expect_bounded(vectors, drawn(1, 33, -size, size)[0]);
}

}  // namespace
}  // namespace pg_gpu::support
