// se_e3 on the CPU.
//
// As in RadialSum, a centre's triplets are first summed into moments Σ t^power, one set for each
// interval and sign. One matrix product with the table then serves them all, and on the way back
// its transpose gives one short polynomial for each set. Triplets are found again there, which is
// cheaper than keeping them.
#include <cmath>

#include "engine/cpu/blocks/families.h"
#include "engine/cpu/packed_function.h"
#include "engine/pair_geometry.h"

namespace dpsinter::cpu {
namespace {

// The table of two types of neighbour, with rows [interval][sign][power].
template <typename T>
struct TripletTable {
  TripletTable(const Kernels<T>& kernels, const PackedFunction<T>& own, std::size_t a,
               std::size_t b, std::size_t channels)
      : function(&own), first(a), second(b) {
    const PackedTable<T>& table = own.table();
    const std::size_t order = table.order();
    const auto coefficient = [&](std::size_t row, std::size_t m) {
      return table.coefficients(row / order % 2, row / order / 2)[row % order][m];
    };
    depth = 2 * table.intervals() * order;
    values = {kernels, depth, channels, coefficient};
    slopes = {kernels, channels, depth, [&](std::size_t m, std::size_t row) {
                const auto power = static_cast<T>((row + 1) % order);
                const T scale = (row / order % 2 == 0 ? 1 : -1) * table.scale(row / order / 2);
                return power == 0 ? 0 : power * scale * coefficient(row + 1, m);
              }};
  }

  const PackedFunction<T>* function;
  std::size_t first;
  std::size_t second;
  std::size_t depth;
  PackedMatrix<T> values;
  PackedMatrix<T> slopes;  // Transposed, and of the derivatives by x.
};

template <typename T>
class ThreeBodyEncoder final : public Encoder<T> {
 public:
  ThreeBodyEncoder(const Block& block, const EncoderContext<T>& context)
      : block_(block), kernels_(context.kernels), functions_(block, context, TableUse::points) {}

  void prepare(const std::vector<std::size_t>& types, int threads) override {
    functions_.prepare(types, threads);
    tables_.clear();
    for (const std::size_t a : types) {
      for (const std::size_t b : types) {
        if (const auto* function = functions_.find(a, b))
          tables_.emplace_back(kernels_, *function, a, b, block_.channels);
      }
    }
  }

  std::unique_ptr<EncoderPass<T>> make_pass() const override {
    return std::make_unique<Pass>(*this);
  }

 private:
  class Pass;

  const Block& block_;
  const Kernels<T>& kernels_;
  PackedFunctions<T> functions_;
  std::vector<TripletTable<T>> tables_;
};

template <typename T>
class ThreeBodyEncoder<T>::Pass final : public EncoderPass<T> {
 public:
  explicit Pass(const ThreeBodyEncoder& shared)
      : shared_(shared), block_(shared.block_), kernels_(shared.kernels_) {}

  void forward(std::size_t type, const EdgeBatch<T>& edges, Rows<T> features) override {
    list_edges(type, edges);
    const Rows<T> vectors = rows_in(vectors_, 3, pairs_.size());
    for (std::size_t j = 0; j < pairs_.size(); ++j) {
      for (std::size_t k = 0; k < 3; ++k) vectors[k][j] = static_cast<T>(pairs_[j].row[k + 1]);
    }
    std::fill(features[0], features[4 * rows_], T{0});
    depths_.clear();
    for (const TripletTable<T>& table : shared_.tables_) add_table(table, scalar_parts(features));
  }

  void backward(const EdgeBatch<T>& edges, Rows<T> grad_features, ForceSums& forces) override {
    const Rows<T> grad_vector = rows_in(grad_vectors_, 3, pairs_.size());
    std::fill_n(grad_vector.data, 3 * grad_vector.stride, T{0});
    for (std::size_t index = 0; index < depths_.size(); ++index)
      read_table(shared_.tables_[index], depths_[index], scalar_parts(grad_features), grad_vector);
    for (std::size_t row = 0, j = 0; row < rows_; ++row) {
      for (; j < starts_[(row + 1) * block_.ntypes]; ++j) {
        const Vec3 gradient =
            pairs_[j].backward({{0, grad_vector[0][j], grad_vector[1][j], grad_vector[2][j]}});
        forces.add_edge(edges.centres()[row], sites_[j], pairs_[j].offset, gradient);
      }
    }
  }

 private:
  // The features of this family have no vector part.
  static Rows<T> scalar_parts(Rows<T> features) { return {features.data, 4 * features.stride}; }

  // Triplets need all the edges of a centre side by side, whatever their types.
  void list_edges(std::size_t type, const EdgeBatch<T>& edges) {
    rows_ = edges.rows();
    sites_.clear();
    pairs_.clear();
    starts_.assign(1, 0);
    for (std::size_t row = 0; row < rows_; ++row) {
      for (std::size_t neighbor = 0; neighbor < block_.ntypes; ++neighbor) {
        const TypePair& types = block_.pair(type, neighbor);
        if (types.exclusion == Exclusion::none &&
            std::ranges::binary_search(edges.types(), neighbor)) {
          const EdgeList<T>& list = edges.of_type(neighbor);
          for (std::size_t edge = list.starts[row]; edge < list.starts[row + 1]; ++edge) {
            sites_.push_back(list.site[edge]);
            pairs_.emplace_back(block_, types, list.offset(edge));
          }
        }
        starts_.push_back(pairs_.size());
      }
    }
  }

  // One centre's triplets of two types. With one type, each two neighbours come once and count
  // twice.
  Triplets<T> triplets_of(const TripletTable<T>& table, std::size_t row) {
    const std::size_t* start = &starts_[row * block_.ntypes];
    Triplets<T> triplets{.vectors = rows_in(vectors_, 3, pairs_.size()),
                         .first_begin = start[table.first],
                         .first_end = start[table.first + 1],
                         .second_begin = start[table.second],
                         .second_end = start[table.second + 1],
                         .once = table.first == table.second};
    const std::size_t most =
        (triplets.first_end - triplets.first_begin) * (triplets.second_end - triplets.second_begin);
    const Rows<T> arrays = rows_in(scratch_, 3, most);
    if (sets_.size() < arrays.stride) sets_.resize(arrays.stride);
    triplets.x = arrays[0];
    triplets.t = arrays[1];
    triplets.weight = arrays[2];
    triplets.set = sets_.data();
    triplets.count = kernels_.products(triplets);
    return triplets;
  }

  // Returns how many intervals are in use, and lists the triplets beyond them in beyond_.
  std::size_t locate(const TripletTable<T>& table, const Triplets<T>& triplets) {
    const PackedTable<T>& packed = table.function->table();
    const std::size_t intervals = packed.intervals();
    std::size_t used = 0;
    beyond_.clear();
    for (std::size_t i = 0; i < triplets.count; ++i) {
      const TablePlace<T> place = packed.locate(std::abs(triplets.x[i]));
      triplets.t[i] = place.t;
      triplets.set[i] = 2 * place.interval + (triplets.x[i] < 0 ? 1 : 0);
      if (place.interval < intervals) {
        used = std::max<std::size_t>(used, place.interval + 1);
      } else {
        beyond_.push_back(i);
      }
    }
    return used;
  }

  void add_table(const TripletTable<T>& table, Rows<T> sums) {
    const std::size_t rows = rows_;
    const std::size_t order = table.function->table().order();
    // Triplets beyond the table go to two more sets, which nothing reads.
    const Rows<T> moments = rows_in(moments_, rows, table.depth + 2 * order);
    std::fill_n(moments.data, rows * moments.stride, T{0});
    std::size_t used = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      const Triplets<T> triplets = triplets_of(table, row);
      used = std::max(used, locate(table, triplets));
      kernels_.add_powers(triplets, order, moments[row]);
      table.function->from_embedding(
          beyond_.size(), [&](std::size_t i) { return triplets.x[beyond_[i]]; }, false, work_,
          [&](std::size_t i, Rows<T> part) {
            kernels_.blend(1, sums[row], triplets.weight[beyond_[i]], part[0], block_.channels,
                           sums[row]);
          });
    }
    Product<T> product = table.values.product(moments, sums, rows);
    product.depth = depths_.emplace_back(2 * used * order);
    product.accumulate = true;
    kernels_.multiply(product);
  }

  void read_table(const TripletTable<T>& table, std::size_t depth, Rows<T> grad_features,
                  Rows<T> grad_vector) {
    const std::size_t order = table.function->table().order();
    const Rows<T> polynomials = rows_in(moments_, rows_, table.depth + 2 * order);
    Product<T> product = table.slopes.product(grad_features, polynomials, rows_);
    product.columns = depth;
    kernels_.multiply(product);
    for (std::size_t row = 0; row < rows_; ++row) {
      const Triplets<T> triplets = triplets_of(table, row);
      locate(table, triplets);
      kernels_.read_powers(triplets, order, polynomials[row]);
      table.function->from_embedding(
          beyond_.size(), [&](std::size_t i) { return triplets.x[beyond_[i]]; }, true, work_,
          [&](std::size_t i, Rows<T> part) {
            T grad_x = 0;
            for (std::size_t m = 0; m < block_.channels; ++m)
              grad_x += grad_features[row][m] * part[2][m];
            triplets.t[beyond_[i]] = grad_x * triplets.weight[beyond_[i]];
          });
      kernels_.products_back(triplets, grad_vector);
    }
  }

  const ThreeBodyEncoder& shared_;
  const Block& block_;
  const Kernels<T>& kernels_;
  std::size_t rows_ = 0;
  std::vector<std::size_t> starts_;  // Of the neighbours of [row][type], and then their number.
  std::vector<std::uint32_t> sites_;
  std::vector<PairGeometry> pairs_;
  std::vector<std::size_t> depths_;  // The rows of each table that the batch uses.
  std::vector<std::uint32_t> sets_;
  std::vector<std::size_t> beyond_;
  Buffer<T> vectors_, grad_vectors_, moments_, scratch_;
  typename PackedFunction<T>::Work work_;
};

}  // namespace

template <typename T>
std::unique_ptr<Encoder<T>> make_three_body(const Block& block, const EncoderContext<T>& context) {
  return std::make_unique<ThreeBodyEncoder<T>>(block, context);
}

template std::unique_ptr<Encoder<float>> make_three_body(const Block&,
                                                         const EncoderContext<float>&);
template std::unique_ptr<Encoder<double>> make_three_body(const Block&,
                                                          const EncoderContext<double>&);

}  // namespace dpsinter::cpu
