// A model for some of another's types.
#pragma once

#include <span>

#include "model/model.h"

namespace dpsinter {

// Type i of the result is type kept[i] of `model`. For atoms of those types the results are the
// same. It has no tables.
Model select_types(const Model& model, std::span<const std::size_t> kept);

// `selected` came from select_types() with the same arguments, and `kept` rises.
void copy_tables(const Model& model, std::span<const std::size_t> kept, Model& selected);

// `guarded` was reduced from the types `kept` of `whole`, in rising order. The result has all the
// types again and `whole` as its original, which takes every atom that is or sees one of the rest.
Model restore_types(Model guarded, std::span<const std::size_t> kept,
                    std::shared_ptr<const Model> whole);

// The type of each element. Fails on one that the model lacks.
std::vector<std::size_t> types_named(const Model& model, const std::vector<std::string>& names);

}  // namespace dpsinter
