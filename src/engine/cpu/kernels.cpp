// Compiles the kernels once for each instruction set, and finds the ones that this CPU runs.
#include "engine/cpu/kernels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "engine/cpu/force_sums.h"

// Beside the compiler's baseline, which on 64-bit Arm is NEON, only these are worth their build
// time. The kernels keep vectors in arrays, which rules out the scalable instruction sets.
#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_EMU128 | HWY_SCALAR))
#else
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#define HWY_COMPILE_ONLY_STATIC
#endif

// The first is for loops over registers, which must vanish. Instrumented code would take minutes to
// unroll.
#ifdef DPSINTER_SANITIZE
#define DPSINTER_UNROLL
#define DPSINTER_UNROLL_BY_4
#else
#define DPSINTER_UNROLL _Pragma("GCC unroll 16")
#define DPSINTER_UNROLL_BY_4 _Pragma("GCC unroll 4")
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/kernels.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace dpsinter::cpu {
namespace HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vec = hn::Vec<Tag<T>>;
template <typename T>
constexpr std::size_t lanes = hn::MaxLanes(Tag<T>());

template <typename T>
HWY_INLINE T sum_of(Vec<T> v) {
  return hn::GetLane(hn::SumOfLanes(Tag<T>(), v));
}

// With zeros from lane `count` on.
template <typename T>
HWY_INLINE Vec<T> first_of(std::size_t count, Vec<T> v) {
  return hn::IfThenElseZero(hn::FirstN(Tag<T>(), count), v);
}

template <typename T>
HWY_INLINE void add_product(Vec<T> a, Vec<T> b, T* sum) {
  hn::StoreU(hn::MulAdd(a, b, hn::LoadU(Tag<T>(), sum)), Tag<T>(), sum);
}

#include "engine/cpu/simd/layers-inl.h"
#include "engine/cpu/simd/matrix-inl.h"
#include "engine/cpu/simd/polynomial-inl.h"
#include "engine/cpu/simd/quads-inl.h"
// These use the ones above.
#include "engine/cpu/simd/attention-inl.h"
#include "engine/cpu/simd/curves-inl.h"
#include "engine/cpu/simd/descriptor-inl.h"
#include "engine/cpu/simd/edges-inl.h"
#include "engine/cpu/simd/lanes-inl.h"
#include "engine/cpu/simd/moments-inl.h"
#include "engine/cpu/simd/novelty-inl.h"
#include "engine/cpu/simd/training-inl.h"
#include "engine/cpu/simd/triplets-inl.h"

template <typename T>
constexpr Kernels<T> kernels = {
    .name = HWY_TARGET == HWY_AVX3   ? "avx512"
            : HWY_TARGET == HWY_AVX2 ? "avx2"
            : HWY_TARGET == HWY_SSE4 ? "sse4"
            : HWY_ARCH_ARM_A64       ? "neon"
                                     : "portable",
    .lanes = lanes<T>,
    .multiply = multiply<T>,
    .pack = pack<T>,
    .dot = dot<T>,
    .wide_dots = wide_dots<T>,
    .activate = activate<T>,
    .scale_rows = scale_rows<T>,
    .add_rows = add_rows<T>,
    .round_rows = round_rows<T>,
    .place_edges = place_edges<T>,
    .pick_edges = pick_edges<T>,
    .add_moments = add_moments<T>,
    .moments_to_features = moments_to_features<T>,
    .features_to_moments = features_to_moments<T>,
    .read_moments = read_moments<T>,
    .scatter = scatter<T>,
    .polynomial = polynomial<T>,
    .blend = blend<T>,
    .add_edge = add_edge<T>,
    .read_edge = read_edge<T>,
    .describe = describe<T>,
    .describe_back = describe_back<T>,
    .centre_rows = centre_rows<T>,
    .pick_close = pick_close<T>,
    .products = products<T>,
    .products_back = products_back<T>,
    .add_powers = add_powers<T>,
    .read_powers = read_powers<T>,
    .normalize = normalize<T>,
    .normalize_back = normalize_back<T>,
    .layer_norm = layer_norm<T>,
    .layer_norm_back = layer_norm_back<T>,
    .attend = attend<T>,
    .attend_back = attend_back<T>,
    .activate_twice = activate_twice<T>,
    .add_outer = add_outer<T>,
    .add_outer_back = add_outer_back<T>,
    .add_terms = add_terms<T>,
    .read_terms = read_terms<T>,
    .pair_up = pair_up<T>,
    .multiplies_pairs = multiplies_pairs<T>,
    .adam = adam<T>,
    .by_lane = {.add_shell = add_shell<T>,
                .invariants = invariants<T>,
                .invariants_back = invariants_back<T>,
                .shell_back = shell_back<T>,
                .shell_gradient = shell_gradient<T>,
                .lanes_to_rows = lanes_to_rows<T>,
                .rows_to_lanes = rows_to_lanes<T>},
    .saturate = saturate<T>,
};
static_assert(lanes<float> <= max_lanes);

}  // namespace HWY_NAMESPACE
}  // namespace dpsinter::cpu
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dpsinter::cpu {
namespace {

template <typename T>
std::vector<const Kernels<T>*> available() {
  std::vector<const Kernels<T>*> found;
  const auto add = [&](std::int64_t target, const Kernels<T>* kernels) {
    const bool runs = target == HWY_STATIC_TARGET || (hwy::SupportedTargets() & target) != 0;
    if (runs && std::ranges::count(found, kernels) == 0) found.push_back(kernels);
  };
#if HWY_TARGETS & HWY_AVX3
  add(HWY_AVX3, &N_AVX3::kernels<T>);
#endif
#if HWY_TARGETS & HWY_AVX2
  add(HWY_AVX2, &N_AVX2::kernels<T>);
#endif
#if HWY_TARGETS & HWY_SSE4
  add(HWY_SSE4, &N_SSE4::kernels<T>);
#endif
  add(HWY_STATIC_TARGET, &HWY_STATIC_DISPATCH(kernels<T>));
  return found;
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Kernels<float>* kernels : available<float>()) names.emplace_back(kernels->name);
  return names;
}

template <typename T>
const Kernels<T>* find_kernels(std::string_view instruction_set) {
  for (const Kernels<T>* kernels : available<T>()) {
    if (instruction_set.empty() || instruction_set == kernels->name) return kernels;
  }
  return nullptr;
}

template const Kernels<float>* find_kernels(std::string_view);
template const Kernels<double>* find_kernels(std::string_view);

}  // namespace dpsinter::cpu
#endif
