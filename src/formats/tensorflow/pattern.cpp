#include "formats/tensorflow/pattern.h"

#include <vector>

#include "core/text.h"

namespace dpsinter::tensorflow {
namespace {

Op op_named(std::string_view name) {
  using enum Op;
  static const std::map<std::string_view, Op> ops = {
      {"add", add},         {"apply", apply},       {"divide", divide},
      {"gram", gram},       {"maximum", maximum},   {"mean", mean},
      {"minimum", minimum}, {"multiply", multiply}, {"negate", negate},
      {"rsqrt", rsqrt},     {"select", select},     {"softmax", softmax},
      {"sqrt", sqrt},       {"square", square},     {"standardize", standardize},
      {"stretch", stretch}, {"subtract", subtract}, {"sum", sum}};
  return ops.at(name);
}

// Of the text between a call's brackets.
std::vector<std::string_view> split_arguments(std::string_view text) {
  std::vector<std::string_view> arguments;
  int depth = 0;
  for (std::size_t at = 0, start = 0; at <= text.size(); ++at) {
    const char c = at < text.size() ? text[at] : ',';
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    if (c != ',' || depth > 0) continue;
    arguments.push_back(trim(text.substr(start, at - start)));
    start = at + 1;
  }
  return arguments;
}

}  // namespace

bool Pattern::bind(const Term* term, std::string_view name) {
  if (const auto value = to_double(name)) return term->uniform() == value;
  const bool constant = name.starts_with('$');
  if (constant && !term->uniform()) return false;
  const Term* known = bound_.emplace(name, term).first->second;
  return constant ? known->uniform() == term->uniform() : known == term;
}

bool Pattern::match(const Term* term, std::string_view formula) {
  const std::size_t open = formula.find('(');
  if (open == std::string_view::npos) return bind(term, formula);
  const Op op = op_named(formula.substr(0, open));
  const auto arguments = split_arguments(formula.substr(open + 1, formula.size() - open - 2));
  if (term->op != op || term->inputs.size() != arguments.size()) return false;
  if (op >= Op::stretch && term->groups != rows_) return false;
  if ((op == Op::sum || op == Op::mean) && term->width != rows_) return false;

  const auto before = bound_;
  for (std::size_t turn = 0; turn < (op == Op::add || op == Op::multiply ? 2U : 1U); ++turn) {
    bool fits = true;
    for (std::size_t i = 0; fits && i < arguments.size(); ++i)
      fits = match(term->inputs[i ^ turn], arguments[i]);
    if (fits) return true;
    bound_ = before;
  }
  return false;
}

void Pattern::require(const Term* term, std::string_view formula, std::string_view expected) {
  if (!match(term, formula)) refuse(*term, expected);
}

}  // namespace dpsinter::tensorflow
