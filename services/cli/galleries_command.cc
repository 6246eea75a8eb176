#include <absl/status/status_macros.h>
#include <absl/strings/str_join.h>

#include <iostream>
#include <optional>

#include "services/cli/client.h"
#include "services/cli/commands.h"
#include "services/cli/output.h"
#include "services/common/base/errors.h"

namespace whorl::command_line {
namespace {

void PrintGalleries(const v1::ListGalleriesResponse& response) {
  TextRows rows = {
      {"NAME", "SUBJECTS", "PRINTS", "DEDUP", "FPIR", "MIN QUALITY", "FILTERS", "DESCRIPTION"}};
  for (const v1::Gallery& gallery : response.galleries()) {
    rows.push_back({gallery.name(), absl::StrCat(gallery.subject_count()),
                    absl::StrCat(gallery.print_count()), gallery.deduplicate() ? "yes" : "no",
                    absl::StrCat(gallery.fpir()), absl::StrCat(gallery.min_quality()),
                    absl::StrJoin(gallery.filter_attributes(), ","), gallery.description()});
  }
  PrintTable(rows);
}

// Implements `galleries` and its subcommands, which share the client options.
struct GalleriesCommand {
  Client client;
  std::string gallery_name;
  std::optional<std::string> description;
  std::optional<double> fpir;
  std::optional<int> min_quality;
  std::vector<std::string> filter_attributes;
  bool enable_deduplication = false;
  bool disable_deduplication = false;
  bool force = false;

  void DeclareSettingOptions(Command command) {
    command.AddOption("NAME", &gallery_name, "Gallery name, of the characters a-z, 0-9, - and _")
        .SetRequired();
    command.AddOption("--description", &description, "Free-form description").SetValueName("TEXT");
    command.AddOption("--dedup", &enable_deduplication, "Check every enrollment for duplicates");
    command.AddOption("--no-dedup", &disable_deduplication,
                      "Check only the enrollments that request it (default)");
    command
        .AddOption("--fpir", &fpir,
                   "Target false positive identification rate of duplicate checks and searches "
                   "(default: 0.001)")
        .SetValueName("RATE");
    command
        .AddOption("--min-quality", &min_quality, "Skip fingers whose quality is below this value")
        .SetRange(0, 100)
        .SetValueName("Q");
    command
        .AddOption("--filter-attribute", &filter_attributes,
                   "Attributes that searches can filter on")
        .SetCommaSeparated()
        .SetValueName("NAME");
  }

  void DeclareOptions(Command command) {
    client.DeclareOptions(command);
    Command create_command = command.AddSubcommand("create", "Create an empty gallery");
    DeclareSettingOptions(create_command);
    create_command.SetAction([this] { return CreateGallery(); });
    Command update_command = command.AddSubcommand("update", "Change the settings of a gallery");
    DeclareSettingOptions(update_command);
    update_command.SetAction([this] { return UpdateGallery(); });
    Command delete_command = command.AddSubcommand("delete", "Delete a gallery");
    delete_command.AddOption("NAME", &gallery_name, "Gallery name").SetRequired();
    delete_command.AddOption("--force", &force, "Also erase the gallery's subjects");
    delete_command.SetAction([this] { return DeleteGallery(); });
  }

  absl::StatusOr<v1::UpdateGalleryRequest> MakeUpdateRequest() const {
    if (enable_deduplication && disable_deduplication) {
      return base::InvalidFieldError("--dedup and --no-dedup are mutually exclusive");
    }
    v1::UpdateGalleryRequest request;
    v1::Gallery& gallery = *request.mutable_gallery();
    gallery.set_name(gallery_name);
    gallery.set_description(description.value_or(""));
    gallery.set_deduplicate(enable_deduplication);
    gallery.set_fpir(fpir.value_or(0));
    gallery.set_min_quality(min_quality.value_or(0));
    gallery.mutable_filter_attributes()->Add(filter_attributes.begin(), filter_attributes.end());
    auto& update_mask = *request.mutable_update_mask();
    if (description) update_mask.add_paths("description");
    if (enable_deduplication || disable_deduplication) update_mask.add_paths("deduplicate");
    if (fpir) update_mask.add_paths("fpir");
    if (min_quality) update_mask.add_paths("min_quality");
    if (!filter_attributes.empty()) update_mask.add_paths("filter_attributes");
    return request;
  }

  template <typename Response>
  absl::StatusOr<ExitStatus> PrintResult(std::string_view action,
                                         const absl::StatusOr<Response>& response) const {
    ABSL_RETURN_IF_ERROR(response.status());
    if (client.print_json) {
      PrintJson(*response);
    } else {
      std::cout << action << " gallery " << EscapeText(gallery_name) << '\n';
    }
    return ExitStatus::kSuccess;
  }

  absl::StatusOr<ExitStatus> CreateGallery() {
    ABSL_ASSIGN_OR_RETURN(const v1::UpdateGalleryRequest update_request, MakeUpdateRequest());
    v1::CreateGalleryRequest request;
    *request.mutable_gallery() = update_request.gallery();
    return PrintResult("created", client.CallUnary(&rpc::GalleryStub::CreateGallery, request));
  }

  absl::StatusOr<ExitStatus> UpdateGallery() {
    ABSL_ASSIGN_OR_RETURN(const v1::UpdateGalleryRequest request, MakeUpdateRequest());
    return PrintResult("updated", client.CallUnary(&rpc::GalleryStub::UpdateGallery, request));
  }

  absl::StatusOr<ExitStatus> DeleteGallery() {
    v1::DeleteGalleryRequest request;
    request.set_name(gallery_name);
    request.set_force(force);
    return PrintResult("deleted", client.CallUnary(&rpc::GalleryStub::DeleteGallery, request));
  }

  absl::StatusOr<ExitStatus> Run() {
    ABSL_ASSIGN_OR_RETURN(const auto response, client.CallUnary(&rpc::GalleryStub::ListGalleries,
                                                                v1::ListGalleriesRequest()));
    if (client.print_json) {
      PrintJson(response);
    } else {
      PrintGalleries(response);
    }
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddGalleriesCommand(Command parent) {
  DefineCommand<GalleriesCommand>(
      parent.AddSubcommand("galleries", "List or administer galleries"));
}

}  // namespace whorl::command_line
