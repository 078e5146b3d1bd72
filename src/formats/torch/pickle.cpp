#include "formats/torch/pickle.h"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

namespace dpsinter::torch {
namespace {

using formats::Json;

constexpr std::size_t max_objects = std::size_t{1} << 22;
constexpr std::size_t max_depth = 64;

enum class Meaning { dictionary, tensor, first_argument, storage, unread, script_class };

Meaning meaning_of(std::string_view name) {
  using enum Meaning;
  constexpr std::array<std::pair<std::string_view, Meaning>, 16> known = {{
      {"collections.OrderedDict", dictionary},
      {"torch._utils._rebuild_tensor_v2", tensor},
      {"torch._utils._rebuild_parameter", first_argument},
      {"torch.jit._pickle.restore_type_tag", first_argument},
      {"torch.jit._pickle.build_intlist", first_argument},
      {"torch.jit._pickle.build_doublelist", first_argument},
      {"torch.jit._pickle.build_boollist", first_argument},
      {"torch.jit._pickle.build_tensorlist", first_argument},
      {"torch.Size", first_argument},
      {"torch.device", first_argument},
      {"__builtin__.set", first_argument},
      {"builtins.set", first_argument},
      // NumPy's scalars occur in what a checkpoint records about its training.
      {"numpy.core.multiarray.scalar", unread},
      {"numpy._core.multiarray.scalar", unread},
      {"numpy.dtype", unread},
      {"_codecs.encode", unread},
  }};
  for (const auto& [known_name, meaning] : known) {
    if (name == known_name) return meaning;
  }
  if (name.starts_with("__torch__.")) return script_class;
  if (name.starts_with("torch.") && name.ends_with("Storage")) return Meaning::storage;
  fail("its pickle names {}, which is not a known part of a model; nothing in it was run",
       quote(name));
}

// Objects refer to each other by index, because a pickle can fill in one after it has shared it.
class Machine {
 public:
  explicit Machine(std::string_view bytes) : rest_(bytes) {}

  Json run() {
    for (char code = 0; (code = take(1)[0]) != '.';) {
      if (!push_scalar(code) && !build_container(code) && !use_stack(code)) {
        fail("its pickle has the opcode {:#04x}, which is not supported",
             static_cast<unsigned char>(code));
      }
    }
    return to_json(pop(), 0);
  }

 private:
  enum class Kind { scalar, global, list, dictionary, unread };
  struct Object {
    Kind kind;
    Json scalar;
    std::vector<std::size_t> items;  // For a dictionary, keys and values in turn.
  };

  [[noreturn]] static void corrupt() { fail("its pickle is cut short or corrupt"); }

  std::string_view take(std::size_t count) {
    if (count > rest_.size()) corrupt();
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::uint64_t little_endian(std::size_t bytes) {
    if (bytes > 8) fail("its pickle has an integer of {} bytes", bytes);
    std::uint64_t value = 0;
    const std::string_view digits = take(bytes);
    for (std::size_t i = bytes; i-- > 0;)
      value = value << 8 | static_cast<unsigned char>(digits[i]);
    return value;
  }

  Json signed_integer(std::size_t bytes) {
    const std::uint64_t value = little_endian(bytes);
    if (bytes == 0 || (value >> (8 * bytes - 1)) == 0) return value;
    return static_cast<std::int64_t>(value | ~std::uint64_t{0} << (8 * bytes - 1));
  }

  std::string line() {
    std::string text(take(rest_.find('\n')));
    take(1);
    return text;
  }

  std::size_t make(Object object) {
    if (objects_.size() == max_objects) fail("its pickle has over {} objects", max_objects);
    objects_.push_back(std::move(object));
    return objects_.size() - 1;
  }

  bool push(std::size_t object) {
    stack_.push_back(object);
    return true;
  }

  std::vector<std::size_t> pop(std::size_t count) {
    if (count > stack_.size() - (marks_.empty() ? 0 : marks_.back())) corrupt();
    std::vector<std::size_t> items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::size_t pop() { return pop(1)[0]; }

  std::size_t top() {
    push(pop());
    return stack_.back();
  }

  std::vector<std::size_t> pop_to_mark() {
    if (marks_.empty()) corrupt();
    std::vector<std::size_t> items = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  bool extend(Kind kind, const std::vector<std::size_t>& items) {
    Object& target = objects_[top()];
    if (target.kind != kind || (kind == Kind::dictionary && items.size() % 2 != 0)) corrupt();
    spend(items.size());
    target.items.insert(target.items.end(), items.begin(), items.end());
    return true;
  }

  void spend(std::size_t count) {
    work_ += count;
    if (work_ > 4 * max_objects) fail("its pickle stands for over {} values", 4 * max_objects);
  }

  bool push_scalar(char code) {
    const auto scalar = [&](Json value) { return push(make({Kind::scalar, std::move(value)})); };
    switch (code) {
      case 'N':
        return scalar(nullptr);
      case '\x88':
        return scalar(true);
      case '\x89':
        return scalar(false);
      case 'K':
        return scalar(little_endian(1));
      case 'M':
        return scalar(little_endian(2));
      case 'J':
        return scalar(signed_integer(4));
      case '\x8a':
        return scalar(signed_integer(little_endian(1)));
      case 'G':
        return scalar(std::bit_cast<double>(__builtin_bswap64(little_endian(8))));
      case 'X':
        return scalar(take(little_endian(4)));
      case '\x8c':
        return scalar(take(little_endian(1)));
      default:
        return false;
    }
  }

  bool build_container(char code) {
    const auto list = [&](std::vector<std::size_t> items) {
      return push(make({Kind::list, {}, std::move(items)}));
    };
    switch (code) {
      case ']':
      case ')':
        return list({});
      case '\x85':
        return list(pop(1));
      case '\x86':
        return list(pop(2));
      case '\x87':
        return list(pop(3));
      case 't':
        return list(pop_to_mark());
      case '}':
        return push(make({Kind::dictionary}));
      case 'a':
        return extend(Kind::list, pop(1));
      case 'e':
        return extend(Kind::list, pop_to_mark());
      case 's':
        return extend(Kind::dictionary, pop(2));
      case 'u':
        return extend(Kind::dictionary, pop_to_mark());
      case 'c': {
        std::string name = line() + '.';
        name += line();
        meaning_of(name);
        return push(make({Kind::global, name}));
      }
      case 'R':
      case '\x81':
        return push(call(pop(2)));
      case 'b':
        return set_state(pop());
      default:
        return false;
    }
  }

  bool use_stack(char code) {
    const auto recall = [&](std::uint64_t key) {
      const auto found = memo_.find(key);
      if (found == memo_.end()) corrupt();
      return push(found->second);
    };
    spend(1);
    switch (code) {
      case '\x80':
        take(1);
        return true;  // The protocol.
      case 'Q':
        top();
        return true;  // A storage stays the tuple that names it.
      case '(':
        marks_.push_back(stack_.size());
        return true;
      case 'q':
      case 'r': {
        const std::size_t object = top();
        memo_[little_endian(code == 'q' ? 1 : 4)] = object;
        return true;
      }
      case 'h':
        return recall(little_endian(1));
      case 'j':
        return recall(little_endian(4));
      default:
        return false;
    }
  }

  // What calling a known function or class would have given.
  std::size_t call(const std::vector<std::size_t>& function_and_arguments) {
    const Object& function = objects_[function_and_arguments[0]];
    const Object& arguments = objects_[function_and_arguments[1]];
    if (function.kind != Kind::global || arguments.kind != Kind::list) corrupt();
    const std::size_t count = arguments.items.size();
    const auto tagged = [&](const char* key, std::size_t value) {
      return make({Kind::dictionary, {}, {make({Kind::scalar, key}), value}});
    };
    switch (meaning_of(function.scalar.get_ref<const std::string&>())) {
      case Meaning::dictionary:
        if (count != 0) corrupt();
        return make({Kind::dictionary});
      case Meaning::tensor:
        if (count < 4) corrupt();
        return tagged(
            "@tensor",
            make({Kind::list, {}, {arguments.items.begin(), arguments.items.begin() + 4}}));
      case Meaning::first_argument:
        if (count == 0) corrupt();
        return arguments.items[0];
      case Meaning::script_class:
        return tagged("@class", function_and_arguments[0]);
      case Meaning::unread:
        return make({Kind::unread});
      case Meaning::storage:
        break;
    }
    corrupt();
  }

  // A TorchScript object's state is its attributes. That of anything else says nothing about a
  // model.
  bool set_state(std::size_t state) {
    const Object& target = objects_[top()];
    const bool scripted = target.kind == Kind::dictionary && !target.items.empty() &&
                          objects_[target.items[0]].scalar == "@class";
    if (!scripted || objects_[state].kind != Kind::dictionary) return true;
    return extend(Kind::dictionary, std::vector(objects_[state].items));
  }

  Json to_json(std::size_t index, std::size_t depth) {
    const Object& object = objects_[index];
    if (depth > max_depth) fail("its pickle is nested past the limit of {} levels", max_depth);
    spend(1 + (object.scalar.is_string() ? object.scalar.get_ref<const std::string&>().size() / 16
                                         : 0));
    if (object.kind == Kind::unread) return "(a NumPy value)";
    if (object.kind != Kind::list && object.kind != Kind::dictionary) return object.scalar;
    Json json = object.kind == Kind::list ? Json::array() : Json::object();
    for (std::size_t i = 0; i < object.items.size(); ++i) {
      Json item = to_json(object.items[i], depth + 1);
      if (object.kind == Kind::list) {
        json.push_back(std::move(item));
      } else {
        json[formats::to_key(item)] = to_json(object.items[++i], depth + 1);
      }
    }
    return json;
  }

  std::string_view rest_;
  std::vector<Object> objects_;
  std::vector<std::size_t> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint64_t, std::size_t> memo_;
  std::size_t work_ = 0;
};

}  // namespace

Json read_pickle(std::string_view bytes) { return Machine(bytes).run(); }

}  // namespace dpsinter::torch
