#include "formats/tensorflow/checkpoint.h"

#include <array>
#include <bit>
#include <cstring>

#include "core/error.h"
#include "core/text.h"
#include "formats/tensorflow/parse_graph.h"
#include "formats/tensorflow/read_graph.h"

namespace dpsinter {
namespace {

using namespace tensorflow;

// The index is a LevelDB table: blocks of sorted keys and values, a block that lists those, and a
// footer that leads to it.
constexpr std::size_t footer_bytes = 48;
constexpr std::size_t longest_key = 1024;

// CRC-32C, in the disguise that both files store it in.
std::uint32_t masked_crc(std::string_view bytes) {
  static const auto table = [] {
    std::array<std::uint32_t, 256> made{};
    for (std::uint32_t byte = 0; byte < made.size(); ++byte) {
      made[byte] = byte;
      for (int bit = 0; bit < 8; ++bit)
        made[byte] = (made[byte] >> 1) ^ (made[byte] & 1) * 0x82f63b78;
    }
    return made;
  }();
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) crc = table[(crc ^ byte) & 0xff] ^ (crc >> 8);
  return std::rotr(~crc, 15) + 0xa282ead8;
}

struct Cursor {
  std::string_view rest;

  std::string_view take(std::uint64_t count) {
    if (count > rest.size()) fail("the checkpoint's index is cut short or corrupt");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }
  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(take(1)[0]);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  }
  std::uint32_t word() {
    std::uint32_t value = 0;
    std::memcpy(&value, take(4).data(), 4);
    return value;
  }
};

class Index {
 public:
  explicit Index(std::string_view bytes) : bytes_(bytes), bytes_left_(bytes.size()) {
    Cursor footer{bytes.substr(bytes.size() - footer_bytes)};
    footer.varint();
    footer.varint();
    read_block(footer, [&](const std::string&, std::string_view place) {
      read_block({place}, [&](const std::string& key, std::string_view value) {
        if (entries.size() == graph_limits::nodes)
          fail("the checkpoint has more variables than the limit of {}", graph_limits::nodes);
        entries[key] = value;
      });
    });
  }

  std::map<std::string, std::string_view> entries;

 private:
  template <typename Use>
  void read_block(Cursor place, Use use) {
    Cursor file{bytes_};
    file.take(place.varint());
    const std::string_view block = file.take(place.varint());
    const std::string_view compression = file.take(1);
    if (block.size() < 4 || block.size() > bytes_left_ ||
        file.word() != masked_crc({block.data(), block.size() + 1}))
      fail("the checkpoint's index is corrupt");
    if (compression[0] != 0) fail("a checkpoint with a compressed index is not supported");
    bytes_left_ -= block.size();

    // The entries are followed by a list of places to start searching from, and by its length.
    const std::uint64_t starts = Cursor{block.substr(block.size() - 4)}.word();
    Cursor items{Cursor{block}.take(block.size() - 4 * (starts + 1))};
    for (std::string key; !items.rest.empty();) {
      key.resize(std::min<std::uint64_t>(items.varint(), key.size()));
      const std::uint64_t key_bytes = items.varint();
      const std::uint64_t value_bytes = items.varint();
      key += items.take(key_bytes);
      if (key.size() > longest_key)
        fail("a variable's name is longer than the limit of {}", longest_key);
      use(key, items.take(value_bytes));
    }
  }

  std::string_view bytes_;
  std::size_t bytes_left_;
};

void freeze(Node& node, BundleEntry entry, std::string_view data, std::size_t& bytes_left) {
  if (entry.shard != 0) fail("a checkpoint in several data files is not supported");
  if (entry.offset > data.size() || entry.size > std::min(data.size() - entry.offset, bytes_left))
    fail("the checkpoint's data file is cut short");
  bytes_left -= entry.size;
  entry.tensor.content = data.substr(entry.offset, entry.size);
  if (masked_crc(entry.tensor.content) != entry.masked_crc)
    fail("the checkpoint's data file is corrupt, or belongs to another index");
  node.op = "Const";
  node.attributes["value"].tensor = std::make_unique<StoredTensor>(std::move(entry.tensor));
}

}  // namespace

bool looks_like_checkpoint_index(std::string_view bytes) {
  return bytes.size() >= footer_bytes && bytes.ends_with("\x57\xfb\x80\x8b\x24\x75\x47\xdb");
}

Model read_checkpoint(std::string_view index, std::string_view meta, std::string_view data) {
  if (!looks_like_checkpoint_index(index)) fail("the checkpoint's index is cut short or corrupt");
  const auto entries = Index(index).entries;
  std::vector<Node> nodes =
      with_context("its .meta file", [&] { return parse_nodes(graph_in_meta(meta)); });
  std::size_t bytes_left = data.size();
  for (Node& node : nodes) {
    if (!node.op.starts_with("Variable") && node.op != "VarHandleOp") continue;
    const auto found = entries.find(node.name);
    if (found == entries.end()) continue;
    with_context(fmt::format("variable {}", quote(node.name)),
                 [&] { freeze(node, parse_bundle_entry(found->second), data, bytes_left); });
  }
  return read_model(Graph(std::move(nodes)), meta.size() + data.size());
}

}  // namespace dpsinter
