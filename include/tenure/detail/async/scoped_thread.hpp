#pragma once

#include <functional>
#include <stop_token>
#include <thread>
#include <utility>

#include <tenure/detail/os/thread.hpp>

namespace tenure::detail {

/// A library thread that is asked to stop, and joined, when this is destroyed.
class scoped_thread {
 public:
  scoped_thread(const char* name, std::function<void(const std::stop_token&)> body)
      : thread_{start_thread(name, [run = std::move(body), stop = stop_.get_token()] { run(stop); })} {}
  scoped_thread(const scoped_thread&) = delete;
  scoped_thread& operator=(const scoped_thread&) = delete;
  ~scoped_thread() {
    stop_.request_stop();
    thread_.join();
  }

 private:
  std::stop_source stop_;
  std::thread thread_;
};

}  // namespace tenure::detail
