// The tree is JSON in an attribute of the root, and refers to datasets by their paths.
#include "core/log.h"
#include "formats/dpmodel/document.h"
#include "formats/dpmodel/files.h"
#include "formats/dpmodel/representable.h"
#include "formats/dpmodel/write_document.h"
#include "systems/io/hdf5_objects.h"

namespace dpsinter {

Model read_dp(const std::string& path, std::size_t file_bytes) {
  const std::lock_guard lock(hdf5::library_mutex);
  const hdf5::Group root(path, "/");
  const auto array = [&](const formats::Json& reference) {
    const auto name = reference.get<std::string>();
    return with_context(quote(name), [&] {
      const hdf5::Dataset dataset = root.dataset(name);
      Array values = dataset.numbers();
      values.cast(dataset.dtype());
      return values;
    });
  };
  return with_context(path, [&] {
    const std::optional<std::string> text = root.text_attribute("json");
    if (!text) fail("this HDF5 file is not a .dp model");
    auto tree =
        formats::with_json_errors("its description", [&] { return formats::parse_json(*text); });
    return dpmodel::read_document({std::move(tree), array, file_bytes});
  });
}

std::string write_dp(const Model& model) {
  using hdf5::checked;
  using hdf5::Handle;
  const std::lock_guard lock(hdf5::library_mutex);
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_core(access, 1 << 20, /*backing_store=*/false));
  const Handle file(H5Fcreate("/dev/null/in memory", H5F_ACC_TRUNC, H5P_DEFAULT, access));
  const Handle untimed(H5Pcreate(H5P_DATASET_CREATE));
  checked(H5Pset_obj_track_times(untimed, false));

  std::size_t count = 0;
  const auto store = [&](const Array& array) -> formats::Json {
    std::string name = fmt::format("/variable_{:04}", count++);
    const std::vector<hsize_t> shape(array.shape.begin(), array.shape.end());
    const Handle space(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
    const hid_t type = array.dtype == DType::float64 ? H5T_IEEE_F64LE : H5T_IEEE_F32LE;
    const Handle dataset(
        H5Dcreate2(file, name.c_str(), type, space, H5P_DEFAULT, untimed, H5P_DEFAULT));
    checked(
        H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.values.data()));
    return name;
  };
  const std::string text = formats::to_text(dpmodel::write_document(model, store));
  {
    const Handle type(H5Tcopy(H5T_C_S1));
    checked(H5Tset_size(type, H5T_VARIABLE));
    checked(H5Tset_cset(type, H5T_CSET_UTF8));
    const Handle space(H5Screate(H5S_SCALAR));
    const Handle attribute(H5Acreate2(file, "json", type, space, H5P_DEFAULT, H5P_DEFAULT));
    const char* start = text.c_str();
    checked(H5Awrite(attribute, type, &start));
  }
  checked(H5Fflush(file, H5F_SCOPE_GLOBAL));
  std::string bytes(checked(H5Fget_file_image(file, nullptr, 0)), '\0');
  checked(H5Fget_file_image(file, bytes.data(), bytes.size()));
  if (dpmodel::back_ends_disagree(dpmodel::representable(model))) {
    log_warning(
        "DeePMD-kit's back ends differ in their skip connections at these fitting widths, so "
        "converting or compressing the .dp further can change its results; check them");
  }
  return bytes;
}

}  // namespace dpsinter
