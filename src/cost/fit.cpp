// Times span six decades and err by factors, so both they and the weights are fitted by their
// logarithms, which also keeps the weights positive. That takes some rounds of Gauss and Newton, in
// each of which the samples that are far off count less.

#include "cost/fit.h"

#include <Eigen/Cholesky>
#include <cmath>
#include <vector>

namespace pg_gpu::cost {
namespace {

using Eigen::ArrayXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr int rounds = 16;
constexpr double longest_step = 0.7;
// In natural logarithms: how far a sample usually errs, one weight strays from the others, and all
// of a machine's stray from the shipped ones.
constexpr double sample_spread = 0.4;
constexpr double weight_spread = 0.8;
constexpr double machine_spread = 1.5;
// After so many newer ones, a sample counts half.
constexpr double half_life = 64;

// The inverse of the covariance of weights that share one unknown factor.
MatrixXd prior_precision(Index size) {
  const double own = weight_spread * weight_spread;
  const double shared = machine_spread * machine_spread;
  const double overlap = shared / (own + static_cast<double>(size) * shared);
  return (MatrixXd::Identity(size, size) - MatrixXd::Constant(size, size, overlap)) / own;
}

}  // namespace

void fit(Model& model, const Model& prior, Subject subject, std::span<const Sample> samples) {
  std::vector<std::size_t> own_terms;
  for (std::size_t term = 0; term < term_count; ++term) {
    if (terms[term].subject == subject) own_terms.push_back(term);
  }
  const Index size = std::ssize(own_terms);
  // What the prior expects of each term, as a share of the time that was measured.
  MatrixXd shares(samples.size(), size);
  ArrayXd freshness(samples.size());
  for (Index i = 0; i < shares.rows(); ++i) {
    for (Index j = 0; j < size; ++j) {
      shares(i, j) = samples[i].work.amounts[own_terms[j]] * prior.nanoseconds[own_terms[j]] /
                     (samples[i].milliseconds * 1e6);
    }
    freshness[i] = std::exp2(-static_cast<double>(i) / half_life);
  }

  const MatrixXd precision = prior_precision(size);
  VectorXd shifts = VectorXd::Zero(size);
  for (int round = 0; round < rounds; ++round) {
    MatrixXd slopes = shares * shifts.array().exp().matrix().asDiagonal();
    const ArrayXd ratios = slopes.rowwise().sum().array().max(1e-12);
    slopes.array().colwise() /= ratios;
    const ArrayXd errors = ratios.log();
    const ArrayXd trust = freshness / (sample_spread * sample_spread + errors.square() / 3);
    const MatrixXd weighed = slopes.transpose() * trust.matrix().asDiagonal();
    const VectorXd step =
        (weighed * slopes + precision).llt().solve(weighed * errors.matrix() + precision * shifts);
    if (!step.allFinite()) break;
    shifts -= step * std::min(1.0, longest_step / step.lpNorm<Eigen::Infinity>());
    shifts = shifts.cwiseMax(-std::log(greatest_shift)).cwiseMin(std::log(greatest_shift));
  }
  for (Index j = 0; j < size; ++j) {
    model.nanoseconds[own_terms[j]] = prior.nanoseconds[own_terms[j]] * std::exp(shifts[j]);
  }
}

}  // namespace pg_gpu::cost
