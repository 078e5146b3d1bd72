#include "model/guard.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/log.h"
#include "core/text.h"
#include "model/checks.h"
#include "model/select_types.h"

namespace dpsinter {
namespace {

void validate_region(const Guard::Region& region, const Model& model) {
  if (region == Guard::Region()) return;
  require_count("the number of directions", region.centre.size(), model_limits::width);
  require_shape("the centre", region.centre, {region.centre.size()});
  require_shape("the array of axes", region.axes, {model.descriptor_size(), region.centre.size()});
  const std::size_t parameters = model.fparam.size() + model.aparam.size();
  if (region.low.size() != parameters || region.high.size() != parameters)
    fail("it needs a range for each of {} parameters", parameters);
}

void validate_original(const Model& original, const Model& model) {
  if (original.guard || original.long_range) fail("it has a guard or a long-range part of its own");
  validate(original);
  const auto same_slots = [](const Block& a, const Block& b) {
    return a.range() == b.range() && a.sel == b.sel;
  };
  if (original.ntypes != model.ntypes || original.type_map != model.type_map ||
      original.fparam != model.fparam || original.aparam != model.aparam ||
      original.max_neighbors != model.max_neighbors ||
      !std::ranges::equal(original.blocks, model.blocks, same_slots))
    fail("its types, cutoffs, sel or parameters are not those of the reduced model");
  const Head& head = model.head();
  if (original.head().kind != head.kind || original.head().width != head.width)
    fail("it does not give {}", describe_output(head));
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    if (original.head().skips(type) != head.skips(type))
      fail("only one of the two selects type {}", type);
  }
}

Model reduced_part(Model model) {
  std::vector<std::size_t> known;
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    if (model.guard.value().regions[type].known()) known.push_back(type);
  }
  model.guard.reset();
  std::erase_if(model.history, [](const Step& step) { return step.algorithm == "guard"; });
  if (known.size() == model.ntypes) return model;
  if (model.type_map.empty())
    fail("its reduced part lacks some types, and the rest have no names to tell them by");
  Model part = select_types(model, known);
  copy_tables(model, known, part);
  log_warning("the reduced part has only the elements {}", fmt::join(part.type_map, " "));
  return part;
}

}  // namespace

bool Guard::operator==(const Guard& other) const {
  return regions == other.regions && closest == other.closest &&
         (original == other.original || *original == *other.original);
}

void for_each_array(Guard& guard, const std::function<void(const std::string&, Array&)>& visit) {
  visit("guard.closest", guard.closest);
  for (std::size_t type = 0; type < guard.regions.size(); ++type) {
    Guard::Region& region = guard.regions[type];
    visit(fmt::format("guard.{}.axes", type), region.axes);
    visit(fmt::format("guard.{}.centre", type), region.centre);
    visit(fmt::format("guard.{}.low", type), region.low);
    visit(fmt::format("guard.{}.high", type), region.high);
  }
}

void validate_guard(const Model& model) {
  Guard guard = model.guard.value();
  if (guard.regions.size() != model.ntypes ||
      std::ranges::none_of(guard.regions, &Guard::Region::known))
    fail("it needs a region for each of {} types, and one that is not empty", model.ntypes);
  for (std::size_t type = 0; type < model.ntypes; ++type)
    with_context(fmt::format("type {}", type),
                 [&] { validate_region(guard.regions[type], model); });
  for_each_array(guard, [](const std::string& name, const Array& array) {
    if (!std::ranges::all_of(array.values, [](double value) { return std::isfinite(value); }))
      fail("{} holds a value that is not finite", name);
  });
  require_shape("the array of distances", guard.closest, {model.ntypes, model.ntypes});
  for (const double distance : guard.closest.values) {
    if (distance < 0 || distance > model.rcut())
      fail("it has the distance {}, expected 0 to the cutoff", distance);
  }
  with_context("its original", [&] { validate_original(*guard.original, model); });
}

Model with_original_changed(Model model, const std::function<Model(Model)>& change) {
  std::optional<Guard> guard = std::exchange(model.guard, std::nullopt);
  model = change(std::move(model));
  if (guard) guard->original = std::make_shared<const Model>(change(*guard->original));
  model.guard = std::move(guard);
  return model;
}

bool only_watches(const Model& model) {
  if (!model.guard) return false;
  const Model& original = *model.guard->original;
  return model.heads == original.heads && model.blocks == original.blocks &&
         model.type_input == original.type_input && model.short_range == original.short_range;
}

bool is_reduced(const Model& model) {
  return std::ranges::any_of(model.history, [](const Step& step) {
    return step.algorithm == "radial_rank" || step.algorithm == "prune" ||
           step.algorithm == "low_rank";
  });
}

void refuse_guard(const Model& model, std::string_view work) {
  if (!model.guard) return;
  fail("it has a guard, which {} cannot keep; take one part out first, with convert-backend --part",
       work);
}

Model original_of(const Model& model) {
  Model original = model.guard ? *model.guard->original : model;
  original.long_range = model.long_range;
  return original;
}

Model without_guards(const Model& model) {
  Model original = original_of(model);
  if (auto& part = original.long_range)
    part->centres = std::make_shared<const Model>(original_of(*part->centres));
  return original;
}

Model take_part(Model model, std::string_view part, std::string_view work) {
  if (!part.empty() && part != "reduced" && part != "original")
    fail("the part is {}, expected reduced or original", quote(part));
  if (!model.guard) {
    if (part == "original" && is_reduced(model)) fail("it has no guard, and so holds no original");
    return part == "original" ? without_guards(model) : model;
  }
  if (only_watches(model)) return original_of(model);
  if (part.empty()) {
    fail(
        "it has a guard, which {} cannot keep. Add --part original for the whole model, or --part "
        "reduced for the fast one, which is right only in conditions like those of its frames",
        work);
  }
  return part == "original" ? without_guards(model) : reduced_part(std::move(model));
}

}  // namespace dpsinter
