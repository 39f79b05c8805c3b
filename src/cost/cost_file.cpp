#include "cost/cost_file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <limits>
#include <sstream>

namespace pg_gpu::cost {
namespace {

constexpr std::string_view format = "pg_gpu-costs-4";
constexpr std::string_view format_of_0_1_0 = "pg_gpu-costs-3";

using Numbers = std::array<double, term_count>;

std::string checksum_of(std::string_view bytes) {
  return std::to_string(XXH3_64bits(bytes.data(), bytes.size()));
}

std::string name_of(const TermDefinition& term) {
  return std::string(term.model) + '.' + std::string(term.feature);
}

void write_line(std::ostream& text, const Numbers& numbers) {
  for (const double each : numbers) text << ' ' << each;
  text << '\n';
}

void write_role(std::ostream& text, protocol::Role role, const Learner& learner) {
  text.precision(std::numeric_limits<double>::max_digits10);
  write_line(text << "role " << role, learner.model().nanoseconds);
  text.precision(std::numeric_limits<float>::max_digits10);
  for (const Subject subject : subjects) {
    for (std::size_t age = learner.samples(subject); age-- > 0;) {
      const auto [sample, predicted_ms] = learner.of_age(subject, age);
      write_line(text << "sample " << sample.milliseconds << ' ' << predicted_ms,
                 sample.work.amounts);
    }
  }
}

// One that a bound has let through in the past may still be no weight.
template <typename Target>
void set_weights(Target& target, const Numbers& weights) {
  for (std::size_t term = 0; term < term_count; ++term) {
    if (std::isnormal(weights[term]) && weights[term] > 0)
      target.set(static_cast<Term>(term), weights[term]);
  }
}

void add_sample(Learner& learner, const Learner::Observation& observation) {
  const Numbers& amounts = observation.sample.work.amounts;
  const auto* first = std::ranges::find_if(amounts, [](double amount) { return amount != 0; });
  if (first != amounts.end()) learner.restore(terms[first - amounts.begin()].subject, observation);
}

void read_text(std::istream& text, Learners& learners) {
  std::vector<std::size_t> columns;  // Each one's term, or term_count.
  const auto numbers = [&](std::istream& line) {
    Numbers found{};
    for (double number = 0; const std::size_t term : columns) {
      if (line >> number && term < term_count) found[term] = number;
    }
    return found;
  };
  Learner* learner = nullptr;
  for (std::string whole, word; std::getline(text, whole);) {
    std::istringstream line(whole);
    line >> word;
    if (word == "terms") {
      while (line >> word)
        columns.push_back(std::ranges::find(terms, word, name_of) - terms.begin());
    } else if (word == "frozen") {
      line >> learners.is_frozen;
    } else if (word == "prior") {
      set_weights(learners, numbers(line));
    } else if (protocol::Role role = 0; word == "role" && line >> role) {
      learner = learners.admit(role, 0);
      if (learner != nullptr) set_weights(*learner, numbers(line));
    } else if (Learner::Observation each; word == "sample" && learner != nullptr) {
      line >> each.sample.milliseconds >> each.predicted_ms;
      each.sample.work.amounts = numbers(line);
      add_sample(*learner, each);
    }
  }
}

constexpr std::array terms_since_0_1_0{Term::scan_vector_elements, Term::heap_vector_elements,
                                       Term::native_vector_elements,
                                       Term::native_detoasted_vectors};

// The other terms, in the order that they still have.
struct NumbersOf010 {
  static_assert(term_count == 80 + terms_since_0_1_0.size(), "a new term must be listed above");
  std::array<double, 80> numbers;

  Numbers widened() const {
    Numbers all{};
    for (std::size_t term = 0, next = 0; term < term_count; ++term) {
      if (std::ranges::count(terms_since_0_1_0, static_cast<Term>(term)) == 0)
        all[term] = numbers[next++];
    }
    return all;
  }
};

// The bytes of one object.
struct LearnerOf010 {
  struct Observation {
    NumbersOf010 work;
    double milliseconds;
    double predicted_ms;

    Learner::Observation widened() const {
      Learner::Observation present{{{}, milliseconds}, predicted_ms};
      present.sample.work.amounts = work.widened();
      return present;
    }
  };
  struct Observations {
    std::uint64_t count;
    std::array<Observation, 256> latest;
  };
  std::uint8_t is_frozen;
  NumbersOf010 prior;
  NumbersOf010 model;
  std::array<Observations, 4> observations;
};

bool read_bytes_of_0_1_0(std::string_view bytes, Learners& learners) {
  const auto old = std::make_unique<LearnerOf010>();
  if (bytes.size() != sizeof(*old)) return false;
  std::memcpy(static_cast<void*>(old.get()), bytes.data(), bytes.size());
  learners.is_frozen = old->is_frozen != 0;
  set_weights(learners, old->prior.widened());
  Learner& server = *learners.admit(protocol::server_role, 0);
  set_weights(server, old->model.widened());
  for (const auto& [count, latest] : old->observations) {
    for (std::uint64_t i = count - std::min<std::uint64_t>(count, latest.size()); i < count; ++i) {
      add_sample(server, latest[i % latest.size()].widened());
    }
  }
  return true;
}

}  // namespace

bool save(const Learners& learners, const std::string& path, const Machine& machine) {
  std::ostringstream text;
  text.precision(std::numeric_limits<double>::max_digits10);
  text << "terms";
  for (const TermDefinition& term : terms) text << ' ' << name_of(term);
  write_line(text << "\nfrozen " << learners.is_frozen << "\nprior", learners.prior().nanoseconds);
  for (const protocol::Role role : learners.roles()) write_role(text, role, learners.of(role));

  const std::string draft = path + ".tmp";
  std::ofstream file(draft, std::ios::binary);
  file << format << '\n'
       << machine.text() << '\n'
       << checksum_of(text.view()) << '\n'
       << text.view();
  file.close();
  return file && std::rename(draft.c_str(), path.c_str()) == 0;
}

Loaded load(const Model& shipped, const std::string& path, const Machine& machine) {
  Loaded loaded{std::make_unique<Learners>(shipped)};
  std::ifstream file(path, std::ios::binary);
  if (!file) return loaded;
  std::string version;
  std::string origin;
  std::string checksum;
  std::getline(std::getline(std::getline(file, version), origin), checksum);
  std::stringstream rest;
  rest << file.rdbuf();

  // 0.1.0 counted the machine's cores even where a container had fewer.
  const bool is_old = version == format_of_0_1_0;
  const bool is_from_here = is_old ? origin.starts_with(machine.device + ", ") &&
                                         origin.ends_with(", " + machine.processor)
                                   : origin == machine.text();
  if (version != format && !is_old) {
    loaded.fault = "it is damaged, or of another version";
  } else if (!is_from_here) {
    loaded.fault = "it is from other hardware";
  } else if (checksum != checksum_of(rest.view()) ||
             (is_old && !read_bytes_of_0_1_0(rest.view(), *loaded.learners))) {
    loaded.fault = "it is damaged";
  } else if (!is_old) {
    read_text(rest, *loaded.learners);
  }
  return loaded;
}

}  // namespace pg_gpu::cost
