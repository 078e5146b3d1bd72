// Every kernel, in the order that gives each its number.
#pragma once

#include <array>
#include <type_traits>

#include "engine/cuda/kernels/columns.h"
#include "engine/cuda/kernels/layers.h"
#include "engine/cuda/kernels/lone.h"
#include "engine/cuda/kernels/novelty.h"
#include "engine/cuda/kernels/training.h"

namespace dpsinter::cuda {

template <typename... Kernels>
struct KernelList {
  static constexpr std::array sizes = {sizeof(Kernels)...};

  // The sizes of their arguments, to tell a module of another build.
  static constexpr Counter fingerprint() {
    Counter sum = 0;
    for (const Counter size : {Counter{sizeof(Kernels)}...}) sum = 1009 * sum + size;
    return sum;
  }

  template <typename Kernel>
  static constexpr Index number() {
    static_assert((std::is_same_v<Kernel, Kernels> || ...));
    Index count = 0;
    (void)((std::is_same_v<Kernel, Kernels> || (++count, false)) || ...);
    return count;
  }
};

template <typename... T>
using KernelsIn =
    KernelList<CountAtoms, PlaceBins, PlaceAtoms, FindEdges, ReadEdges, Select, SumPairs, Clear,
               SumMoments<T, false>..., SumMoments<T, true>..., SpreadMoments<T>..., ListLone<T>...,
               SetVariable<T>..., SampleSpline<T>..., Gate<T>..., GateBack<T>..., SumLone<T>...,
               SpreadLone<T>..., SeedLone<T>..., Describe<T>..., DescribeBack<T>...,
               FillColumns<T>..., SumColumns<T>..., LayerForward<T>..., LayerBack<T>..., Adam<T>...,
               FinishEnergies<T>..., AddForces<T>..., Displace<T>..., SeedLoss<T>..., Screen<T>...,
               NoveltyBack<T>...>;
using AllKernels = KernelsIn<float, double>;

}  // namespace dpsinter::cuda
