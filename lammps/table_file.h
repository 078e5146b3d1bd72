// The file of a committee's deviations, on the rank that writes it.
#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "lammps.h"

namespace dpsinter_lammps {

class TableFile {
 public:
  // Fails, and leaves the file as it is, if it holds anything but deviations or if another
  // committee has it open.
  TableFile(LAMMPS_NS::LAMMPS* lmp, std::string path, bool append);

  void write_line(const std::string& line) const;

 private:
  [[noreturn]] void fail_to_write() const;

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

// Whether this process has opened that file before. A hybrid style that is given again makes its
// styles anew, so none of them can know.
bool was_opened_before(const std::string& path);

}  // namespace dpsinter_lammps
