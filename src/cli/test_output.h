// What `test` prints and writes. Its words and files are those of `dp test`, for the scripts that
// read them.
#pragma once

#include <map>

#include "core/file.h"
#include "measure/errors.h"

namespace dpsinter::cli {

std::string describe_errors(const Head& head, const Errors& errors, bool atomic);

// These are the files of -d: a header for each system, then rows of labels followed by predictions.
class Details {
 public:
  // It refers to the head.
  Details(const Head& head, std::string prefix, bool atomic);

  void begin_system(const std::string& name);
  void add(const Frame& frame, const Result& result);
  void commit();

 private:
  struct Open {
    explicit Open(const std::string& path);
    AtomicFile file;
    bool has_header = false;
  };

  void add_energy(const Frame& frame, const Result& result);
  void add_tensor(const Frame& frame, const Result& result);
  // A density of states or a property has a file for each frame.
  void add_list(const std::string& name, std::span<const double> label,
                std::span<const double> predicted);
  Open& file(const std::string& suffix);
  // A missing label is written as zeros.
  void write(const std::string& suffix, std::string_view symbol,
             const std::vector<std::string>& columns, std::span<const double> label,
             std::span<const double> predicted, double scale = 1);

  const Head& head_;
  std::string prefix_;
  bool atomic_;
  std::string system_;
  std::size_t frames_ = 0;
  std::map<std::string, Open> files_;
};

}  // namespace dpsinter::cli
