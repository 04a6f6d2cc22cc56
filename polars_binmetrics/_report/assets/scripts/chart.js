// Drawing with Vega-Lite. It is given numbers alone: names go to the legend and the tooltip.

const MODEL_COLOURS = 8;
const REDRAW_DELAY = 120;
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
const DASHES = [[9, 5], [4, 7], [13, 10], [2, 7], [6, 11], [3, 10], [8, 17]];
const FROM_LOW_TO_HIGH = { y: { field: "low" }, y2: { field: "high" } };
const DOTS = [1.5, 3.5];

/**
 * Styles lines so that none can hide another. The first is wide and solid, each later one has dashes
 * of its own, and points shrink from one line to the next.
 */
function distinguished(lines) {
  return lines.map((line, rank) => {
    const dash = line.role === "reference" ? DOTS : rank ? DASHES[(rank - 1) % DASHES.length] : [];
    const growth = 1 + (1.6 * (lines.length - 1 - rank)) / Math.max(lines.length - 1, 2);
    return { ...line, dash, width: rank ? 1.75 : 3, growth };
  });
}

// The rows that a model is compared with are grey, or they would vanish on its own line.
const colourOf = ({ model, role }) => (role === "reference" ? MUTED : `var(--model-${model % MODEL_COLOURS})`);
const axisOver = (title, domain) => ({ type: "quantitative", title, scale: { domain, nice: false } });
const layer = (values, mark, encoding = {}) => ({ data: { values }, mark, encoding });

const guideLine = (points) =>
  layer(points, { type: "line", color: MUTED, strokeWidth: 1, strokeDash: [4, 4], opacity: 0.7 });
const diagonal = (end) => guideLine([{ x: 0, y: 0 }, { x: end, y: end }]);

/**
 * One layer for the `pointsOf` each of some lines, in its own style. A layer for each line would
 * take several times as long to compile.
 */
function layerOfLines(lines, pointsOf, mark, encoding = {}) {
  const values = lines.flatMap((line, rank) => {
    const style = { rank, colour: colourOf(line), width: line.width, dash: line.dash, growth: line.growth };
    return pointsOf[rank].map((point, step) => ({ ...point, ...style, step }));
  });
  return layer(values, mark, { detail: { field: "rank" }, color: asGiven("colour"), ...encoding });
}

const asGiven = (field, type = "nominal") => ({ field, type, scale: null });

function lineLayer(lines, pointsOf) {
  // Vega would join points in order of x alone, which scrambles a vertical segment.
  const order = { field: "step", type: "quantitative" };
  const style = { strokeWidth: asGiven("width", "quantitative"), strokeDash: asGiven("dash") };
  return layerOfLines(lines, pointsOf, { type: "line", strokeJoin: "round" }, { order, ...style });
}

const grown = (size) => ({ expr: `${size} * datum.growth` });

function pointLayer(lines, pointsOf, size) {
  const opacity = { condition: { test: "datum.isThin", value: 0.3 }, value: 1 };
  return layerOfLines(lines, pointsOf, { type: "circle", size: grown(size) }, { opacity });
}

/** Wide invisible points that carry the tooltips. */
const hoverLayer = (points) =>
  layer(points, { type: "circle", size: 220, opacity: 0 }, { tooltip: { field: "tip" } });

function legendEntry(entry) {
  const key = element("i", { class: `key ${entry.dash ? "line" : entry.role}` });
  if (entry.dash) {
    const [on, off] = entry.dash.length ? entry.dash : [1, 0];
    key.style.height = `${entry.width}px`;
    key.style.background = `repeating-linear-gradient(90deg, ${colourOf(entry)} 0 ${on}px, transparent 0 ${on + off}px)`;
  }
  return element("li", {}, key, userText(entry.label));
}

/** Fills `figure`, and gives Vega's view. The stylesheet scales it down for paper. */
async function drawChart(figure, { caption, legend, x, y, layers, aspect }) {
  const description = `${caption}: ${legend.map((entry) => entry.label).join("; ")}`;
  const canvas = element("div", { role: "img", "aria-label": description });
  figure.replaceChildren(
    element("figcaption", {}, userText(caption)),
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
  chartTips.set(figure, tips);
  const { view } = await vegaEmbed(canvas, spec, { mode: "vega-lite", actions: false, renderer: "svg", tooltip: () => {} });
  return view;
}

/** A row of charts that can be replaced. */
class Charts {
  #holder;
  #views = [];
  #wanted;
  #drawing = Promise.resolve();

  constructor(holder) {
    this.#holder = holder;
  }

  /** Gives Vega's views. One drawing runs at a time, so that the last one asked for is the one that stays. */
  show(charts) {
    this.#wanted = charts;
    return (this.#drawing = this.#drawing.then(() => this.#draw(charts)));
  }

  async #draw(charts) {
    // Drawing blocks the page, so the text and tables go first, and charts that are overtaken are skipped.
    if (this.#views.length) await new Promise((done) => setTimeout(done, REDRAW_DELAY));
    if (charts !== this.#wanted) return [];
    const figures = charts.map(() => element("figure", { class: "chart" }));
    // Emptied for a moment, the section would let the page jump.
    this.#holder.style.minHeight = `${this.#holder.offsetHeight}px`;
    for (const view of this.#views) view?.finalize();
    this.#holder.replaceChildren(...figures);
    this.#views = await Promise.all(charts.map((chart, index) => drawChart(figures[index], chart)));
    this.#holder.style.minHeight = "";
    return this.#views;
  }
}
