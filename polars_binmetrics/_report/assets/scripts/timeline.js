// Metrics period by period. A line is a `track` with a model, role and label.

function periodPoints({ label, track }, { timeline, level, unit }) {
  return timeline.at.map((x, period) => {
    const [y, low, high] = [track.value[period], track.ci_low[period], track.ci_high[period]];
    const isThin = track.too_small[period];
    const tip = [
      label,
      `Period from ${timeline.names[period]}`,
      `${track.metric}: ${withInterval(y, low, high, level)}`,
      counted(track.n[period], unit) + (isThin ? ", too few to judge" : ""),
    ].join("\n");
    return { x, y, low, high, isThin, tip };
  }).filter((point) => point.y !== null && point.y < 1e308);
}

function timeChart(lines, changes, page, aspect) {
  const { at, isDated } = page.timeline;
  const { metric, ideal } = lines[0].track;
  const pointsOf = lines.map((line) => periodPoints(line, page));
  const band = { y: { field: "low" }, y2: { field: "high" } };
  const layers = lines.flatMap((line, index) => {
    const solid = pointsOf[index].filter((point) => !point.isThin);
    const area = { type: "area", color: colourOf(line.model), opacity: 0.14 };
    const size = Math.max(4, Math.min(28, 600 / at.length));
    const banded = solid.some((point) => point.low !== null) ? solid : [];
    return [layer(banded, area, band), lineLayer(line, solid), pointLayer(line, pointsOf[index], size)];
  });
  if (ideal !== null) layers.unshift(guideLine([at[0], at.at(-1)].map((x) => ({ x, y: ideal }))));
  const rule = { type: "rule", color: "var(--bad)", strokeDash: [5, 3], strokeWidth: 1.5 };
  layers.push(layer(changes.map((x) => ({ x })), rule, { y: null }));
  const x = isDated
    ? { type: "temporal", scale: { type: "utc", padding: 6 } }
    : { type: "quantitative", scale: { zero: false, nice: false, padding: 6 }, axis: { format: "d", tickMinStep: 1 } };
  return {
    caption: `${metric} by period`,
    legend: changes.length ? [...lines, { role: "change", label: "start of the change" }] : lines,
    x: { ...x, title: null },
    y: { type: "quantitative", title: metric, scale: { zero: false } },
    layers: [...layers, hoverLayer(pointsOf.flat())],
    aspect,
  };
}

function drawTimelines(page) {
  const { timeline, models } = page;
  const lines = timeline.overall.map((track) => ({ track, model: track.model, role: "other", label: models[track.model] }));
  const metrics = [...new Set(timeline.overall.map((track) => track.metric))];
  const figures = metrics.map(() => element("figure", { class: "chart" }));
  byId("timelines").append(...figures);
  const table = byId("periods");
  table.closest("details").addEventListener("toggle", () => fillPeriods(table, lines, timeline), { once: true });
  const changes = page.faults.flatMap((fault) => fault.changes ?? []);
  return metrics.map((metric, index) => {
    const own = lines.filter((line) => line.track.metric === metric);
    return drawChart(figures[index], timeChart(own, changes, page, 0.5));
  });
}

function fillPeriods(table, lines, timeline) {
  const headings = lines.map(({ label, track }) => columnHeading(userText(`${track.metric}, ${label}`)));
  const rows = timeline.names.map((name, period) => [
    rowHeading(name),
    ...lines.map(({ track }) => {
      const cell = estimateCell(track.value[period], track.ci_low[period], track.ci_high[period]);
      if (track.too_small[period]) cell.append(flag("too small"));
      return cell;
    }),
  ]);
  fillTable(table, [columnHeading("Period from", "name"), ...headings], rows);
}
