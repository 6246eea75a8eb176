#include "matcher/formats/xml.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "matcher/formats/limits.h"

namespace whorl::formats {
namespace {

// Stops the traversal at the first element that is nested too deeply.
class DepthLimitWalker : public pugi::xml_tree_walker {
 public:
  bool for_each(pugi::xml_node& node) override {
    return node.type() != pugi::node_element || depth() < kMaxXmlDepth;
  }
};

}  // namespace

bool IsXml(std::string_view bytes) {
  using std::string_view_literals::operator""sv;
  if (bytes.starts_with("\xFF\xFE<\0"sv) || bytes.starts_with("\xFE\xFF\0<"sv)) return true;
  return absl::StripLeadingAsciiWhitespace(absl::StripPrefix(bytes, "\uFEFF")).starts_with('<');
}

std::string GetXmlRootName(std::string_view prefix) {
  pugi::xml_document document;
  document.load_buffer(prefix.data(), prefix.size());  // Keeps the nodes that precede an error.
  return std::string(GetLocalName(document.document_element()));
}

absl::StatusOr<pugi::xml_document> ParseXml(std::string_view bytes) {
  // Every node follows a tag and every attribute has an equals sign, so this bounds the tree's
  // size.
  if (std::ranges::count_if(bytes, [](char c) { return c == '<' || c == '='; }) >
      kMaxXmlMarkupCount) {
    return absl::InvalidArgumentError(absl::StrCat("the XML document exceeds the limit of ",
                                                   kMaxXmlMarkupCount, " tags and attributes"));
  }
  pugi::xml_document document;
  const pugi::xml_parse_result result =
      document.load_buffer(bytes.data(), bytes.size(), pugi::parse_default | pugi::parse_doctype);
  if (!result) {
    return absl::InvalidArgumentError(
        absl::StrCat("the XML document is truncated or malformed at offset ", result.offset, " (",
                     result.description(), ")"));
  }
  if (document.find_child([](pugi::xml_node node) { return node.type() == pugi::node_doctype; })) {
    return absl::InvalidArgumentError(
        "the XML document has a DOCTYPE declaration, which is not allowed: remove it");
  }
  if (DepthLimitWalker walker; !document.traverse(walker)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the XML document exceeds the nesting limit of ", kMaxXmlDepth, " levels"));
  }
  return document;
}

std::string_view GetLocalName(pugi::xml_node element) {
  const std::string_view name = element.name();
  return name.substr(name.find(':') + 1);
}

std::vector<pugi::xml_node> FindChildren(pugi::xml_node parent, std::string_view name) {
  std::vector<pugi::xml_node> children;
  for (const pugi::xml_node child : parent) {
    if (GetLocalName(child) == name) children.push_back(child);
  }
  return children;
}

pugi::xml_node FindChild(pugi::xml_node parent, std::string_view name) {
  return parent.find_child([&](pugi::xml_node child) { return GetLocalName(child) == name; });
}

std::string_view GetChildText(pugi::xml_node parent, std::string_view name) {
  return absl::StripAsciiWhitespace(FindChild(parent, name).child_value());
}

absl::StatusOr<std::string> DecodeBase64Element(pugi::xml_node element) {
  const std::string_view text = element.child_value();
  const bool is_url_safe = text.contains('-') || text.contains('_');
  std::string bytes;
  if (is_url_safe ? absl::WebSafeBase64Unescape(text, &bytes)
                  : absl::Base64Unescape(text, &bytes)) {
    return bytes;
  }
  return absl::InvalidArgumentError(absl::StrCat("the XML element ", GetLocalName(element),
                                                 " at offset ", element.offset_debug(),
                                                 " is not valid base64"));
}

}  // namespace whorl::formats
