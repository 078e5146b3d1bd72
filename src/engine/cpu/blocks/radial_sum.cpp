#include "engine/cpu/blocks/radial_sum.h"

#include <algorithm>

#include "model/radial.h"

namespace dpsinter::cpu {
namespace {

// Returns room for `count` cells, and for the cell with the index -1 before them.
template <typename T>
T* cells_in(Buffer<T>& buffer, std::size_t count, std::size_t order) {
  constexpr std::size_t before = 4 * most_powers;
  return rows_in(buffer, 1, before + count * 4 * order).data + before;
}

}  // namespace

template <typename T>
RadialSum<T>::RadialSum(const Kernels<T>& kernels, const Block& block)
    : kernels_(&kernels),
      block_(&block),
      switch_{block.rcut_smth + block.switch_width, block.switch_width, block.protection,
              tabulated_by_depth(block) ? block.rcut : 0} {}

// `kept` is how much of the kept arrays the earlier tiles use.
template <typename T>
auto RadialSum<T>::add_tile(std::size_t first_row, std::size_t& kept) -> Tile& {
  const std::vector<std::uint32_t>& starts = edges_->starts;
  const std::uint32_t first = starts[first_row];
  Tile& tile = tiles_.emplace_back();
  tile.first_row = first_row;
  EdgeTile<T>& edges = tile.edges;
  for (std::size_t row = 0; row <= tile_centres; ++row)
    edges.starts[row] = starts[std::min(first_row + row, starts.size() - 1)] - first;
  edges.site = &edges_->site[first];
  edges.x = &edges_->x[first];
  edges.y = &edges_->y[first];
  edges.z = &edges_->z[first];
  const std::size_t room = round_up(edges.size(), max_lanes);
  edges.t = &kept_[3 * kept];
  edges.t_slope = edges.t + room;
  edges.inverse_r = edges.t_slope + room;
  edges.cell = &cells_[kept];
  kept += room;
  return tile;
}

template <typename T>
std::size_t RadialSum<T>::choose_crowded(Tile& tile, const T* moments, std::size_t last,
                                         Work& work) {
  const PackedTable<T>& table = function_->table();
  const std::size_t cell_size = 4 * table.order();
  const std::size_t piece_size = kernels_->piece_size();
  const std::size_t pieces = cell_size / piece_size;
  const std::size_t piece_stride = piece_size * block_->channels;
  const std::size_t most = tile.first_piece + (last + 1) * pieces;
  if (pieces_.size() < most) pieces_.resize(2 * most);
  if (work.crowded.size() <= last) work.crowded.resize(2 * last + 1);
  const T least = table.least_crowd();
  CellPiece* out = &pieces_[tile.first_piece];
  std::size_t first_lone = last + 1;
  for (std::size_t interval = 0; interval <= last; ++interval) {
    // The first moment of a cell is its number of edges.
    const std::size_t first = interval * tile_centres * cell_size;
    T count = 0;
    for (std::size_t row = 0; row < tile_centres; ++row) count += moments[first + row * cell_size];
    const bool crowded = count >= least && interval < table.intervals();
    first_lone = std::min(first_lone, !crowded && count > 0 ? interval : first_lone);
    work.crowded[interval] = crowded ? 1 : 0;
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      out[piece] = {static_cast<std::uint32_t>(first + piece * piece_size),
                    static_cast<std::uint32_t>((interval * pieces + piece) * piece_stride)};
    }
    out += crowded ? pieces : 0;
  }
  tile.end_piece = out - pieces_.data();
  return first_lone;
}

template <typename T>
void RadialSum<T>::list_lone_edges(Tile& tile, std::size_t first_interval, Work& work) {
  const EdgeTile<T>& edges = tile.edges;
  const std::size_t intervals = function_->table().intervals();
  if (work.picked.size() < edges.size()) work.picked.resize(2 * edges.size());
  const std::size_t picked = kernels_->pick_edges(edges, first_interval, work.picked.data());
  // Lone edges come at random among the rest, so this loop has no branch.
  std::uint32_t* end = work.picked.data();
  for (const std::uint32_t edge : std::span(work.picked).first(picked)) {
    *end = edge;
    end += 1 - work.crowded[static_cast<std::size_t>(edges.cell[edge]) / tile_centres];
  }
  const auto add_edges = [&](bool beyond) {
    for (const std::uint32_t edge : std::span(work.picked.data(), end)) {
      const auto cell = static_cast<std::uint32_t>(edges.cell[edge]);
      const std::uint32_t interval = cell / tile_centres;
      if ((interval == intervals) != beyond) continue;
      lone_.push_back(
          {edge, static_cast<std::uint32_t>(cell % tile_centres), {edges.t[edge], 1, interval}, 0});
    }
  };
  add_edges(false);
  tile.first_beyond = lone_.size();
  add_edges(true);
  tile.end_lone = lone_.size();

  for (std::size_t index = tile.first_lone; index < tile.end_lone; ++index) {
    const std::uint32_t edge = lone_[index].edge;
    edges.t[edge] = 0;
    edges.cell[edge] =
        static_cast<CellIndex<T>>(tile_centres * intervals + index - tile.first_lone);
    if (index < tile.first_beyond) continue;
    const Dual z = table_variable(*block_, norm({edges.x[edge], edges.y[edge], edges.z[edge]}));
    lone_[index].z = z.value;
    edges.t_slope[edge] = static_cast<T>(z.slope);
  }
}

template <typename T>
template <typename Use>
void RadialSum<T>::for_lone_edges(const Tile& tile, bool slopes, Work& work, Use use) const {
  for (std::size_t index = tile.first_lone; index < tile.first_beyond; ++index)
    use(index, function_->from_table(lone_[index].place, slopes, work.function));
  function_->from_embedding(
      tile.end_lone - tile.first_beyond,
      [&](std::size_t i) { return lone_[tile.first_beyond + i].z; }, slopes, work.function,
      [&](std::size_t i, Rows<T> radial) { use(tile.first_beyond + i, radial); });
}

template <typename T>
void RadialSum<T>::forward(const PackedFunction<T>& function, const EdgeList<T>& edges,
                           Rows<T> features, Work& work) {
  function_ = &function;
  edges_ = &edges;
  tiles_.clear();
  lone_.clear();
  const std::size_t rows = edges.starts.size() - 1;
  const std::size_t most = edges.size() + (rows / tile_centres + 1) * max_lanes;
  if (cells_.size() < most) {
    cells_.resize(2 * most);
    kept_.resize(3 * cells_.size());
  }
  const MomentTable<T> table = function.table().for_moments();
  T* moments = cells_in(work.moments, tile_centres * (table.intervals + 1), table.order);
  T* transposed =
      rows_in(work.transposed, round_up(table.channels, max_lanes), 4 * tile_centres).data;

  std::size_t kept = 0;
  std::size_t pieces = 0;
  for (std::size_t row = 0; row < rows; row += tile_centres) {
    if (edges.starts[row] == edges.starts[std::min(row + tile_centres, rows)]) continue;
    Tile& tile = add_tile(row, kept);
    tile.first_piece = pieces;
    tile.first_lone = tile.first_beyond = tile.end_lone = lone_.size();
    const Rows<T> own = features.from_row(4 * row);

    T* weights = rows_in(work.quads, 8, tile.edges.size()).data;
    const std::size_t last = kernels_->place_edges(tile.edges, switch_, table, weights);
    kernels_->add_moments(tile.edges, weights, table.order, moments);
    const std::size_t first_lone = choose_crowded(tile, moments, last, work);
    pieces = tile.end_piece;
    if (pieces > tile.first_piece) {
      kernels_->moments_to_features(table, {&pieces_[tile.first_piece], pieces - tile.first_piece},
                                    moments, transposed, own);
    }
    std::fill_n(moments, (last + 1) * tile_centres * 4 * table.order, T{0});
    if (first_lone > last) continue;
    list_lone_edges(tile, first_lone, work);
    for_lone_edges(tile, false, work, [&](std::size_t index, Rows<T> radial) {
      const Lone& lone = lone_[index];
      kernels_->add_edge(radial[0], radial[1], weights + std::size_t{4} * lone.edge, table.channels,
                         own.from_row(4 * lone.row));
    });
  }
}

template <typename T>
void RadialSum<T>::add_virials(const Tile& tile, const T* gradients, ForceSums& forces) const {
  const EdgeTile<T>& edges = tile.edges;
  for (std::size_t edge = 0; edge < edges.size(); ++edge) {
    const T* gradient = gradients + 4 * edge;
    forces.add_virial(edges.site[edge], {edges.x[edge], edges.y[edge], edges.z[edge]},
                      {gradient[0], gradient[1], gradient[2]});
  }
}

template <typename T>
void RadialSum<T>::backward(std::span<const std::uint32_t> centres, Rows<T> grad_features,
                            ForceSums& forces, Work& work) const {
  const MomentTable<T> table = function_->table().for_moments();
  const std::size_t cell_size = 4 * table.order;
  const std::size_t table_cells = tile_centres * table.intervals;
  for (const Tile& tile : tiles_) {
    const Rows<T> own = grad_features.from_row(4 * tile.first_row);
    T* cells =
        cells_in(work.grad_moments, table_cells + tile.end_lone - tile.first_lone, table.order);
    if (tile.end_piece > tile.first_piece) {
      kernels_->features_to_moments(table,
                                    {&pieces_[tile.first_piece], tile.end_piece - tile.first_piece},
                                    own, work.transposed.data(), cells);
    }
    for_lone_edges(tile, true, work, [&](std::size_t index, Rows<T> radial) {
      const Rows<T> grad = own.from_row(4 * lone_[index].row);
      T* cell = cells + (table_cells + index - tile.first_lone) * cell_size;
      std::fill_n(cell, cell_size, T{0});
      kernels_->read_edge(radial[0], radial[1], grad, table.channels, cell);
      kernels_->read_edge(radial[2], radial[3], grad, table.channels, cell + 4);
    });
    T* gradients = work.quads.data();
    kernels_->read_moments(tile.edges, switch_, table.order, cells, gradients);
    kernels_->scatter(tile.edges, &centres[tile.first_row], gradients, forces);
    if (forces.keeps_virials()) add_virials(tile, gradients, forces);
  }
}

template class RadialSum<float>;
template class RadialSum<double>;

}  // namespace dpsinter::cpu
