// The curves of a slice or of a fault's rows, beside those they are compared with, and the counts at any threshold.

const COUNT_NAMES = { tp: "True positives", fp: "False positives", fn: "False negatives", tn: "True negatives" };
const EXPLORED_RATES = { ...RATE_NAMES, selected: "Share selected" };
const TRADE_OFFS = [ROC, PRECISION_RECALL];

class Explorer {
  #page;
  #controls = byId("explorer").elements;
  #charts = new Charts(byId("explored"));
  /** The chosen model's lines: on the picked rows and, if there are any, on those it is compared with. */
  #chosen = [];
  #typed = "";
  #views = [];

  constructor(page, address) {
    this.#page = page;
    const { drawn, threshold, slider } = this.#controls;
    const set = (changes) => address.set({ section: "curves", ...changes });
    drawn.addEventListener("change", () => set({ drawn: drawn.value }));
    threshold.addEventListener("input", () => set({ threshold: threshold.value }));
    threshold.addEventListener("blur", () => this.#showTried());
    slider.addEventListener("input", () => set({ threshold: this.#chosen[0].sample.matrices[slider.value]?.threshold }));
    byId("unpick").addEventListener("click", () => address.go({ section: "curves", slice: "", fault: "", drawn: drawn.value }));
    this.drawn = address.watch(["slice", "fault", "drawn"], (state) => this.#show(state));
    address.watch(["threshold"], (state) => {
      this.#typed = state.threshold;
      this.#showTried();
    });
  }

  async #show(state) {
    const { curves, faults, leader, models } = this.#page;
    const fault = /^\d+$/.test(state.fault) ? faults[state.fault - 1] : undefined;
    const named = this.#page.table.names.indexOf(state.slice);
    const slice = !fault && curves.slices.includes(named) ? named : 0;
    const model = +setControl(this.#controls.drawn, state.drawn || `${fault?.model ?? leader}`);
    const [own, other] = fault ? faultSides(fault, this.#page) : sliceSides(slice, this.#page);
    const line = (index, { name, sampleOf }, role) => ({
      model: index,
      role,
      place: name,
      label: other ? `${models[index]} ${/^(overall|elsewhere)(,|$)/.test(name) ? "" : "on "}${name}` : models[index],
      sample: sampleOf(index),
    });
    const lines = models.map((_, index) => line(index, own, index === model ? "fault" : "other"));
    const compared = other ? [line(model, other, "reference")] : [];
    this.#chosen = [lines[model], ...compared];
    byId("picked").textContent = own.name;
    byId("unpick").hidden = !fault && !slice;
    const isLost = !fault && !slice && (state.fault || (state.slice && named !== 0));
    byId("about-picked").replaceChildren(
      ...(isLost ? ["This page has no curves of the rows that the address names. "] : []),
      ...(fault ? aboutFault(fault, this.#page) : aboutSlice(slice, this.#page)),
    );

    const drawn = [lines[model], ...lines.filter((_, index) => index !== model), ...compared];
    const charts = TRADE_OFFS.map((kind) => tradeOffChart(kind, drawn));
    for (const chart of charts) chart.legend.push({ role: "tried", label: "threshold tried" });
    if (drawn.some(({ sample }) => sample.bins)) charts.push(calibrationChart(drawn, this.#page));
    this.#views = [];
    this.#showTried();
    this.#views = await this.#charts.show(charts);
    await this.#showTried();
  }

  /** The position of the counted threshold that is nearest to the one asked for, or else of the model's own. */
  #nearest(matrices, asked) {
    const own = matrices.findIndex(({ cut }) => cut === this.#page.curves.models[this.#chosen[0].model].ownCut);
    if (!Number.isFinite(asked)) return own < 0 ? matrices.length >> 1 : own;
    // Scores with many digits may be one number to JavaScript.
    const same = matrices.findIndex(({ threshold }) => threshold === this.#typed.trim());
    const distances = matrices.map(({ threshold }) => Math.abs(threshold - asked));
    return same < 0 ? distances.indexOf(Math.min(...distances)) : same;
  }

  #showTried() {
    const { threshold: field, slider } = this.#controls;
    const { matrices } = this.#chosen[0].sample;
    const typed = this.#typed.trim();
    const asked = typed ? Number(typed) : NaN;
    const position = this.#nearest(matrices, asked);
    const tried = matrices[position];
    slider.max = Math.max(matrices.length - 1, 0);
    slider.value = position;
    slider.setAttribute("aria-valuetext", tried?.threshold ?? "none");
    // A field that is being emptied must not fill up again.
    setControl(field, this.#typed || (document.activeElement === field ? "" : (tried?.threshold ?? "")));
    byId("about-tried").textContent = aboutThreshold(typed, asked, tried);

    const found = this.#chosen.map(({ sample }) => sample.matrices.find((matrix) => matrix.cut === tried?.cut));
    const rows = this.#chosen.flatMap((line, index) =>
      [["in use", line.sample.inUse], ["tried", found[index]]]
        .filter(([, matrix]) => matrix)
        .map(([role, matrix]) => countCells(line, role, matrix, this.#page.models)),
    );
    const names = ["Threshold", ...Object.values(EXPLORED_RATES), ...Object.values(COUNT_NAMES)];
    fillTable(byId("counts"), [columnHeading("Model and rows", "name"), ...names.map((name) => columnHeading(name))], rows);
    const marked = TRADE_OFFS.map((kind, index) => {
      const points = ratePoints(kind, "", found.filter(Boolean));
      return this.#views[index]?.data("tried", points.map(({ x, y }) => ({ x, y }))).runAsync();
    });
    return Promise.all(marked);
  }
}

function sliceSides(slice, { curves, table }) {
  const side = (place) => ({ name: table.names[place], sampleOf: (model) => sliceSample(curves, model, place) });
  return slice ? [side(slice), side(0)] : [side(0)];
}

function faultSides({ sides }, { curves }) {
  return sides.map(({ name, sources }) => ({ name, sampleOf: (model) => regionSample(curves, model, sources[model]) }));
}

function aboutFault(fault, { faults, models }) {
  const card = link(`#fault-${faults.indexOf(fault) + 1}`, "a fault of ", userText(models[fault.model]));
  const rescored = fault.isRescored ? " The curves are of the scores as given, not as the diagnosis mended them." : "";
  return ["These are the rows of ", card, fault.since ? ", beside the same rows before it began." : ".", rescored];
}

function aboutSlice(slice, { faults, models, hasPeriods }) {
  const changes = faults.flatMap((fault, index) => {
    if (fault.slice !== slice || !fault.since) return [];
    return [" ", link(`#curves?fault=${index + 1}`, "See ", userText(models[fault.model]), ` before and since ${fault.since}`), "."];
  });
  return hasPeriods ? ["All periods are pooled.", ...changes] : [];
}

function aboutThreshold(typed, asked, tried) {
  if (!tried) return "There are no finite scores.";
  if (!typed || asked === +tried.threshold) return "";
  if (!Number.isFinite(asked)) return `${typed} is not a number, so the threshold tried is ${tried.threshold}.`;
  return `This page holds no counts at ${typed} for these curves. It shows the nearest threshold, ${tried.threshold}.`;
}

function countCells({ model, place }, role, matrix, models) {
  return [
    rowHeading(userText(models[model]), ", ", userText(place)),
    element("td", {}, `${matrix.threshold} `, flag(role)),
    ...Object.keys(EXPLORED_RATES).map((rate) => element("td", {}, number(matrix[rate]))),
    ...Object.keys(COUNT_NAMES).map((cell) => element("td", {}, count(matrix[cell]))),
  ];
}
