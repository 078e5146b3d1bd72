#include "compress/report/page.h"

#include <fmt/format.h>

#include "compress/report/plot.h"

namespace dpsinter::html {
namespace {

constexpr std::string_view page_start = R"(<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>dpsinter report</title>
<style>
body { font: 15px/1.5 sans-serif; color: #222; background: white; max-width: 920px;
       margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
svg { max-width: 100%; height: auto }
table { border-collapse: collapse; margin: 1em 0; display: block; overflow-x: auto;
        overflow-wrap: normal }
.words { overflow-wrap: anywhere }
.words td:first-child { white-space: nowrap }
th, td { text-align: left; padding: .25em 1.2em .25em 0; border-bottom: 1px solid #ddd }
pre { background: #f4f4f4; padding: 1em; white-space: pre-wrap }
.passed, .failed, .warning { padding: .7em 1em; background: #e6f4e6; border-left: 4px solid #2a7d2a }
.failed { background: #fbe9e7; border-color: #c62828 }
.warning { background: #fff4d6; border-color: #b7791f }
</style>
)";

}  // namespace

std::string element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>\n", tag, escaped(text));
}

std::string notice(std::string_view kind, std::string_view text) {
  return fmt::format("<p class=\"{}\">{}</p>\n", kind, escaped(text));
}

std::string table_of(const Table& rows, std::size_t headings) {
  std::string html = headings > 0 ? "<table>" : "<table class=\"words\">";
  for (std::size_t row = 0; row < rows.size(); ++row) {
    html += "<tr>";
    for (const std::string& cell : rows[row]) html += element(row < headings ? "th" : "td", cell);
    html += "</tr>";
  }
  return html + "</table>\n";
}

std::string page(const std::string& body) { return std::string(page_start) + body + "</html>\n"; }

}  // namespace dpsinter::html
