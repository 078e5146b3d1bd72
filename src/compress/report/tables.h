// The tables that the text report and the HTML page share. Each starts with its headings.
#pragma once

#include "compress/report/report.h"

namespace dpsinter {

using Table = std::vector<std::vector<std::string>>;

// `kind` heads the column of names.
Table errors_table(const std::string& kind, const std::vector<search::SystemErrors>& systems);
Table makeup_table(const std::string& kind, const std::vector<search::SystemErrors>& systems);
Table values_table(const ValueVerification& verification);
Table properties_table(const Properties& properties);
Table provenance_table(const Provenance& provenance);

}  // namespace dpsinter
