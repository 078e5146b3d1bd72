#include "systems/io/lammps_styles.h"

#include <array>
#include <limits>

#include "systems/io/fields.h"
#include "systems/io/lammps_atoms.h"

namespace dpsinter {
namespace {

// `columns` has a letter for each, and three image flags may follow them all:
//
//   i  the atom's ID      t  its type          x, y, z  its position
//   m  a molecule's ID    n  any integer       f        0 or 1
//   q  a charge           r  any number        p        a positive number
struct AtomStyle {
  std::string_view name;
  std::string_view columns;
  bool bonded = false;      // Whether a file of this style can have bonds.
  bool own_mass = false;    // Whether each atom has a mass, so that the file has no Masses.
  bool guessed = true;      // Whether a file that does not name the style is tried against it.
  bool open_ended = false;  // Whether any further columns may follow.
};

// Of the rare styles, those are not guessed whose columns would fit almost any file.
constexpr std::array<AtomStyle, 26> atom_styles = {{
    {.name = "atomic", .columns = "itxyz"},
    {.name = "charge", .columns = "itqxyz"},
    {.name = "molecular", .columns = "imtxyz", .bonded = true},
    {.name = "full", .columns = "imtqxyz", .bonded = true},
    {.name = "sphere", .columns = "itrpxyz", .own_mass = true},
    {.name = "ellipsoid", .columns = "itfpxyz", .own_mass = true},
    {.name = "dipole", .columns = "itqxyzrrr"},
    {.name = "spin", .columns = "itxyzrrrr"},
    {.name = "bond", .columns = "imtxyz", .guessed = false},
    {.name = "angle", .columns = "imtxyz", .guessed = false},
    {.name = "amoeba", .columns = "imtqxyz", .guessed = false},
    {.name = "body", .columns = "itfpxyz", .guessed = false},
    {.name = "bpm/sphere", .columns = "imtrpxyz", .guessed = false},
    {.name = "dpd", .columns = "itrxyz", .guessed = false},
    {.name = "edpd", .columns = "itrrxyz", .guessed = false},
    {.name = "electron", .columns = "itqnrxyz", .guessed = false},
    {.name = "line", .columns = "imtfpxyz", .guessed = false},
    {.name = "mdpd", .columns = "itrxyz", .guessed = false},
    {.name = "peri", .columns = "itrpxyz", .guessed = false},
    {.name = "smd", .columns = "itmrrrrrrrxyz", .guessed = false},
    {.name = "sph", .columns = "itrrrxyz", .guessed = false},
    {.name = "tri", .columns = "imtfpxyz", .guessed = false},
    {.name = "wavepacket", .columns = "itqnrnrrxyz", .guessed = false},
    {.name = "dielectric", .columns = "imtqxyzrrrrrrrr", .guessed = false},
    {.name = "tdpd", .columns = "itxyz", .guessed = false, .open_ended = true},
    {.name = "hybrid", .columns = "itxyz", .guessed = false, .open_ended = true},
}};

const AtomStyle* style_named(std::string_view comment) {
  const std::string_view name = take_word(comment);
  // An accelerated variant, such as atomic/kk, has the same columns.
  const std::string_view plain = name.substr(0, name.rfind('/'));
  const auto* style = std::ranges::find_if(
      atom_styles, [&](const AtomStyle& s) { return s.name == name || s.name == plain; });
  return style == atom_styles.end() ? nullptr : style;
}

bool has_columns_of(const AtomStyle& style, std::size_t columns) {
  const std::size_t own = style.columns.size();
  return columns == own || columns == own + 3 || (style.open_ended && columns > own);
}

// The section as one style reads it.
class StyleFit {
 public:
  StyleFit(const AtomStyle& tried, const AtomsSection& section, const Cell& cell)
      : style(&tried), frame{.cell = cell} {
    has_images = !tried.open_ended && section.columns > tried.columns.size();
    Words words;
    for (const AtomsSection::Line& line : section.lines) {
      split_words_into(line.text, words);
      try {
        read_atom(words, section);
      } catch (const Error& error) {
        failure = fmt::format("line {}: {}", line.number, error.what());
        return;
      }
    }
  }

  // Whether the charges are written as types are, which suggests that they are types.
  bool has_types_as_charges() const { return counting_charges_ == frame.size(); }

  const AtomStyle* style;
  Frame frame;
  std::vector<std::int64_t> ids;
  std::string failure;  // Empty if every line fits.
  bool has_images = false;
  bool has_vast_charge = false;

 private:
  void read_atom(const Words& words, const AtomsSection& section) {
    // No ion has a larger charge, so a larger value is something else, such as a coordinate.
    constexpr double max_charge = 10;
    constexpr std::int64_t max_integer = std::numeric_limits<std::int64_t>::max();
    const std::string_view columns = style->columns;
    for (std::size_t k = 1; k < columns.size(); ++k) {
      const std::string_view word = words[k];
      if (columns[k] == 'm') integer_within(word, 0, max_integer, "the molecule ID");
      if (columns[k] == 'n') integer_within(word, -max_integer, max_integer, "a value");
      if (columns[k] == 'f') integer_within(word, 0, 1, "a flag");
      if (columns[k] == 'r') finite_number(word, "a value");
      if (columns[k] == 'p' && finite_number(word, "a value") <= 0) {
        fail("a value is {}, expected a positive one", quote(word));
      }
      if (columns[k] == 'q') {
        has_vast_charge |= std::abs(finite_number(word, "the charge")) > max_charge;
        if (to_integer(word).value_or(0) > 0) ++counting_charges_;
      }
    }
    Vec3 position = scaled(finite_vector(words, columns.find('x'), "a coordinate"), section.length);
    for (std::size_t axis = 0; has_images && axis < 3; ++axis) {
      position = add(position, frame.cell.vectors[axis], image_flag(words[columns.size() + axis]));
    }
    ids.push_back(atom_id(words[0]));
    frame.types.push_back(section.type_of(words[columns.find('t')]));
    frame.positions.push_back(checked_position(position));
  }

  std::size_t counting_charges_ = 0;
};

// Whether nine columns that end in three integers may end in a direction and a magnetic moment.
bool may_be_spins(const AtomsSection& section) {
  bool magnetic = false;
  for (const AtomsSection::Line& line : section.lines) {
    const Words words = split_words(line.text);
    const double along_x = finite_number(words[5], "a value");
    const double moment = finite_number(words[8], "a value");
    if (moment < 0 || (along_x != 0 && std::abs(along_x) != 1)) return false;
    magnetic |= moment > 0;
  }
  return magnetic;
}

bool uses_every_type(const Frame& frame, std::size_t types) {
  std::vector<bool> used(types);
  for (const int type : frame.types) used[type] = true;
  return std::find(used.begin(), used.end(), false) == used.end();
}

// The guessed styles that have the section's columns and that the rest of the file allows.
std::vector<StyleFit> candidates(const AtomsSection& section, const Cell& cell) {
  std::vector<StyleFit> fits;
  for (const AtomStyle& style : atom_styles) {
    if (!style.guessed || !has_columns_of(style, section.columns)) continue;
    // With five columns there is only one style, whatever the header counts.
    if (section.has_bonds && !style.bonded && style.name != "atomic") continue;
    if (section.has_masses && style.own_mass) continue;
    fits.emplace_back(style, section, cell);
  }
  return fits;
}

[[noreturn]] void fail_as_ambiguous(const AtomsSection& section, std::string_view one,
                                    std::string_view other) {
  fail(
      "line {}: the columns are ambiguous: the atom styles {} and {} give different atoms; name "
      "the right one, as in \"Atoms # {}\"",
      section.lines[0].number, one, other, other);
}

// `complaint` is why the style that the comment names does not fit, if it names one.
StyleFit guess_style(const AtomsSection& section, const Cell& cell, std::string complaint) {
  std::vector<StyleFit> fits = candidates(section, cell);
  const auto furthest =
      std::ranges::max_element(fits, {}, [](const StyleFit& fit) { return fit.frame.size(); });
  if (complaint.empty() && furthest != fits.end() && !furthest->failure.empty()) {
    complaint =
        fmt::format("{}, if the atom style is {}", furthest->failure, furthest->style->name);
  }
  if (complaint.empty()) {
    complaint = fmt::format(
        "line {}: {} columns do not settle the atom style; name it, as in \"Atoms # hybrid\"",
        section.lines[0].number, section.columns);
  }
  std::erase_if(fits, [](const auto& fit) { return !fit.failure.empty() || fit.has_vast_charge; });
  // Three integers that end every line are image flags, and not the parts of a vector.
  if (std::ranges::any_of(fits, &StyleFit::has_images)) {
    std::erase_if(fits, [&](const StyleFit& fit) {
      return !fit.has_images && !(fit.style->name == "spin" && may_be_spins(section));
    });
  }
  if (fits.empty()) fail("{}", complaint);
  for (const StyleFit& fit : fits) {
    if (fit.frame != fits[0].frame)
      fail_as_ambiguous(section, fits[0].style->name, fit.style->name);
  }
  // This is how a file of molecules looks when one of its types is out of range.
  if (fits.size() == 1 && fits[0].style->name == "charge" && fits[0].has_types_as_charges()) {
    fail_as_ambiguous(section, "molecular", "charge");
  }
  return std::move(fits[0]);
}

// "Atoms # charge" over the columns of molecules fits as long as there are few molecules.
void check_charge_comment(const StyleFit& fit, const AtomsSection& section) {
  if (!fit.has_types_as_charges() || uses_every_type(fit.frame, section.types)) return;
  const StyleFit rival(*style_named("molecular"), section, fit.frame.cell);
  if (rival.failure.empty() && uses_every_type(rival.frame, section.types)) {
    fail(
        "line {}: the columns are ambiguous: the comment says charge, but the charges look like "
        "types; write \"Atoms # molecular\", or give the charges a decimal point",
        section.lines[0].number);
  }
}

StyleFit settle_style(const AtomsSection& section, const Cell& cell) {
  const AtomStyle* named = style_named(section.comment);
  if (named == nullptr || !has_columns_of(*named, section.columns)) {
    return guess_style(section, cell, "");
  }
  StyleFit fit(*named, section, cell);
  // LAMMPS allows no bonds with the style charge, so that comment is stale.
  const bool charge = named->name == "charge";
  if (!fit.failure.empty() || (charge && section.has_bonds && fit.has_types_as_charges())) {
    return guess_style(section, cell, fit.failure);
  }
  if (charge) check_charge_comment(fit, section);
  return fit;
}

}  // namespace

int AtomsSection::type_of(std::string_view word) const {
  if (const auto label = labels.find(word); label != labels.end()) return label->second;
  const auto last = static_cast<std::int64_t>(types);
  return static_cast<int>(integer_within(word, 1, last, "the atom type")) - 1;
}

void read_atoms_section(const AtomsSection& section, Frame& frame) {
  StyleFit fit = settle_style(section, frame.cell);
  sort_by_id(fit.ids, fit.frame);
  frame = std::move(fit.frame);
}

}  // namespace dpsinter
