// Training on an NVIDIA GPU.
#pragma once

#include "engine/cuda/cuda_engine.h"
#include "train/learner.h"

namespace dpsinter::train {

// As make_cpu_learner(), for a model that the cuda engine covers. It keeps no traces. Fails unless
// the GPU agrees with the CPU engine on a small frame.
std::unique_ptr<Learner> make_cuda_learner(Model model, const LearnerOptions& options,
                                           cuda::Placement placement);

}  // namespace dpsinter::train
