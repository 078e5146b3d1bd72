// Running a script in one of the user's Pythons, with no shell.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "systems/io/text_lines.h"

namespace dpsinter {

// The interpreters to try: the one beside this program, which is that of its environment, and then
// those on PATH. Entries of PATH that stand for the working directory are left out.
std::vector<std::string> find_pythons();

class PythonProcess {
 public:
  // The script must take the working directory out of sys.path before it imports anything, because
  // only Python 3.11 and later can be told to leave it out.
  PythonProcess(const std::string& python, const std::string& script, const std::string& argument);
  PythonProcess(const PythonProcess&) = delete;
  PythonProcess& operator=(const PythonProcess&) = delete;
  ~PythonProcess() { finish(); }

  // Its standard output. It is empty if the interpreter could not be started.
  std::FILE* output() const { return output_.get(); }
  // Ends the process if it is still writing, and gives the end of its standard error.
  std::string finish();

 private:
  Stream output_;
  Stream messages_;
  pid_t id_ = 0;
};

}  // namespace dpsinter
