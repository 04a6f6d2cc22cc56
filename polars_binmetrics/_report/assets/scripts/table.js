// The slice table. It holds every slice, and puts one page of them in the document.

const PAGE_ROWS = 60;
const PRINTED_ROWS = 600;
const SORTS = ["ascending", "descending", ""];
const FILTERS = ["search", "model", "slicing", "verdict", "check"];
const collator = new Intl.Collator(undefined, { numeric: true });

class SliceTable {
  #page;
  #address;
  #charted;
  #columns;
  /** The faults of each row that has any, with their numbers on the page. */
  #faults = new Map();
  #form = byId("filters");
  #body = element("tbody", {});
  #filters = {};
  #sort = { column: null, order: "" };
  /** The numbers of the rows that pass the filters, in the order shown. */
  #rows = [];
  #first = 0;

  constructor(page, address) {
    this.#page = page;
    this.#address = address;
    this.#charted = new Set([0, ...page.curves.slices]);
    page.faults.forEach((fault, index) => {
      const row = fault.slice * page.models.length + fault.model;
      if (fault.slice !== null) this.#faults.set(row, [...(this.#faults.get(row) ?? []), { ...fault, number: index + 1 }]);
    });
    this.#columns = this.#describeColumns();
    const headings = element("tr", {}, ...this.#columns.map((column) => this.#heading(column)));
    byId("slice-table").append(element("thead", {}, headings), this.#body);
    const names = [...FILTERS, "sort", "order", "page"];
    this.#form.addEventListener("input", ({ target }) => this.#set({ [target.name]: target.value }));
    byId("clear").addEventListener("click", () => this.#set(Object.fromEntries(names.map((name) => [name, ""]))));
    byId("previous").addEventListener("click", () => this.#turn(-PAGE_ROWS));
    byId("next").addEventListener("click", () => this.#turn(PAGE_ROWS));
    addEventListener("beforeprint", () => this.#showForPrint());
    addEventListener("afterprint", () => this.#showPage());
    address.watch(names, (state) => this.#refresh(state));
  }

  #set(changes) {
    this.#address.set({ section: "slices", page: "", ...changes });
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
      const order = SORTS[(last + 1) % SORTS.length];
      this.#set({ sort: order && column.name, order });
    });
    column.heading = columnHeading(button, column.isText ? "name" : "");
    // Chromium repeats a table's head on every printed page, but without its buttons.
    column.heading.append(element("span", { class: "on-paper" }, column.name));
    return column.heading;
  }

  /** A row's faults of the test that is filtered for. */
  #faultsOf(row) {
    const { check } = this.#filters;
    return (this.#faults.get(row) ?? []).filter(({ test }) => !check || test === check);
  }

  #sliceCell(row) {
    const slice = this.#sliceOf(row);
    const name = this.#page.table.names[slice];
    const toFault = ({ number }) => hashOf({ section: "curves", fault: number });
    // Pooled curves would blur a change, so its slice opens as before and since.
    const change = this.#faults.get(row)?.find(({ since }) => since);
    const target = change ? toFault(change) : hashOf({ section: "curves", slice: name, drawn: `${this.#modelOf(row)}` });
    const flags = this.#faultsOf(row).flatMap((fault) => [
      " ",
      link(toFault(fault), flag("fault", fault.since ? `fault since ${fault.since}` : "fault")),
    ]);
    return rowHeading(change || this.#charted.has(slice) ? link(target, userText(name)) : userText(name), ...flags);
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

  /** The rows that pass the filters, those closest to the search first. */
  #passing() {
    const { table } = this.#page;
    const { search, model, slicing, verdict, check } = this.#filters;
    const rankOf = matcher(search);
    const ranks = table.names.map((name, slice) => (!slicing || table.slicing[slice] === +slicing ? rankOf(name) : null));
    const checks = table.checks.filter(({ key }) => !check || key === check);
    const hasVerdict = (row) => {
      const isFaulty = this.#faultsOf(row).length > 0;
      if (verdict === "fault") return isFaulty;
      if (verdict) return checks.some((found) => found.verdict[row] === verdict);
      return !check || isFaulty || checks.some((found) => found.verdict[row] !== null);
    };
    return [...table.n.keys()]
      .filter((row) => ranks[this.#sliceOf(row)] !== null && (!model || this.#modelOf(row) === +model) && hasVerdict(row))
      .sort((a, b) => ranks[this.#sliceOf(a)] - ranks[this.#sliceOf(b)]);
  }

  #refresh(state) {
    this.#filters = Object.fromEntries(FILTERS.map((name) => [name, setControl(this.#form.elements[name], state[name])]));
    const column = this.#columns.find(({ name }) => name === state.sort);
    const order = column && SORTS.includes(state.order) ? state.order : "";
    this.#sort = { column, order };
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
    const first = (parseInt(state.page) - 1) * PAGE_ROWS;
    this.#first = first > 0 && first < this.#rows.length ? first : 0;
    this.#showPage();
    this.#body.closest(".scroller").scrollTop = 0;
  }

  #turn(step) {
    const first = this.#first + step;
    if (first >= 0 && first < this.#rows.length) this.#set({ page: first ? `${first / PAGE_ROWS + 1}` : "" });
  }

  #showPage() {
    const shown = this.#rows.slice(this.#first, this.#first + PAGE_ROWS);
    const last = this.#first + shown.length;
    this.#show(shown, `${count(this.#first + 1)} to ${count(last)}`);
    // A disabled button would drop the keyboard's focus.
    byId("previous").setAttribute("aria-disabled", this.#first === 0);
    byId("next").setAttribute("aria-disabled", last === this.#rows.length);
  }

  /** Paper has no next page to turn to, so no fault or gap may be left for one. */
  #showForPrint() {
    const isFlagged = (row) => this.#faults.has(row) || this.#page.table.checks.some(({ verdict }) => verdict[row] === "worse");
    const [leading, flagged] = [this.#rows.slice(0, PRINTED_ROWS), this.#rows.slice(PRINTED_ROWS).filter(isFlagged)];
    const later = this.#rows.length > PRINTED_ROWS ? `, and the ${count(flagged.length)} later with a fault or a gap,` : "";
    this.#show([...leading, ...flagged], `1 to ${count(leading.length)}${later}`);
  }

  #show(shown, range) {
    const total = this.#rows.length;
    this.#body.replaceChildren(...shown.map((row) => element("tr", {}, ...this.#columns.map(({ cell }) => cell(row)))));
    const slices = new Set(this.#rows.map(this.#sliceOf));
    const places = [slices.delete(0) && "overall", slices.size && `in ${counted(slices.size, "slice")}`];
    const isFiltered = total < this.#page.table.n.length;
    this.#form.classList.toggle("on-screen", !isFiltered);
    const listed = `Showing ${range} of ${counted(total, isFiltered ? "matching result" : "result")}`;
    byId("listed").textContent = total ? `${listed}, ${places.filter(Boolean).join(" and ")}.` : "Nothing matches.";
  }
}
