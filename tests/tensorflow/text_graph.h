// The text fixture, with edits: what a fork of DeePMD-kit or a damaged file might hold.
#pragma once

#include <string>
#include <vector>

#include "model/model.h"

namespace dpsinter::test {

class TextGraph {
 public:
  TextGraph();

  const std::string& text() const { return text_; }
  Model read() const;
  std::string error() const;

  // Replaces the first `from` in the text of node `name`. Both must be there.
  TextGraph& edit(const std::string& name, const std::string& from, const std::string& to);
  TextGraph& remove(const std::string& name);
  TextGraph& add(const std::string& name, const std::string& op,
                 const std::vector<std::string>& inputs, const std::string& attributes = "");
  // Adds the Const node `name`, or replaces it. `tensor` is the inside of a tensor message.
  TextGraph& set(const std::string& name, const std::string& tensor);
  // Renames node `name` to "inner" and puts a new one in its place.
  TextGraph& wrap(const std::string& name, const std::string& op,
                  const std::vector<std::string>& inputs, const std::string& attributes = "");

 private:
  std::size_t find(const std::string& name) const;
  std::size_t end_of(std::size_t start) const;

  std::string text_;
};

}  // namespace dpsinter::test
