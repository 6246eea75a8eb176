#pragma once

#include <absl/status/statusor.h>

#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

// XML parsing for the container formats. Names are compared without their namespace prefix. A null
// node has no children and empty text, so lookups can be chained.
namespace whorl::formats {

// Returns whether `bytes` starts like an XML document in UTF-8 or UTF-16.
bool IsXml(std::string_view bytes);

// Returns the local name of the root element of the document that starts with `prefix`, or an empty
// string if `prefix` ends before it.
std::string GetXmlRootName(std::string_view prefix);

// Parses `bytes`. Returns INVALID_ARGUMENT if the document is malformed, exceeds kMaxXmlMarkupCount
// or kMaxXmlDepth, or has a document type declaration. No entity is ever loaded or defined.
absl::StatusOr<pugi::xml_document> ParseXml(std::string_view bytes);

std::string_view GetLocalName(pugi::xml_node element);

// Returns the children of `parent` whose local name is `name`.
std::vector<pugi::xml_node> FindChildren(pugi::xml_node parent, std::string_view name);

// Returns the first result of FindChildren, or a null node.
pugi::xml_node FindChild(pugi::xml_node parent, std::string_view name);

// Returns the text of FindChild's result, without surrounding whitespace.
std::string_view GetChildText(pugi::xml_node parent, std::string_view name);

// Decodes the text of `element` as base64 in the standard or the URL-safe alphabet, with optional
// padding and whitespace. Returns INVALID_ARGUMENT, naming the element, if it is neither.
absl::StatusOr<std::string> DecodeBase64Element(pugi::xml_node element);

}  // namespace whorl::formats
