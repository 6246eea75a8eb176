#pragma once

#include <string_view>

// Inja templates of the HTML pages. Each comment lists the template's variables.

namespace whorl::report {

// Included as "header". Its security policy blocks scripts and external resources. Variable: title.
inline constexpr std::string_view kHeaderTemplate = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --text: #1d2430; --muted: #5d6776; --border: #dde2e9;
        --background: #fff; --genuine: #1669c9; --impostor: #d4541c;
        --c2: #16875a; --c3: #9646c4; --c4: #a57c00; --c5: #d1368a; --c6: #0e94a8; }
@media (prefers-color-scheme: dark) {
  :root { --text: #e6e9ee; --muted: #9aa4b2; --border: #333b47; --background: #14181e;
          --genuine: #62a8f5; --impostor: #f59262;
          --c2: #56c996; --c3: #c48df0; --c4: #e0be4c; --c5: #f283bd; --c6: #55cadb; }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--text); background: var(--background);
       max-width: 1180px; margin: 0 auto; padding: 24px; }
h1 { margin: 0; overflow-wrap: anywhere; }
h2 { margin: 40px 0 4px; }
h3 { margin: 12px 0 4px; font-size: 16px; }
p, small, figcaption, td + td + td { color: var(--muted); }
p { margin: 4px 0 8px; }
.tiles { display: grid; gap: 16px 40px; align-items: start;
         grid-template-columns: repeat(auto-fill, minmax(min(480px, 100%), 1fr)); }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: 4px 12px 4px 0;
         border-top: 1px solid var(--border); }
th small { display: block; font-weight: normal; }
.metrics th { width: 52%; }
.metrics td { text-align: right; }
.wide { overflow-x: auto; }
.numbers td, .numbers thead th + th { text-align: right; color: inherit; white-space: nowrap; }
.numbers td small { display: block; }
figure { margin: 0; break-inside: avoid; }
figcaption { overflow-wrap: anywhere; }
img { max-width: 100%; max-height: 420px; }
svg text { font-size: 12px; fill: var(--muted); }
svg path, svg polyline { fill: none; stroke: currentColor; stroke-width: 2;
                         stroke-linejoin: round; }
svg .grid { color: var(--border); stroke-width: 1; }
svg .guide { color: var(--muted); stroke-width: 1; stroke-dasharray: 4 4; }
svg .genuine { color: var(--genuine); }
svg .impostor { color: var(--impostor); }
.c0 { color: var(--genuine); } .c1 { color: var(--impostor); } .c2 { color: var(--c2); }
.c3 { color: var(--c3); } .c4 { color: var(--c4); } .c5 { color: var(--c5); }
.c6 { color: var(--c6); } .c7 { color: var(--text); }
svg .area { fill: currentColor; fill-opacity: .2; stroke-width: 1; }
</style>
<title>{{ title }}</title>
<h1>{{ title }}</h1>
)html";

// Included as "charts". Variable: charts, the result of LayOutCharts.
inline constexpr std::string_view kChartsTemplate = R"html(<div class="tiles">
{% for chart in charts %}
<figure><h3>{{ chart.title }}</h3>
<svg viewBox="0 0 {{ chart.width }} {{ chart.height }}" role="img"
     aria-label="{{ chart.y_title }} against {{ chart.x_title }}">
{% for entry in chart.legend %}
<path class="{{ entry.style }}" d="{{ entry.path }}"/>
<text x="{{ entry.x }}" y="{{ entry.y }}">{{ entry.name }}</text>
{% endfor %}
<g transform="translate(0 {{ chart.plot_offset }})">
{% for tick in chart.x_ticks %}
<path class="grid" d="{{ tick.path }}"/>
<text x="{{ tick.x }}" y="{{ tick.y }}" text-anchor="middle">{{ tick.label }}</text>
{% endfor %}
{% for tick in chart.y_ticks %}
<path class="grid" d="{{ tick.path }}"/>
<text x="{{ tick.x }}" y="{{ tick.y }}" dy="4" text-anchor="end">{{ tick.label }}</text>
{% endfor %}
<text x="{{ chart.center_x }}" y="{{ chart.x_title_y }}"
      text-anchor="middle">{{ chart.x_title }}</text>
<text transform="translate(12 {{ chart.center_y }}) rotate(-90)"
      text-anchor="middle">{{ chart.y_title }}</text>
{% for polyline in chart.polylines %}
<polyline class="{{ polyline.style }}" points="{{ polyline.points }}"/>
{% endfor %}
</g></svg></figure>
{% endfor %}
</div>
)html";

// Included as "curves". Variable: charts.
inline constexpr std::string_view kCurvesTemplate = R"html(<h2>Curves</h2>
<p>On a logarithmic axis, a rate of 0 is drawn at the edge.</p>
{% include "charts" %}
)html";

// Variables: title, charts, tables.
inline constexpr std::string_view kTablePageTemplate = R"html({% include "header" %}
{% include "charts" %}
{% for table in tables %}
<h2>{{ table.title }}</h2><p>{{ table.note }}</p>
<div class="wide"><table class="numbers">
{% if table.column_titles %}
<thead><tr>{% for column_title in table.column_titles %}<th>{{ column_title }}{% endfor %}</thead>
{% endif %}
{% for row in table.rows %}
<tr>{% for cell in row %}{% if loop.is_first %}<th>{% else %}<td>{% endif %}{{ cell }}{% endfor %}

{% endfor %}
</table></div>
{% endfor %}
)html";

// Variables: title, matcher, settings, metric_groups, charts, pair_groups, failed_files.
inline constexpr std::string_view kEvaluationTemplate = R"html({% include "header" %}
<p>Matcher: {{ matcher }}. {{ settings }}
This page contains fingerprint images: protect it like the input files.</p>
<h2>Metrics</h2><p>Rates are shown with their 95% confidence intervals.</p>
<div class="tiles">
{% for group in metric_groups %}
<section><h3>{{ group.title }}</h3><table class="metrics">
{% for metric in group.metrics %}
<tr><th>{{ metric.name }} <small>{{ metric.description }}</small>
<td>{{ metric.text }}<td><small>{{ metric.interval }}</small>
{% endfor %}
</table></section>
{% endfor %}
</div>
{% include "curves" %}
{% for group in pair_groups %}
<h2>{{ group.title }}</h2><p>Lines join the minutiae that the default matcher pairs.</p>
<div class="tiles">
{% for pair in group.pairs %}
<figure><figcaption><b>Score {{ pair.score }}</b>: {{ pair.names }}</figcaption>
{% if pair.jpeg_base64 != "" %}
<img alt="{{ pair.names }}" src="data:image/jpeg;base64,{{ pair.jpeg_base64 }}">
{% endif %}
</figure>
{% endfor %}
</div>
{% endfor %}
{% if failed_files %}
<h2>Files that failed to enroll</h2><table>
{% for file in failed_files %}
<tr><th>{{ file.name }}<td>{{ file.error }}
{% endfor %}
</table>
{% endif %}
)html";

// Variables: title, counts, settings, algorithms, metric_rows, failures, charts.
inline constexpr std::string_view kRankingTemplate = R"html({% include "header" %}
<p>{{ counts.files }} files of {{ counts.fingers }} fingers, in {{ counts.genuine }} genuine and
{{ counts.impostor }} impostor pairs. {{ settings }}</p>
<h2>Ranking</h2><p>Sorted by EER. Rates are shown with their 95% confidence intervals. If the
intervals overlap substantially, another dataset may give a different order.</p>
<div class="wide"><table class="numbers"><thead><tr><th>
{% for algorithm in algorithms %}
<th><span class="{{ algorithm.style }}">{{ algorithm.rank }}. {{ algorithm.name }}</span>
{% endfor %}
</thead>
{% for row in metric_rows %}
<tr><th>{{ row.0.name }} <small>{{ row.0.description }}</small>
{% for metric in row %}
<td>{{ metric.text }}<small>{{ metric.interval }}</small>
{% endfor %}
{% endfor %}
</table></div>
{% if failures %}
<h2>Failures</h2><p>A failed comparison scores 0 and counts in every rate.</p>
<table><tr><th>Algorithm<th>Step<th>Cause<th>Count<th>Example
{% for row in failures %}
<tr><td>{{ row.name }}<td>{{ row.step }}<td>{{ row.cause }}<td>{{ row.count }}<td>{{ row.reason }}
{% endfor %}
</table>
{% endif %}
{% include "curves" %}
{% for algorithm in algorithms %}
<h2>Scores of {{ algorithm.name }}</h2>
{% set charts = algorithm.score_charts %}
{% include "charts" %}
{% endfor %}
)html";

}  // namespace whorl::report
