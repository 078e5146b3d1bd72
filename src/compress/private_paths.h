// A model that is passed on must not tell where its maker keeps data and other models.
#pragma once

#include "model/model.h"

namespace dpsinter {

// The recorded training input loses the parts that name files, a recorded search loses its systems,
// and a teacher keeps only the name of its file. The model's numbers do not change.
Model without_paths(Model model);

}  // namespace dpsinter
