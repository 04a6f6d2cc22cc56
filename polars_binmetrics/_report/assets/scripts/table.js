// The slice table. It holds every slice, and puts one page of them in the document.

const PAGE_ROWS = 60;
const PRINTED_ROWS = 600;
const SORTS = ["ascending", "descending", null];
const collator = new Intl.Collator(undefined, { numeric: true });
const searchable = (text) => text.toLowerCase().replaceAll('"', "");

class SliceTable {
  #page;
  #onPick;
  #charted;
  #columns;
  #filters = byId("filters");
  #body = element("tbody", {});
  #sort = { column: null, order: null };
  /** The numbers of the rows that pass the filters, in the order shown. */
  #rows = [];
  #first = 0;

  constructor(page, onPick) {
    this.#page = page;
    this.#onPick = onPick;
    this.#charted = new Set([0, ...page.curves.slices]);
    this.#columns = this.#describeColumns();
    const headings = element("tr", {}, ...this.#columns.map((column) => this.#heading(column)));
    byId("slice-table").append(element("thead", {}, headings), this.#body);
    this.#filters.addEventListener("input", () => this.#refresh());
    byId("clear").addEventListener("click", () => this.filter({}));
    byId("previous").addEventListener("click", () => this.#turn(-PAGE_ROWS));
    byId("next").addEventListener("click", () => this.#turn(PAGE_ROWS));
    addEventListener("beforeprint", () => this.#show(0, PRINTED_ROWS));
    addEventListener("afterprint", () => this.#show(this.#first, PAGE_ROWS));
    this.#refresh();
  }

  /** Sets these filters, and clears the others and the sort. */
  filter(values) {
    for (const control of this.#filters.querySelectorAll("[name]")) control.value = values[control.name] ?? "";
    this.#sort = { column: null, order: null };
    this.#refresh();
  }

  #sliceOf = (row) => Math.floor(row / this.#page.models.length);
  #modelOf = (row) => row % this.#page.models.length;

  #describeColumns() {
    const { table, models, unit } = this.#page;
    const size = (name, values) => ({ name, key: (row) => values[row], cell: (row) => element("td", {}, count(values[row])) });
    const modelName = (row) => models[this.#modelOf(row)];
    const metrics = table.metrics.map((metric) => ({
      name: metric.name,
      key: (row) => metric.value[row],
      cell: (row) => this.#metricCell(metric, row),
    }));
    return [
      { name: "Slice", isText: true, key: (row) => table.names[this.#sliceOf(row)], cell: (row) => this.#sliceCell(row) },
      { name: "Model", isText: true, key: modelName, cell: (row) => element("td", { class: "name" }, userText(modelName(row))) },
      ...metrics,
      size(`${capitalised(unit)}s`, table.n),
      size("Positives", table.positives),
    ];
  }

  #heading(column) {
    const button = element("button", { class: "on-screen" }, column.name);
    button.addEventListener("click", () => {
      const last = this.#sort.column === column ? SORTS.indexOf(this.#sort.order) : -1;
      this.#sort = { column, order: SORTS[(last + 1) % SORTS.length] };
      this.#refresh();
    });
    column.heading = columnHeading(button, column.isText ? "name" : "");
    // Chromium repeats a table's head on every printed page, but without its buttons.
    column.heading.append(element("span", { class: "on-paper" }, column.name));
    return column.heading;
  }

  #sliceCell(row) {
    const slice = this.#sliceOf(row);
    let name = userText(this.#page.table.names[slice]);
    if (this.#charted.has(slice)) {
      name = element("button", {}, name);
      name.addEventListener("click", () => this.#onPick(slice, this.#modelOf(row)));
    }
    return rowHeading(name, ...(this.#page.table.faults.includes(row) ? [" ", flag("fault")] : []));
  }

  #metricCell(metric, row) {
    if (metric.too_small[row] === null) return element("td", {}, "n/a");
    const cell = estimateCell(metric.value[row], metric.ci_low[row], metric.ci_high[row]);
    const tips = [];
    let isSmall = metric.too_small[row];
    for (const check of this.#page.table.checks) {
      const isBaseline = check.key === "baseline";
      const verdict = check.verdict[row];
      if ((isBaseline ? "roc_auc" : check.key) !== metric.key) continue;
      isSmall ||= verdict === "too small";
      if (verdict === "not tested") cell.append(element("div", {}, flag(verdict, isBaseline ? "no baseline test" : verdict)));
      if (check.p_adjusted[row] === null) continue;
      const other = `${number(check.reference_value[row])} ${isBaseline ? "for the baseline" : "in the rest"}`;
      tips.push(`Against ${other}: ${verdict} (${pValue(check.p_adjusted[row])})`);
      if (verdict === "inconclusive") continue;
      cell.append(element("div", {}, flag(verdict, isBaseline ? `${verdict} than baseline` : verdict)));
    }
    if (isSmall) cell.append(flag("too small"));
    if (tips.length) cell.dataset.tip = [`${metric.name}: ${number(metric.value[row])}`, ...tips].join("\n");
    return cell;
  }

  #passing() {
    const { table } = this.#page;
    const { search, model, slicing, verdict, check } = Object.fromEntries(new FormData(this.#filters));
    const words = searchable(search).split(/[\s,]+/);
    const isFound = table.names.map((name, slice) => {
      const text = searchable(name);
      return (!slicing || table.slicing[slice] === +slicing) && words.every((word) => text.includes(word));
    });
    const checks = table.checks.filter(({ key }) => !check || key === check);
    const hasVerdict = (row) => {
      if (verdict === "fault") return table.faults.includes(row);
      if (verdict) return checks.some((found) => found.verdict[row] === verdict);
      return !check || checks[0].verdict[row] !== null;
    };
    return [...table.n.keys()].filter(
      (row) => isFound[this.#sliceOf(row)] && (!model || this.#modelOf(row) === +model) && hasVerdict(row),
    );
  }

  #refresh() {
    const { column, order } = this.#sort;
    this.#rows = this.#passing();
    for (const { heading } of this.#columns) heading.removeAttribute("aria-sort");
    if (order) {
      column.heading.setAttribute("aria-sort", order);
      const direction = order === "ascending" ? 1 : -1;
      const compare = column.isText ? collator.compare : (a, b) => (a > b) - (a < b);
      this.#rows.sort((first, second) => {
        const [a, b] = [column.key(first), column.key(second)];
        // Undefined values go last in either direction.
        return a === null || b === null ? (a === null) - (b === null) : direction * compare(a, b);
      });
    }
    this.#turn(-this.#first);
  }

  #turn(step) {
    const first = this.#first + step;
    if (first < 0 || (first && first >= this.#rows.length)) return;
    this.#first = first;
    this.#show(first, PAGE_ROWS);
    this.#body.closest(".scroller").scrollTop = 0;
  }

  #show(first, most) {
    const shown = this.#rows.slice(first, first + most);
    const [last, total] = [first + shown.length, this.#rows.length];
    this.#body.replaceChildren(...shown.map((row) => element("tr", {}, ...this.#columns.map(({ cell }) => cell(row)))));
    const slices = new Set(this.#rows.map(this.#sliceOf));
    const places = [slices.delete(0) && "overall", slices.size && `in ${counted(slices.size, "slice")}`];
    const isFiltered = total < this.#page.table.n.length;
    this.#filters.classList.toggle("on-screen", !isFiltered);
    const listed = `Showing ${count(first + 1)} to ${count(last)} of ${counted(total, isFiltered ? "matching result" : "result")}`;
    byId("listed").textContent = total
      ? `${listed}, ${places.filter(Boolean).join(" and ")}.`
      : "Nothing matches.";
    // A disabled button would drop the keyboard's focus.
    byId("previous").setAttribute("aria-disabled", first === 0);
    byId("next").setAttribute("aria-disabled", last === total);
  }
}
