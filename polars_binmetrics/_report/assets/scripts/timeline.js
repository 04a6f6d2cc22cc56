// Metrics period by period. A line is a `track` with a model, role and label.

const SHADES = {
  pending: { label: "pending: labels still arriving", color: "var(--awaited)" },
  "in-reference": { label: "reference", color: MUTED },
};

const isDrawable = (value) => value !== null && Math.abs(value) < 1e308;

function periodScale({ isDated }) {
  const scale = isDated
    ? { type: "temporal", scale: { type: "utc", padding: 6 } }
    : { type: "quantitative", scale: { zero: false, nice: false, padding: 6 }, axis: { format: "d", tickMinStep: 1 } };
  return { ...scale, title: null };
}

/** `shades` marks, for each role, the periods to shade. A shade reaches halfway to its neighbours. */
function shadeLayers({ at, names }, shades) {
  const half = (from, to) => (at[to] - at[from]) / 2;
  return Object.entries(shades).map(([role, marks]) => {
    const spans = at.flatMap((x, period) => {
      const [before, after] = [half(period - 1, period), half(period, period + 1)];
      const tip = `Period from ${names[period]}\n${capitalised(SHADES[role].label)}`;
      return marks[period] ? [{ x: x - (before || after || 0.5), end: x + (after || before || 0.5), tip }] : [];
    });
    const mark = { type: "rect", color: SHADES[role].color, opacity: role === "pending" ? 0.22 : 0.08 };
    return layer(spans, mark, { x2: { field: "end" }, y: null, tooltip: { field: "tip" } });
  });
}

const shadeKeys = (shades) =>
  Object.keys(shades).filter((role) => shades[role].some(Boolean)).map((role) => ({ role, label: SHADES[role].label }));

/** Lines with their bands and their points. A point without a value breaks its line. */
function bandedLayers(lines, pointsOf, { at }) {
  const solid = pointsOf.map((points) => points.filter((point) => !point.isThin));
  const bounded = solid.map((points) => (points.some((point) => point.low !== null) ? points : []));
  const known = (points) => points.filter((point) => point.y !== null);
  // An area needs two points.
  const type = bounded.some((points) => known(points).length > 1) ? "area" : "rule";
  return [
    layerOfLines(lines, bounded, { type, opacity: 0.14, strokeWidth: 10 }, FROM_LOW_TO_HIGH),
    lineLayer(lines, solid),
    pointLayer(lines, pointsOf.map(known), Math.max(4, Math.min(22, 500 / at.length))),
  ];
}

function periodPoints({ label, track }, { timeline, level, unit }) {
  return timeline.axis.at.flatMap((x, period) => {
    if (timeline.labelled[period]) return [{ x, y: null, low: null, high: null }];
    const [y, low, high] = [track.value[period], track.ci_low[period], track.ci_high[period]];
    const isThin = track.too_small[period];
    const tip = [
      label,
      `Period from ${timeline.axis.names[period]}`,
      `${track.metric}: ${withInterval(y, low, high, level)}`,
      counted(track.n[period], unit) + (isThin ? ", too few to judge" : ""),
    ].join("\n");
    return isDrawable(y) ? [{ x, y, low, high, isThin, tip }] : [];
  });
}

function timeChart(plainLines, changes, page, aspect) {
  const { axis, labelled } = page.timeline;
  const lines = distinguished(plainLines);
  const { metric, ideal } = lines[0].track;
  const pointsOf = lines.map((line) => periodPoints(line, page));
  const shades = { pending: labelled };
  const rule = { type: "rule", color: "var(--bad)", strokeDash: [5, 3], strokeWidth: 1.5 };
  return {
    caption: `${metric} by period`,
    legend: [...lines, ...(changes.length ? [{ role: "change", label: "start of the change" }] : []), ...shadeKeys(shades)],
    x: periodScale(axis),
    y: { type: "quantitative", title: metric, scale: pointsOf.flat().some((point) => point.tip) ? { zero: false } : { domain: [0, 1] } },
    layers: [
      ...shadeLayers(axis, shades),
      guideLine(ideal === null ? [] : [axis.at[0], axis.at.at(-1)].map((x) => ({ x, y: ideal }))),
      ...bandedLayers(lines, pointsOf, axis),
      layer(changes.map((x) => ({ x })), rule, { y: null }),
      hoverLayer(pointsOf.flat().filter((point) => point.tip)),
    ],
    aspect,
  };
}

function showTimelines(page) {
  const { timeline, models } = page;
  const lines = timeline.overall.map((track) => ({ track, model: track.model, role: "other", label: models[track.model] }));
  const metrics = [...new Set(timeline.overall.map((track) => track.metric))];
  const changes = page.faults.map((fault) => fault.start).filter(isKnown);
  fillPeriods(lines, timeline);
  const charts = metrics.map((metric) => timeChart(lines.filter((line) => line.track.metric === metric), changes, page, 0.5));
  return new Charts(byId("timelines")).show(charts);
}

function fillPeriods(lines, { axis, labelled }) {
  const headings = lines.map(({ label, track }) => columnHeading(userText(`${track.metric}, ${label}`)));
  const rows = axis.names.map((name, period) => [
    rowHeading(name, ...(labelled[period] ? [" ", element("small", {}, `${labelled[period]} labelled`)] : [])),
    ...lines.map(({ track }) => {
      if (labelled[period]) return element("td", {}, flag("pending"));
      const cell = estimateCell(track.value[period], track.ci_low[period], track.ci_high[period]);
      if (track.too_small[period]) cell.append(flag("too small"));
      return cell;
    }),
  ]);
  fillTable(byId("periods"), [columnHeading("Period from", "name"), ...headings], rows);
}
