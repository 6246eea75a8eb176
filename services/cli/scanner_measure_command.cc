#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "services/cli/commands.h"
#include "services/cli/report_document.h"
#include "services/cli/scanner_images.h"

namespace whorl::command_line {
namespace {

using scanner::PrintMeasurements;
using scanner::ScannerMeasurements;
using scanner::Uniformity;

TableCell MakeOptionalNumberCell(std::optional<float> number) {
  return number ? TableCell::FromNumber(*number) : TableCell();
}

ReportTable MakeScannerTable(const ScannerMeasurements& measurements) {
  ReportTable table = MakeKeyValueTable("scanner", "Scanner");
  table.AddKeyedRow("nominal_ppi", "Nominal resolution (ppi)",
                    {TableCell::FromNumber(measurements.nominal_ppi, 5)});
  if (measurements.platen_size) {
    table.AddKeyedRow("width_mm", "Width (mm)",
                      {TableCell::FromNumber(measurements.platen_size->width_mm)});
    table.AddKeyedRow("height_mm", "Height (mm)",
                      {TableCell::FromNumber(measurements.platen_size->height_mm)});
  }
  table.AddKeyedRow("grey_levels", "Distinct gray levels",
                    {TableCell::FromCount(measurements.gray_level_count)});
  if (measurements.linearity_error) {
    table.AddKeyedRow("linearity", "Linearity (gray levels)",
                      {TableCell::FromNumber(*measurements.linearity_error)});
  }
  return table;
}

ReportTable MakePrintStatisticsTable(const std::vector<PrintMeasurements>& prints) {
  ReportTable table = {"prints",
                       absl::StrCat("Prints: ", prints.size()),
                       {{}, {"mean", "Mean"}, {"least", "Minimum"}, {"greatest", "Maximum"}}};
  const auto add_row = [&](const char* key, const char* label, const auto& get_value) {
    std::vector<float> values;
    for (const PrintMeasurements& print : prints) {
      if (const std::optional<float> value = get_value(print)) values.push_back(*value);
    }
    if (values.size() < prints.size()) {
      table.note = absl::StrCat(prints.size() - values.size(), " of them show no ridges.");
    }
    if (values.empty()) return;
    const auto [min_value, max_value] = std::ranges::minmax(values);
    table.AddKeyedRow(
        key, label,
        {TableCell::FromNumber(std::reduce(values.begin(), values.end(), 0.0) / values.size()),
         TableCell::FromNumber(min_value), TableCell::FromNumber(max_value)});
  };
  add_row("tsi", "Sharpness (TSI)",
          [](const PrintMeasurements& print) { return print.sharpness.ComputeMean(); });
  add_row("iqm", "IQM", [](const PrintMeasurements& print) { return print.iqm; });
  add_row("grey_range", "Gray range",
          [](const PrintMeasurements& print) { return print.gray_range; });
  return table;
}

ReportTable MakePerFileTable(const std::vector<PrintMeasurements>& prints,
                             const std::vector<std::string>& file_names) {
  ReportTable table = {
      "files",
      "Each print",
      {{"name", "File"}, {"tsi", "TSI"}, {"iqm", "IQM"}, {"grey_range", "Gray range"}}};
  for (size_t i = 0; i < prints.size(); ++i) {
    table.AddRow({TableCell::FromText(file_names[i]),
                  MakeOptionalNumberCell(prints[i].sharpness.ComputeMean()),
                  MakeOptionalNumberCell(prints[i].iqm),
                  TableCell::FromCount(prints[i].gray_range)});
  }
  return table;
}

ReportTable MakeRegionSharpnessTable(const print::Plane<float>& sharpness) {
  ReportTable table = {"regions", "Sharpness (TSI) by quarter inch", {{"row", "Row"}}};
  for (int x = 1; x <= sharpness.width; ++x)
    table.columns.push_back({absl::StrCat(x), absl::StrCat(x)});
  for (int y = 0; y < sharpness.height; ++y) {
    std::vector<TableCell> row = {TableCell::FromCount(y + 1)};
    for (int x = 0; x < sharpness.width; ++x) {
      row.push_back(sharpness.at(x, y) > 0 ? TableCell::FromNumber(sharpness.at(x, y))
                                           : TableCell());
    }
    table.AddRow(row);
  }
  return table;
}

ReportTable MakeUniformityTable(const scanner::FlatFields& fields) {
  ReportTable table = {"uniformity", "Gray targets", {{}, {"dark", "Dark"}, {"light", "Light"}}};
  const auto add_row = [&](const char* key, const char* label, float Uniformity::* metric) {
    table.AddKeyedRow(
        key, label,
        {TableCell::FromNumber(fields.dark.*metric), TableCell::FromNumber(fields.light.*metric)});
  };
  add_row("signal_to_noise", "Signal to noise, worst area", &Uniformity::signal_to_noise);
  add_row("lines", "Between lines, 99%", &Uniformity::line_difference_p99);
  add_row("pixels_99", "Pixel to area, 99%", &Uniformity::pixel_deviation_p99);
  add_row("pixels_999", "Pixel to area, 99.9%", &Uniformity::pixel_deviation_p999);
  add_row("areas", "Between areas", &Uniformity::max_region_difference);
  return table;
}

ReportTable MakeRulingTable(const std::vector<scanner::RulingGeometry>& rulings) {
  ReportTable table = {"rulings",
                       "Rulings",
                       {{"bars", "Bars"},
                        {"ppi", "Resolution (ppi)"},
                        {"across", "Maximum across-bar error"},
                        {"along_inches", "Maximum along-bar error (in)"}}};
  for (const scanner::RulingGeometry& ruling : rulings) {
    table.AddRow({TableCell::FromText(ruling.has_vertical_bars ? "upright" : "level"),
                  TableCell::FromNumber(ruling.ppi, 5),
                  TableCell::FromRate(ruling.ComputeMaxRelativeError()),
                  TableCell::FromNumber(std::ranges::max(ruling.along_errors), 2)});
  }
  return table;
}

void AddTransferFunctionSections(
    const std::string& key, const std::string& title,
    const std::vector<ScannerMeasurements::FrequencyResponse>& responses,
    ReportDocument& document) {
  if (responses.empty()) return;
  ReportTable table = {key, title, {{"frequency", "Cycles/mm"}, {key, title}}};
  report::Series series = {.style = report::GetSeriesStyle(0)};
  for (const auto [frequency, transfer] : responses) {
    table.AddRow({TableCell::FromNumber(frequency), TableCell::FromNumber(transfer)});
    series.points.push_back({frequency, transfer});
  }
  document.tables.push_back(table);
  document.charts.push_back(
      {title, {"Cycles/mm", 0, responses.back().frequency}, {title, 0, 1.2}, {series}});
}

struct ScannerMeasureCommand {
  ScannerImageOptions image_options;
  bool list_each_print = false;
  ReportOptions report_options;

  void DeclareOptions(Command command) {
    image_options.DeclareOptions(command);
    command.AddOption("--each", &list_each_print, "Also list the measurements of each print");
    report_options.DeclareOptions(command);
  }

  absl::StatusOr<ExitStatus> Run() const {
    ABSL_ASSIGN_OR_RETURN(const MeasuredScanner result, MeasureScanner(image_options));
    const ScannerMeasurements& measurements = result.measurements;
    ReportDocument document = {
        "Scanner measurements",
        {MakeScannerTable(measurements), MakePrintStatisticsTable(measurements.prints),
         MakeRegionSharpnessTable(measurements.sharpness_by_region),
         MakeRulingTable(measurements.rulings)}};
    if (measurements.flat_fields)
      document.tables.push_back(MakeUniformityTable(*measurements.flat_fields));
    AddTransferFunctionSections("mtf", "MTF", measurements.mtf, document);
    AddTransferFunctionSections("ctf", "CTF", measurements.ctf, document);
    if (list_each_print)
      document.tables.push_back(MakePerFileTable(measurements.prints, result.print_files));
    ABSL_RETURN_IF_ERROR(report_options.WriteReport(document));
    return ExitStatus::kSuccess;
  }
};

}  // namespace

void AddScannerMeasureCommand(Command parent) {
  DefineCommand<ScannerMeasureCommand>(parent.AddSubcommand(
      "measure", "Measure sharpness, gray range, frequency response, noise and geometry"));
}

}  // namespace whorl::command_line
