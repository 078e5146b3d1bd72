#include "train/input/split_tasks.h"

#include "core/text.h"

namespace dpsinter::train {
namespace {

constexpr std::size_t most_tasks = 256;

// Takes a section with an entry for each head out of its owner. An absent one is empty.
Json take_entries(Json& owner, const std::string& path, const Json& heads) {
  const std::string key = path.substr(path.rfind('.') + 1);
  if (!owner.contains(key)) return Json::object();
  Json entries = owner[key].is_null() ? Json::object() : std::move(owner[key]);
  owner.erase(key);
  if (!entries.is_object()) fail("{} must hold keys and values", path);
  for (const auto& entry : entries.items()) {
    if (!heads.is_null() && !heads.contains(entry.key()))
      fail("{} has {}, which is no head of model.model_dict", path, quote(entry.key()));
  }
  return entries;
}

// Puts a part of `shared_dict` in the place of its name, and returns that name.
std::string take_shared(Json& model, const std::string& part, const Json& shared) {
  if (!model.contains(part) || !model[part].is_string()) return {};
  std::string key = model[part];
  if (key.ends_with(":0")) key.resize(key.size() - 2);
  if (!shared.contains(key) && key.find(':') != std::string::npos)
    fail("its {} is {}, but only a whole one can be shared", part, quote(key));
  if (!shared.contains(key)) fail("its {} is {}, which model.shared_dict lacks", part, quote(key));
  model[part] = shared[key];
  return key;
}

class Splitter {
 public:
  explicit Splitter(Json input) : common_(std::move(input)) {
    models_ = take_entries(common_["model"], "model.model_dict", {});
    shared_ = take_entries(common_["model"], "model.shared_dict", {});
    losses_ = take_entries(common_, "loss_dict", models_);
    data_ = take_entries(common_["training"], "training.data_dict", models_);
    weights_ = take_entries(common_["training"], "training.model_prob", models_);
    epochs_ = take_entries(common_["training"], "training.num_epoch_dict", models_);
    if (models_.empty() || models_.size() > most_tasks)
      fail("model.model_dict must hold 1 to {} heads", most_tasks);
    if (!weights_.empty() && !epochs_.empty())
      fail("training.model_prob cannot go with num_epoch_dict");
  }

  std::vector<TaskInput> split() const {
    std::vector<TaskInput> tasks;
    for (const auto& entry : models_.items()) {
      const std::string& name = entry.key();
      if (split_words(name) != std::vector<std::string_view>{name} || name.starts_with('#'))
        fail("model.model_dict has the head {}, expected one word", quote(name));
      tasks.push_back(with_context("the head " + quote(name), [&] { return task(name); }));
    }
    return tasks;
  }

 private:
  TaskInput task(const std::string& name) const {
    TaskInput task{common_, {name}};
    if (!models_[name].is_object()) fail("its model must hold keys and values");
    if (!data_.contains(name) || !data_[name].is_object())
      fail("training.data_dict has no data for it");
    Json& model = task.input["model"];
    model.update(models_[name]);
    take_shared(model, "type_map", shared_);
    task.descriptor_key = take_shared(model, "descriptor", shared_);
    task.fitting_key = take_shared(model, "fitting_net", shared_);
    for (const Json& alias : model.value("model_branch_alias", Json::array())) {
      if (!alias.is_string()) fail("model_branch_alias must be a list of names");
      task.branch.aliases.push_back(alias);
    }
    task.input["training"].update(data_[name]);
    if (losses_.contains(name)) task.input["loss"] = losses_[name];
    if (!epochs_.empty()) task.input["training"]["numb_epoch"] = epochs_.value(name, Json());
    if (weights_.empty()) return task;
    const Json weight = weights_.value(name, Json(0));
    if (!weight.is_number() || weight < 0 || weight > 1e100)
      fail("its training.model_prob must be a number from 0");
    task.weight = weight;
    return task;
  }

  Json common_, models_, shared_, losses_, data_, weights_, epochs_;
};

}  // namespace

std::vector<TaskInput> split_tasks(const Json& input) {
  if (!input.contains("model") || !input["model"].contains("model_dict") ||
      input["model"]["model_dict"].is_null())
    return {};
  return Splitter(input).split();
}

}  // namespace dpsinter::train
