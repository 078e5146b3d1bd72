#include "tensorflow/text_graph.h"

#include <stdexcept>

#include "core/file.h"
#include "formats/tensorflow/read_graph.h"
#include "support/files.h"

namespace dpsinter::test {
namespace {

std::string opening_of(const std::string& name) { return "node {\n  name: \"" + name + "\"\n"; }

}  // namespace

TextGraph::TextGraph() : text_(read_file(fixture("models/text/model.pbtxt"), 1 << 20)) {}

Model TextGraph::read() const { return read_graph(text_); }

std::string TextGraph::error() const {
  return error_of([&] { read(); });
}

std::size_t TextGraph::find(const std::string& name) const {
  const std::size_t start = text_.find(opening_of(name));
  if (start == std::string::npos) throw std::logic_error("the fixture has no node " + name);
  return start;
}

std::size_t TextGraph::end_of(std::size_t start) const { return text_.find("\n}\n", start) + 3; }

TextGraph& TextGraph::edit(const std::string& name, const std::string& from,
                           const std::string& to) {
  const std::size_t start = find(name);
  const std::size_t at = text_.find(from, start);
  if (at >= end_of(start)) throw std::logic_error("node " + name + " has no " + from);
  text_.replace(at, from.size(), to);
  return *this;
}

TextGraph& TextGraph::remove(const std::string& name) {
  const std::size_t start = find(name);
  text_.erase(start, end_of(start) - start);
  return *this;
}

TextGraph& TextGraph::add(const std::string& name, const std::string& op,
                          const std::vector<std::string>& inputs, const std::string& attributes) {
  text_ += opening_of(name) + "  op: \"" + op + "\"\n";
  for (const std::string& input : inputs) text_ += "  input: \"" + input + "\"\n";
  text_ += attributes + "\n}\n";
  return *this;
}

TextGraph& TextGraph::set(const std::string& name, const std::string& tensor) {
  if (text_.find(opening_of(name)) != std::string::npos) remove(name);
  return add(name, "Const", {}, "attr { key: 'value' value { tensor { " + tensor + " } } }");
}

TextGraph& TextGraph::wrap(const std::string& name, const std::string& op,
                           const std::vector<std::string>& inputs, const std::string& attributes) {
  return edit(name, opening_of(name), opening_of("inner")).add(name, op, inputs, attributes);
}

}  // namespace dpsinter::test
