#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>

#include <nlohmann/json.hpp>

#include <tenure/kubernetes/detail/typed/kind_checks.hpp>
#include <tenure/kubernetes/fields.hpp>
#include <tenure/kubernetes/resource.hpp>

namespace tenure::kubernetes {

/// The spec or the status of a kind that needs no fields of its own there.
struct no_fields {};
/// @cond
TENURE_FIELDS(no_fields);
/// @endcond

/// The kind's objects have no namespace.
struct cluster_scoped {
  /// @cond
  static constexpr bool is_valid = true;
  static void apply(detail::kube::kind_description& to) { to.is_cluster_scoped = true; }
  /// @endcond
};

/// The kind's plural, where English does not form it as usual.
template <detail::kube::literal Name>
struct plural {
  /// @cond
  static constexpr bool is_valid = detail::kube::is_label(Name.view());
  static void apply(detail::kube::kind_description& to) { to.plural = Name.view(); }
  /// @endcond
};

/// What `kubectl` takes in place of the plural.
template <detail::kube::literal... Names>
struct short_names {
  /// @cond
  static constexpr bool is_valid = (detail::kube::is_label(Names.view()) && ...);
  static void apply(detail::kube::kind_description& to) { (to.short_names.emplace_back(Names.view()), ...); }
  /// @endcond
};

/// The longest name of an object, for one that becomes a label's value or part of a child's name.
template <std::size_t Size>
struct max_name_size {
  /// @cond
  static constexpr bool is_valid = true;
  static void apply(detail::kube::kind_description& to) { to.max_name_size = Size; }
  /// @endcond
};

/// A rule in CEL about the whole spec, which is `self` there.
template <detail::kube::literal Expression, detail::kube::literal Message = "">
struct spec_rule {
  /// @cond
  static constexpr bool is_valid = true;
  static void apply(detail::kube::kind_description& to) {
    to.spec_rules.push_back(detail::kube::validation(Expression.view(), Message.view()));
  }
  /// @endcond
};

/// A kind of your own: `custom_resource<"example.com/v1", "Website", site, site_status, short_names<"web">>`.
template <detail::kube::literal ApiVersion, detail::kube::literal Kind, class Spec, class Status = no_fields,
          class... Traits>
class custom_resource {
  static_assert(sizeof(detail::kube::kind_check<ApiVersion, Kind, Spec, Status, Traits...>) > 0);

 public:
  /// What users ask for.
  using spec_type = std::conditional_t<detail::kube::described_struct<Spec>, Spec, no_fields>;
  /// What the reconciler reports.
  using status_type = std::conditional_t<detail::kube::described_struct<Status>, Status, no_fields>;

  /// Its objects, in all namespaces.
  [[nodiscard]] static kubernetes::resource resource() {
    const auto about = describe();
    return {.api_version = about.api_version, .plural = plural_of(about), .cluster_scoped = about.is_cluster_scoped};
  }

  /// An object of this kind, to create or to `ensure`.
  [[nodiscard]] static nlohmann::json object(const std::string& name, const spec_type& spec) {
    return {{"apiVersion", ApiVersion.view()}, {"kind", Kind.view()}, {"metadata", {{"name", name}}}, {"spec", spec}};
  }

  /// Its CustomResourceDefinition. Throws `std::logic_error` for a default or a pattern that is not valid.
  [[nodiscard]] static nlohmann::json definition() {
    detail::kube::schema_notes notes;
    auto spec = detail::kube::schema_of<spec_type>(".spec", notes);
    auto status = detail::kube::schema_of<status_type>(".status", notes);
    return definition_of(describe(), std::move(spec), std::move(status), notes);
  }

 private:
  static detail::kube::kind_description describe() {
    detail::kube::kind_description about{std::string{ApiVersion.view()}, std::string{Kind.view()}};
    if constexpr ((detail::kube::kind_trait<Traits> && ...)) (Traits::apply(about), ...);
    return about;
  }
};

/// A `custom_resource`.
template <class Kind>
concept custom_kind = requires(typename Kind::spec_type, typename Kind::status_type) {
  { Kind::resource() } -> std::same_as<resource>;
};

}  // namespace tenure::kubernetes
