#include "report.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <utility>

#include "fork_safe_mutex.h"

namespace ascendc::checker {
namespace {

void print_once(const std::string& warning) {
  static runtime::ForkSafeMutex mutex;
  static auto& printed = *new std::set<std::string>();
  const std::lock_guard lock(mutex);
  if (printed.insert(warning).second) std::fprintf(stderr, "ascendc: warning: %s\n", warning.c_str());
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Where& where) {
  return stream << where.name << " at " << where.file << ":" << where.line;
}

std::string source_line(const std::string& file, int line) {
  std::ifstream stream(file);
  std::string found;
  while (line-- > 0) {
    if (!std::getline(stream, found)) return {};
  }
  return found;
}

std::vector<std::string_view> split_names(std::string_view names) {
  std::vector<std::string_view> found;
  for (size_t start = 0; (start = names.find_first_not_of(", ", start)) != names.npos;) {
    const size_t end = names.find_first_of(", ", start);
    found.push_back(names.substr(start, end - start));
    start = end;
  }
  return found;
}

void Reporter::report(Rule rule, std::initializer_list<std::string> sites, const std::string& description) {
  if (ignores(rule)) return;
  std::string lead;
  for (const std::string& site : sites) {
    if (site.empty()) continue;
    if (is_silenced(rule, site)) return;
    if (lead.empty()) lead = site + ": ";
  }
  raise(rule, lead + description);
}

bool Reporter::is_silenced(Rule rule, const std::string& site) {
  constexpr std::string_view kMarker = "ascendc: ignore[";
  const size_t colon = site.rfind(':');
  const std::string line = source_line(site.substr(0, colon), std::atoi(site.c_str() + colon + 1));
  const size_t marker = line.find(kMarker);
  if (marker == line.npos) return false;
  const std::string_view rest = std::string_view(line).substr(marker + kMarker.size());
  const auto names = split_names(rest.substr(0, rest.find(']')));
  return std::find(names.begin(), names.end(), info(rule).name) != names.end();
}

void Reporter::raise(Rule rule, const std::string& message) {
  const std::string whole = text(message, " [", info(rule).name, "]", context());
  if (info(rule).severity == Severity::kWarning) return warnings_.push_back(whole);
  runtime::fail(info(rule).severity == Severity::kGraphError ? ASCENDC_GRAPH_ERROR : ASCENDC_KERNEL_ERROR, whole);
}

void Reporter::deliver() {
  for (const std::string& warning : std::exchange(warnings_, {})) {
    if (ascendc_interpreter() == nullptr) {
      print_once(warning);
    } else if (ascendc_interpreter()->warn(warning.c_str()) != 0) {
      runtime::fail(ASCENDC_KERNEL_ERROR, warning);
    }
  }
}

}  // namespace ascendc::checker
