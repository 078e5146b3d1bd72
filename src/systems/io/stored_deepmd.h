// A system in DeePMD-kit's layout, read a few frames at a time.
#pragma once

#include "systems/io/deepmd.h"

namespace dpsinter {

using StoreOpener = std::function<std::unique_ptr<DataStore>()>;

std::unique_ptr<StoredSystem> open_deepmd(StoreOpener open);

}  // namespace dpsinter
