// The zip archive of a PyTorch file. All its entries lie under one folder, which names leave out.
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct zip;

namespace dpsinter::torch {

class Archive {
 public:
  // Refers to `bytes`.
  explicit Archive(std::string_view bytes);

  bool contains(const std::string& name) const;
  // Fails on an entry above `max_bytes`, and once all reads together are far larger than the file.
  std::string read(const std::string& name, std::size_t max_bytes);

 private:
  std::unique_ptr<zip, void (*)(zip*)> zip_;
  std::string folder_;
  std::size_t bytes_left_;
};

}  // namespace dpsinter::torch
