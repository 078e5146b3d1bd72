// se_e3 on the CPU.
//
// As in RadialSum, a centre's triplets are first summed into moments Σ t^power, one set for each
// interval and sign. One matrix product with the table then serves them all, and on the way back
// its transpose gives one short polynomial for each set. Triplets are found again there, which is
// cheaper than keeping them.
#include <cmath>

#include "engine/cpu/families.h"
#include "engine/cpu/packed_function.h"
#include "engine/pair_geometry.h"
#include "systems/neighbor_selection.h"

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
class ThreeBodyDescriptor final : public Descriptor<T> {
 public:
  ThreeBodyDescriptor(const Block& block, const DescriptorContext<T>& context)
      : block_(block), kernels_(context.kernels), functions_(block, context) {}

  std::vector<std::size_t> columns() const override {
    std::vector<std::size_t> columns(block_.channels);
    for (std::size_t m = 0; m < columns.size(); ++m) columns[m] = m;
    return columns;
  }

  void prepare(const std::vector<std::size_t>& types, int threads) override {
    functions_.prepare(types, threads);
    tables_.clear();
    for (const std::size_t a : functions_.types()) {
      for (const std::size_t b : functions_.types()) {
        if (const auto* function = functions_.find(a, b))
          tables_.emplace_back(kernels_, *function, a, b, block_.channels);
      }
    }
  }

  std::unique_ptr<DescriptorPass<T>> make_pass() const override {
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
class ThreeBodyDescriptor<T>::Pass final : public DescriptorPass<T> {
 public:
  explicit Pass(const ThreeBodyDescriptor& shared)
      : shared_(shared), block_(shared.block_), kernels_(shared.kernels_) {}

  void begin(std::size_t type) override {
    type_ = type;
    centres_.clear();
    sites_.clear();
    pairs_.clear();
    starts_.assign(1, 0);
  }

  bool add_centre(std::span<const Site> sites, std::uint32_t centre,
                  std::span<const Neighbor> neighbors) override {
    const bool dropped =
        selection_.select(sites, centre, neighbors, block_.range(), block_.sel, block_.ntypes);
    centres_.push_back(centre);
    for (std::size_t type = 0; type < block_.ntypes; ++type) {
      const TypePair& types = block_.pair(type_, type);
      for (const Neighbor& neighbor : selection_.of_type(type)) {
        if (types.exclusion != Exclusion::none) break;
        sites_.push_back(neighbor.site);
        pairs_.emplace_back(block_, types,
                            add(sites[neighbor.site].position, sites[centre].position, -1));
      }
      starts_.push_back(pairs_.size());
    }
    return dropped;
  }

  void forward(Rows<T> descriptor) override {
    const std::size_t rows = centres_.size();
    const Rows<T> vectors = rows_in(vectors_, 3, pairs_.size());
    for (std::size_t j = 0; j < pairs_.size(); ++j) {
      for (std::size_t k = 0; k < 3; ++k) vectors[k][j] = static_cast<T>(pairs_[j].row[k + 1]);
    }
    const Rows<T> sums = rows_in(sums_, rows, block_.channels);
    std::fill_n(sums.data, rows * sums.stride, T{0});
    depths_.clear();
    for (const TripletTable<T>& table : shared_.tables_) add_table(table, sums);
    for (std::size_t row = 0; row < rows; ++row)
      std::copy_n(sums[row], block_.channels, descriptor[row]);
  }

  void backward(Rows<T> by_descriptor, std::span<const Site> sites, SiteSums& sums) override {
    const Rows<T> by_vector = rows_in(by_vectors_, 3, pairs_.size());
    std::fill_n(by_vector.data, 3 * by_vector.stride, T{0});
    for (std::size_t index = 0; index < depths_.size(); ++index)
      read_table(shared_.tables_[index], depths_[index], by_descriptor, by_vector);
    for (std::size_t row = 0, j = 0; row < centres_.size(); ++row) {
      for (; j < starts_[(row + 1) * block_.ntypes]; ++j) {
        const Vec3 gradient =
            pairs_[j].backward({{0, by_vector[0][j], by_vector[1][j], by_vector[2][j]}});
        sums.add_pair(sites, centres_[row], sites_[j], gradient);
      }
    }
  }

 private:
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
      TablePlace<T> place;
      packed.locate(std::abs(triplets.x[i]), place);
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
    const std::size_t rows = centres_.size();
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

  void read_table(const TripletTable<T>& table, std::size_t depth, Rows<T> by_descriptor,
                  Rows<T> by_vector) {
    const std::size_t order = table.function->table().order();
    const Rows<T> polynomials = rows_in(moments_, centres_.size(), table.depth + 2 * order);
    Product<T> product = table.slopes.product(by_descriptor, polynomials, centres_.size());
    product.columns = depth;
    kernels_.multiply(product);
    for (std::size_t row = 0; row < centres_.size(); ++row) {
      const Triplets<T> triplets = triplets_of(table, row);
      locate(table, triplets);
      kernels_.read_powers(triplets, order, polynomials[row]);
      table.function->from_embedding(
          beyond_.size(), [&](std::size_t i) { return triplets.x[beyond_[i]]; }, true, work_,
          [&](std::size_t i, Rows<T> part) {
            T by_x = 0;
            for (std::size_t m = 0; m < block_.channels; ++m)
              by_x += by_descriptor[row][m] * part[2][m];
            triplets.t[beyond_[i]] = by_x * triplets.weight[beyond_[i]];
          });
      kernels_.products_back(triplets, by_vector);
    }
  }

  const ThreeBodyDescriptor& shared_;
  const Block& block_;
  const Kernels<T>& kernels_;
  std::size_t type_ = 0;
  NeighborSelection selection_;
  std::vector<std::uint32_t> centres_;
  std::vector<std::size_t> starts_;  // Of the neighbours of [row][type], and then their number.
  std::vector<std::uint32_t> sites_;
  std::vector<PairGeometry> pairs_;
  std::vector<std::size_t> depths_;  // The rows of each table that the batch uses.
  std::vector<std::uint32_t> sets_;
  std::vector<std::size_t> beyond_;
  Buffer<T> vectors_, by_vectors_, sums_, moments_, scratch_;
  typename PackedFunction<T>::Work work_;
};

}  // namespace

template <typename T>
std::unique_ptr<Descriptor<T>> make_three_body(const Block& block,
                                               const DescriptorContext<T>& context) {
  return std::make_unique<ThreeBodyDescriptor<T>>(block, context);
}

template std::unique_ptr<Descriptor<float>> make_three_body(const Block&,
                                                            const DescriptorContext<float>&);
template std::unique_ptr<Descriptor<double>> make_three_body(const Block&,
                                                             const DescriptorContext<double>&);

}  // namespace dpsinter::cpu
