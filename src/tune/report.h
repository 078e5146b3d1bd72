// The evidence of a tuned run, as one HTML page that loads nothing.
#pragma once

#include "compress/report/provenance.h"
#include "tune/tally.h"

namespace dpsinter::tune {

std::string to_html(const Record& record, const std::string& model, const Provenance& provenance);

}  // namespace dpsinter::tune
