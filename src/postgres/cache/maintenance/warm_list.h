#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "protocol/warm_file.h"

namespace pg_gpu::postgres {

// Keeps a file of the cached tables and their columns, and loads them again when the server or an
// engine starts.
class WarmList {
 public:
  WarmList();

  // Called several times a second.
  void tend();
  bool is_warming() const { return is_warming_; }
  // At shutdown, when the engine may be gone already.
  void save();

 private:
  void warm();
  void notice_new_engine();

  std::vector<protocol::WarmTable> to_warm_;  // The last is the next.
  std::uint64_t engine_token_ = 0;
  std::chrono::steady_clock::time_point may_warm_again_at_;
  std::chrono::steady_clock::time_point news_at_;
  std::chrono::steady_clock::time_point ask_again_at_ =
      std::chrono::steady_clock::time_point::max();
  bool is_warming_ = true;
  std::multimap<protocol::TableKey, std::string> derivations_;
  std::map<protocol::TableKey, std::size_t> saved_;  // A hash of each table's attributes.
};

}  // namespace pg_gpu::postgres
