// Drawing with Vega-Lite. It is given numbers alone: names go to the legend and the tooltip.

const MODEL_COLOURS = 8;
const INK = "var(--ink)";
const MUTED = "var(--muted)";
const CHART_THEME = {
  background: null,
  aria: false,
  font: "Inter, system-ui, sans-serif",
  view: { stroke: null },
  axis: {
    domainColor: "var(--line)",
    tickColor: "var(--line)",
    gridColor: "var(--grid)",
    labelColor: MUTED,
    titleColor: MUTED,
    labelFontSize: 11,
    titleFontSize: 11.5,
    titleFontWeight: 400,
    titlePadding: 6,
    tickCount: 5,
  },
};
const STROKES = {
  fault: { strokeWidth: 2.75 },
  other: { strokeWidth: 1.75 },
  reference: { strokeWidth: 1.75, strokeDash: [2, 3] },
};

const colourOf = (model) => `var(--model-${model % MODEL_COLOURS})`;
const axisOver = (title, domain) => ({ type: "quantitative", title, scale: { domain, nice: false } });
const layer = (values, mark, encoding = {}) => ({ data: { values }, mark, encoding });

const guideLine = (points) =>
  layer(points, { type: "line", color: MUTED, strokeWidth: 1, strokeDash: [4, 4], opacity: 0.7 });
const diagonal = (end) => guideLine([{ x: 0, y: 0 }, { x: end, y: end }]);

function lineLayer({ model, role }, points) {
  // Vega would join points in order of x alone, which scrambles a vertical segment.
  const numbered = points.map((point, step) => ({ ...point, step }));
  const mark = { type: "line", color: colourOf(model), strokeJoin: "round", ...STROKES[role] };
  return layer(numbered, mark, { order: { field: "step", type: "quantitative" } });
}

function pointLayer({ model }, points, size) {
  const opacity = { condition: { test: "datum.isThin", value: 0.3 }, value: 1 };
  return layer(points, { type: "circle", color: colourOf(model), size }, { opacity });
}

/** Wide invisible points that carry the tooltips. */
const hoverLayer = (points) =>
  layer(points, { type: "circle", size: 220, opacity: 0 }, { tooltip: { field: "tip" } });

function legendEntry({ model, role, label }) {
  const colour = model === undefined ? "" : `model-${model % MODEL_COLOURS}`;
  return element("li", {}, element("i", { class: `key ${role} ${colour}` }), userText(label));
}

/** Fills `figure`, and gives Vega's view. The stylesheet scales it down for paper. */
async function drawChart(figure, { caption, legend, x, y, layers, aspect }) {
  const description = `${caption}: ${legend.map((entry) => entry.label).join("; ")}`;
  const canvas = element("div", { role: "img", "aria-label": description });
  figure.replaceChildren(
    element("figcaption", {}, caption),
    canvas,
    element("ul", { class: "legend" }, ...legend.map(legendEntry)),
  );
  if (layers.every(({ data }) => data.values?.length === 0)) return canvas.append("There is nothing to draw.");
  const width = Math.max(figure.clientWidth, 260);
  const tips = [];
  for (const { data } of layers) {
    data.values &&= data.values.map(({ tip, ...point }) => ({ ...point, tip: tip && tips.push(tip) }));
  }
  const spec = {
    width,
    height: Math.round(Math.min(width * aspect, 360)),
    padding: { left: 2, top: 6, right: 8, bottom: 2 },
    autosize: { type: "fit", contains: "padding" },
    encoding: { x: { field: "x", ...x }, y: { field: "y", ...y } },
    layer: layers.filter(({ data }) => data.values?.length !== 0),
    config: CHART_THEME,
  };
  const tooltip = (_handler, event, item, value) => (value ? showTip(tips[item.datum.tip - 1], event) : hideTip());
  const { view } = await vegaEmbed(canvas, spec, { mode: "vega-lite", actions: false, renderer: "svg", tooltip });
  return view;
}
