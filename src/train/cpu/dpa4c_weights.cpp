#include "train/cpu/dpa4c_weights.h"

#include "engine/cpu/blocks/dpa4c_shape.h"
#include "train/cpu/matrix.h"

namespace dpsinter::train {
namespace {

Matrix<double> as_matrix(std::span<const double> values, std::size_t columns) {
  Matrix<double> matrix;
  matrix.clear(values.size() / columns, columns);
  for (std::size_t row = 0; row < matrix.rows(); ++row)
    std::copy_n(&values[row * columns], columns, matrix[row]);
  return matrix;
}

// The radial net and the pair net are both gated: out = (silu(x·A) ∘ x·B) · W.
class GatedNetBack {
 public:
  GatedNetBack(const Layout& layout, double* gradient)
      : multiplier_(*cpu::find_kernels<double>("")), layout_(layout), gradient_(gradient) {}

  void forward(Matrix<double> input, const Array& entry, const Array& bias) {
    input_ = std::move(input);
    entry_ = &entry;
    const std::size_t rows = input_.rows();
    const std::size_t width = entry.shape[1] / 2;
    sums_.clear(rows, 2 * width);
    multiplier_.add({input_.view()}, {as_matrix(entry.values, 2 * width).view()}, sums_.view(),
                    {rows, entry.shape[0], 2 * width});
    hidden_.clear(rows, width);
    by_hidden_.clear(rows, width);
    gates_.clear();
    for (std::size_t row = 0; row < rows; ++row) {
      add_scaled(sums_[row], bias.values.data(), 1.0, bias.size());
      for (std::size_t i = 0; i < width; ++i) {
        gates_.push_back(activate({Activation::Kind::silu}, sums_[row][i]));
        hidden_[row][i] = gates_.back().value * sums_[row][width + i];
      }
    }
  }

  // Takes the gradient by the hidden layer times `exit`.
  void add_output(const Array& exit, Rows<double> by_output) {
    if (exit.empty()) return;
    add_to_weights(exit, hidden_, by_output);
    multiplier_.add({by_output}, {as_matrix(exit.values, exit.shape[1]).view(), true},
                    by_hidden_.view(), {hidden_.rows(), exit.shape[1], exit.shape[0]});
  }

  // Returns the gradient by the input.
  Matrix<double> backward() {
    const std::size_t width = hidden_.columns();
    for (std::size_t row = 0; row < sums_.rows(); ++row) {
      for (std::size_t i = 0; i < width; ++i) {
        const Dual gate = gates_[row * width + i];
        sums_[row][i] = by_hidden_[row][i] * gate.slope * sums_[row][width + i];
        sums_[row][width + i] = by_hidden_[row][i] * gate.value;
      }
    }
    add_to_weights(*entry_, input_, sums_.view());
    Matrix<double> by_input;
    by_input.clear(input_.rows(), input_.columns());
    multiplier_.add({sums_.view()}, {as_matrix(entry_->values, 2 * width).view(), true},
                    by_input.view(), {input_.rows(), 2 * width, input_.columns()});
    return by_input;
  }

 private:
  void add_to_weights(const Array& weights, const Matrix<double>& input, Rows<double> by_output) {
    multiplier_.add({input.view(), true}, {by_output},
                    {gradient_ + layout_.offset(weights), weights.shape[1]},
                    {weights.shape[0], input.rows(), weights.shape[1]});
  }

  Multiplier<double> multiplier_;
  const Layout& layout_;
  double* gradient_;
  const Array* entry_ = nullptr;
  Matrix<double> input_, sums_, hidden_, by_hidden_;
  std::vector<Dual> gates_;
};

class TablesBack {
 public:
  TablesBack(const Block& block, std::span<const ChebyshevPiece> profiles, const Layout& layout,
             double* gradient)
      : block_(block),
        family_(std::get<Dpa4c>(block.family)),
        profiles_(profiles),
        layout_(layout),
        gradient_(gradient),
        by_profiles_(profiles.size()) {}

  void add_invariant_weights(std::size_t type, const double* by_weight) {
    for (const Array* array : cpu::mixing_arrays(family_)) {
      if (array->empty()) continue;
      add_scaled(gradient_ + layout_.offset(*array), by_weight, 1.0, array->size());
      by_weight += array->size();
    }
    add_to_type(type, by_weight);
  }

  void add_pair(std::size_t centre, std::size_t neighbor, const dpa4c::PairMixing& mixing,
                const std::vector<std::vector<double>>& by_amplitudes) {
    const std::size_t channels = family_.channels;
    std::vector<double> by_mixing(channels * (2 + family_.modes));
    for (std::size_t piece = 0; piece < profiles_.size(); ++piece)
      add_piece(piece, mixing, by_amplitudes[piece], by_mixing);
    const std::array types = {centre, neighbor};
    const std::vector<double> input = take(block_.types.values, types).values;
    for (const std::size_t type : types) {
      add_to_type(type, &by_mixing[channels]);
      pair_types_.push_back(type);
    }
    pair_inputs_.insert(pair_inputs_.end(), input.begin(), input.end());
    const auto add_output = [&](double tanh) {
      const double by = by_mixing[by_pair_outputs_.size() % by_mixing.size()];
      by_pair_outputs_.push_back(by * dpa4c::pair_net_scale * (1 - tanh * tanh));
    };
    for (const double scale : mixing.scale) add_output(scale - 1);
    for (std::size_t c = 0; c < channels; ++c)
      add_output(mixing.shift[c] - input[c] - input[channels + c]);
    std::ranges::for_each(mixing.of_modes, add_output);
  }

  void finish() {
    if (pair_types_.empty()) return;
    finish_pair_net();
    finish_radial_net();
  }

 private:
  void add_to_type(std::size_t type, const double* by_embedding) {
    add_scaled(gradient_ + layout_.offset(block_.types.values) + type * family_.channels,
               by_embedding, 1.0, family_.channels);
  }

  // `by_mixing` is in the order of the pair net's outputs.
  void add_piece(std::size_t piece, const dpa4c::PairMixing& mixing, std::span<const double> by,
                 std::vector<double>& by_mixing) {
    if (by.empty()) return;
    const std::size_t channels = family_.channels;
    const std::size_t modes = family_.modes;
    by_profiles_[piece].resize(profiles_[piece].coefficients.size());
    add_scaled(&by_mixing[channels], by.data(), 1.0, channels);
    for (std::size_t k = 0; k < profiles_[piece].order; ++k) {
      const double* profile = &profiles_[piece].coefficients[k * (channels + modes)];
      double* by_profile = &by_profiles_[piece][k * (channels + modes)];
      for (std::size_t c = 0; c < channels; ++c) {
        const double own = by[k * channels + c];
        by_mixing[c] += own * profile[c];
        by_profile[c] += own * mixing.scale[c];
        for (std::size_t mode = 0; mode < modes; ++mode) {
          by_mixing[2 * channels + c * modes + mode] += own * profile[channels + mode];
          by_profile[channels + mode] += own * mixing.of_modes[c * modes + mode];
        }
      }
    }
  }

  void finish_pair_net() {
    GatedNetBack net(layout_, gradient_);
    net.forward(as_matrix(pair_inputs_, 2 * family_.channels), family_.pair_in, family_.pair_bias);
    net.add_output(family_.pair_out, as_matrix(by_pair_outputs_, family_.pair_out.shape[1]).view());
    const Matrix<double> by_input = net.backward();
    for (std::size_t i = 0; i < pair_types_.size(); ++i)
      add_to_type(pair_types_[i], by_input[i / 2] + i % 2 * family_.channels);
  }

  void finish_radial_net() {
    std::vector<double> nodes, by_values, by_frequency;
    for (std::size_t piece = 0; piece < profiles_.size(); ++piece) {
      if (by_profiles_[piece].empty()) continue;
      std::ranges::copy(profiles_[piece].nodes(), std::back_inserter(nodes));
      std::ranges::copy(profiles_[piece].to_nodes(by_profiles_[piece]),
                        std::back_inserter(by_values));
    }
    const std::size_t size = family_.basis_size;
    GatedNetBack net(layout_, gradient_);
    net.forward(as_matrix(dpa4c::radial_basis(block_, nodes, &by_frequency).value, size),
                family_.radial_in, {});
    const Matrix<double> by_output = as_matrix(by_values, family_.channels + family_.modes);
    net.add_output(family_.radial_out, by_output.view());
    net.add_output(family_.modes_out, by_output.view().from_column(family_.channels));
    const Matrix<double> by_basis = net.backward();
    double* out = gradient_ + layout_.offset(family_.frequencies);
    for (std::size_t i = 0; i < by_frequency.size(); ++i)
      out[i % size] += by_basis[i / size][i % size] * by_frequency[i];
  }

  const Block& block_;
  const Dpa4c& family_;
  std::span<const ChebyshevPiece> profiles_;
  const Layout& layout_;
  double* gradient_;
  std::vector<std::vector<double>> by_profiles_;  // A piece that no edge used has none.
  // These have the rows of the pair net, one for each pair of types.
  std::vector<std::size_t> pair_types_;
  std::vector<double> pair_inputs_, by_pair_outputs_;
};

}  // namespace

template <typename T>
void add_dpa4c_gradient(const cpu::Dpa4cTables<T>& tables, const cpu::Dpa4cGradient& by_tables,
                        const Layout& layout, double* gradient) {
  TablesBack back(tables.block, tables.profiles, layout, gradient);
  for (const auto& [type, by] : by_tables.weights) back.add_invariant_weights(type, by.data());
  for (const auto& [types, by] : by_tables.amplitudes)
    back.add_pair(types.first, types.second, tables.find(types.first, types.second)->mixing, by);
  back.finish();
}

template void add_dpa4c_gradient(const cpu::Dpa4cTables<float>&, const cpu::Dpa4cGradient&,
                                 const Layout&, double*);
template void add_dpa4c_gradient(const cpu::Dpa4cTables<double>&, const cpu::Dpa4cGradient&,
                                 const Layout&, double*);

}  // namespace dpsinter::train
