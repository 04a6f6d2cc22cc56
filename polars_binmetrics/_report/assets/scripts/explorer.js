// The curves of the picked slice beside the overall ones, and the counts at any threshold.

const COUNT_NAMES = { tp: "True positives", fp: "False positives", fn: "False negatives", tn: "True negatives" };
const EXPLORED_RATES = { ...RATE_NAMES, selected: "Share selected" };

class Explorer {
  #page;
  #controls = byId("explorer").elements;
  #slice = 0;
  /** The chosen model's lines: on the picked slice, if there is one, and overall. */
  #chosen = [];
  #views = [];
  #drawing = Promise.resolve();

  constructor(page) {
    this.#page = page;
    this.#controls.model.addEventListener("change", () => this.show(this.#slice, +this.#controls.model.value));
    this.#controls.threshold.addEventListener("input", () => this.#showTried());
    byId("unpick").addEventListener("click", () => this.pick(0, +this.#controls.model.value));
  }

  pick(slice, model) {
    this.show(slice, model);
    byId("curves").scrollIntoView();
    byId("curves").querySelector("h2").focus();
  }

  show(slice, model) {
    const { curves, models, table } = this.#page;
    const line = (index, place, role) => ({
      model: index,
      role,
      place: table.names[place],
      label: slice ? `${models[index]} ${place ? `on ${table.names[place]}` : "overall"}` : models[index],
      sample: sliceSample(curves, index, place),
    });
    const lines = models.map((_, index) => line(index, slice, index === model ? "fault" : "other"));
    const overall = slice ? [line(model, 0, "reference")] : [];
    this.#slice = slice;
    this.#chosen = [lines[model], ...overall];
    byId("picked").textContent = table.names[slice];
    byId("unpick").hidden = !slice;
    this.#controls.model.value = model;

    const { matrices } = lines[model].sample;
    const own = matrices.findIndex((matrix) => matrix.cut === curves.models[model].ownCut);
    this.#controls.threshold.max = Math.max(matrices.length - 1, 0);
    this.#controls.threshold.value = own < 0 ? matrices.length >> 1 : own;
    this.#showTried();
    // One drawing at a time, so that the last one asked for is the one that stays.
    this.#drawing = this.#drawing.then(() => this.#draw([...lines, ...overall]));
    return this.#drawing;
  }

  async #draw(lines) {
    const kinds = [ROC, PRECISION_RECALL];
    const charts = kinds.map((kind) => tradeOffChart(kind, lines));
    for (const chart of charts) chart.legend.push({ role: "tried", label: "threshold tried" });
    if (lines.some((line) => line.sample.bins)) charts.push(calibrationChart(lines, this.#page));
    const figures = charts.map(() => element("figure", { class: "chart" }));
    const holder = byId("explored");
    // Emptied for a moment, the section would let the page jump.
    holder.style.minHeight = `${holder.offsetHeight}px`;
    for (const { view } of this.#views) view.finalize();
    this.#views = [];
    holder.replaceChildren(...figures);
    const views = await Promise.all(charts.map((chart, index) => drawChart(figures[index], chart)));
    holder.style.minHeight = "";
    this.#views = views.map((view, index) => ({ view, kind: kinds[index] }));
    await this.#showTried();
  }

  #showTried() {
    const { threshold: slider, tried: output } = this.#controls;
    const tried = this.#chosen[0].sample.matrices[slider.value];
    output.value = tried?.threshold ?? "there are no finite scores";
    slider.setAttribute("aria-valuetext", output.value);
    const found = this.#chosen.map(({ sample }) => sample.matrices.find((matrix) => matrix.cut === tried?.cut));
    const rows = this.#chosen.flatMap((line, index) =>
      [["in use", line.sample.inUse], ["tried", found[index]]]
        .filter(([, matrix]) => matrix)
        .map(([role, matrix]) => countCells(line, role, matrix, this.#page.models)),
    );
    const names = ["Threshold", ...Object.values(EXPLORED_RATES), ...Object.values(COUNT_NAMES)];
    fillTable(byId("counts"), [columnHeading("Model and slice", "name"), ...names.map((name) => columnHeading(name))], rows);
    const marked = this.#views.filter(({ kind }) => kind).map(({ view, kind }) => {
      const points = ratePoints(kind, "", found.filter(Boolean));
      return view.data("tried", points.map(({ x, y }) => ({ x, y }))).runAsync();
    });
    return Promise.all(marked);
  }
}

function countCells({ model, place }, role, matrix, models) {
  return [
    rowHeading(userText(models[model]), ", ", userText(place)),
    element("td", {}, `${matrix.threshold} `, flag(role)),
    ...Object.keys(EXPLORED_RATES).map((rate) => element("td", {}, number(matrix[rate]))),
    ...Object.keys(COUNT_NAMES).map((cell) => element("td", {}, count(matrix[cell]))),
  ];
}
