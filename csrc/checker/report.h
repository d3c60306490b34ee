// Turns a broken rule into an error or a warning, unless the user has silenced it.
#pragma once

#include <functional>
#include <initializer_list>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "error.h"
#include "op_call.h"
#include "rules.h"

namespace ascendc::checker {

using runtime::OpCall, runtime::script_site, runtime::Span, runtime::span_of, runtime::text;

// A call in a kernel. The strings belong to its library, which is never unloaded.
struct Where {
  bool operator==(const Where& other) const { return line == other.line && file == other.file && name == other.name; }

  const char* name = nullptr;
  const char* file = nullptr;
  int line = 0;
};

// Prints, for example, "Add at kernel.asc:12".
std::ostream& operator<<(std::ostream& stream, const Where& where);

// Returns the text of that line, or an empty string if the file cannot be read.
std::string source_line(const std::string& file, int line);

// Splits a list of rule names at its commas and spaces.
std::vector<std::string_view> split_names(std::string_view names);

inline std::string or_unknown(const std::string& site) { return site.empty() ? "an unknown line" : site; }

// Collects the findings of one launch or replay. An error throws at once. Warnings are kept, one per rule and line,
// until `deliver` issues them.
class Reporter {
 public:
  Reporter() : ignored_(ascendc_check_options().ignored) {}

  // `describe` gives the cause and the remedy. A comment on either line can silence the rule.
  template <class Describe>
  void report(Rule rule, const Where& where, const Where& other, Describe describe) {
    if (ignores(rule) || !seen_.emplace(rule, where.file, where.line, other.file, other.line).second) return;
    const std::string site = text(where.file, ":", where.line);
    if (is_silenced(rule, site) || (other.file && is_silenced(rule, text(other.file, ":", other.line)))) return;
    raise(rule, text(site, ": ", where.name, ": ", describe()));
  }

  // For a fault of a script rather than a kernel. The first site that is known leads the message.
  void report(Rule rule, std::initializer_list<std::string> sites, const std::string& description);

  void deliver();

  bool ignores(Rule rule) const { return ignored_ >> static_cast<int>(rule) & 1; }

  // Returns the text that ends each message, such as the kernel and the block.
  std::function<std::string()> context = [] { return std::string(); };

 private:
  static bool is_silenced(Rule rule, const std::string& site);
  void raise(Rule rule, const std::string& message);

  const uint64_t ignored_;
  std::set<std::tuple<Rule, const char*, int, const char*, int>> seen_;
  std::vector<std::string> warnings_;
};

}  // namespace ascendc::checker
