#include "cli/command_line.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>

#include <tenure/election/duration_text.hpp>
#include <tenure/election/timings.hpp>
#include <tenure/log.hpp>
#include <tenure/text.hpp>

namespace cli {
namespace {

/// Ends a verb whose `--help` has been answered.
struct help_shown {};

void parse_or_show_help(CLI::App& app, std::vector<std::string> arguments) {
  std::reverse(arguments.begin(), arguments.end());  // CLI11 takes them from the back.
  try {
    app.parse(arguments);
  } catch (const CLI::Success& help) {
    app.exit(help);
    throw help_shown{};
  } catch (const CLI::ParseError& error) {
    throw tenure::settings_error{error.what() + std::string{"; see --help"}};
  }
}

[[noreturn]] void answer_without_verb(std::span<const verb> verbs, std::string_view footer,
                                      const std::vector<std::string>& arguments) {
  CLI::App app{"Leader election and Lease steps for programs and scripts.", "tenure"};
  app.footer(std::string{footer})->allow_extras()->set_version_flag("--version", "tenure " TENURE_CLI_VERSION);
  for (const verb& each : verbs) app.add_subcommand(std::string{each.name}, std::string{each.summary});
  parse_or_show_help(app, arguments);
  const auto mistake =
      arguments.empty() ? "a verb (subcommand) is required" : tenure::in_quotes(arguments.front()) + " is no verb";
  throw tenure::settings_error{mistake + "; see --help"};
}

/// Removes the variables whose names begin with `prefix` from the environment, and gives those that are not empty.
std::map<std::string, std::string> remove_variables(const std::string& prefix) {
  std::map<std::string, std::string> found;
  for (char** entry = ::environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (!text.starts_with(prefix) || equals == std::string_view::npos) continue;
    const std::string name{text.substr(0, equals)};
    // Kubernetes makes these from a Service's name, and the command may need them.
    const bool names_a_service = name.find("_PORT") != std::string::npos || name.ends_with("_SERVICE_HOST");
    if (!names_a_service) found.emplace(name, text.substr(equals + 1));
  }
  for (const auto& [name, value] : found) ::unsetenv(name.c_str());
  std::erase_if(found, [](const auto& variable) { return variable.second.empty(); });
  return found;
}

std::string variable_for(const std::string& prefix, const std::string& flag_name) {
  std::string name = prefix;
  for (const char letter : flag_name) {
    name += letter == '-' ? '_' : static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  }
  return name;
}

/// For after the arguments have been parsed, since they come first.
void apply_variables(CLI::App& app, const std::string& prefix) {
  auto variables = remove_variables(prefix);
  for (CLI::Option* option : app.get_options()) {
    if (option == app.get_help_ptr()) continue;
    for (const auto& name : option->get_positional() ? std::vector{option->get_name()} : option->get_lnames()) {
      const auto variable = variables.extract(variable_for(prefix, name));
      if (!variable || option->count() > 0) continue;
      try {
        option->add_result(variable.mapped())->run_callback();
      } catch (const CLI::ParseError& error) {
        throw tenure::settings_error{variable.key() + ": " + error.what()};
      }
    }
  }
  if (variables.empty()) return;
  throw tenure::settings_error{tenure::printable(variables.begin()->first) + " stands for no flag; see --help"};
}

}  // namespace

struct command_line::parser {
  parser(std::string_view verb, std::string_view summary, std::vector<std::string> given)
      : app{std::string{summary}, "tenure " + std::string{verb}}, arguments{std::move(given)} {}

  CLI::App app;
  std::vector<std::string> arguments;
  std::string variable_prefix;  // Empty if the verb takes no variables.
};

command_line::command_line(std::string_view verb, std::string_view summary, std::vector<std::string> arguments)
    : parser_{std::make_unique<parser>(verb, summary, std::move(arguments))} {}

command_line::~command_line() = default;

void command_line::add(const flag& about, std::function<void(const std::string&)> read) {
  const auto checked_read = [about, read = std::move(read)](const std::string& text) {
    try {
      if (text.empty() && !about.may_be_empty) throw tenure::settings_error{"it must not be empty"};
      read(text);
    } catch (const tenure::settings_error& error) {
      throw CLI::ValidationError{about.names, error.what()};
    }
  };
  parser_->app.add_option_function<std::string>(about.names, checked_read, about.help)
      ->type_name(about.value)
      ->required(about.required);
}

void command_line::add_list(const flag& about, std::vector<std::string>& target) {
  add(about, [&target](const std::string& text) {
    std::istringstream items{text + ','};
    for (std::string item; std::getline(items >> std::ws, item, ',');) target.push_back(item);
  });
}

void command_line::add_number(const flag& about, std::size_t& target) {
  const auto keep = [&target](unsigned number) { target = number; };
  parser_->app.add_option_function<unsigned>(about.names, keep, about.help)
      ->type_name(about.value)
      ->required(about.required);
}

void command_line::add_switch(const std::string& names, const std::string& help, bool& target) {
  parser_->app.add_flag(names, target, help);
}

void command_line::add_command(std::vector<std::string>& target) {
  auto& arguments = parser_->arguments;
  const auto separator = std::find(arguments.begin(), arguments.end(), "--");
  if (separator != arguments.end()) target.assign(separator + 1, arguments.end());
  arguments.erase(separator, arguments.end());
}

void command_line::take_variables(std::string prefix) { parser_->variable_prefix = std::move(prefix); }

void command_line::parse(std::string_view footer) {
  const auto choose_log_format = [](const std::string& text) {
    tenure::set_log_format(names_json(text) ? tenure::log_format::json : tenure::log_format::text);
  };
  add({"--log-format", "text|json", "Of what tenure writes to stderr; default: text"}, choose_log_format);
  // As soon as it is read, so that a mistake in another flag is reported in that format.
  parser_->app.get_option("--log-format")->trigger_on_parse();
  parser_->app.footer(std::string{footer});
  parse_or_show_help(parser_->app, parser_->arguments);
  if (!parser_->variable_prefix.empty()) apply_variables(parser_->app, parser_->variable_prefix);
}

bool names_json(const std::string& text) {
  if (text == "text" || text == "json") return text == "json";
  throw tenure::settings_error{tenure::in_quotes(text) + " is neither text nor json"};
}

int dispatch(std::span<const verb> verbs, std::string_view footer, const std::vector<std::string>& arguments) {
  try {
    for (const verb& each : verbs) {
      if (arguments.empty() || arguments.front() != each.name) continue;
      command_line line{each.name, each.summary, {arguments.begin() + 1, arguments.end()}};
      return each.perform(line);
    }
    answer_without_verb(verbs, footer, arguments);
  } catch (const help_shown&) {
    return 0;
  }
}

}  // namespace cli
