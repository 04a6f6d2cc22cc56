// Numbers as a reader sees them, and elements in which users' text can only be text.

const formatter = (options) =>
  new Intl.NumberFormat("en-US", { roundingMode: "halfEven", ...options }).format;
const threeDecimals = formatter({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
const twoDecimals = formatter({ maximumFractionDigits: 2 });
const twoDigits = formatter({ maximumSignificantDigits: 2 });
const threeDigits = formatter({ maximumSignificantDigits: 3 });

const isKnown = (value) => value !== null && !Number.isNaN(value);

function number(value) {
  if (!isKnown(value)) return "undefined";
  if (Math.abs(value) > 1e308) return value > 0 ? "inf" : "-inf";
  return value !== 0 && Math.abs(value) < 0.00995 ? twoDigits(value) : threeDecimals(value);
}

const count = (value) => (value < 1 ? threeDigits(value) : twoDecimals(value));
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const bounds = (low, high) => (low === null || high === null ? "" : `${number(low)} to ${number(high)}`);
const pValue = (p) => `adjusted p ${p < 0.001 ? "< 0.001" : `= ${threeDecimals(p)}`}`;

function withInterval(value, low, high, level) {
  const range = bounds(low, high);
  return range ? `${number(value)} (${level} interval ${range})` : number(value);
}

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const byId = (id) => document.getElementById(id);
const userText = (text) => element("b", {}, text);
const link = (href, ...content) => element("a", { href }, ...content);
const flag = (verdict, text = verdict) => element("span", { class: `flag ${verdict.replace(" ", "-")}` }, text);
const columnHeading = (content, kind = "") => element("th", { scope: "col", class: kind }, content);
const rowHeading = (...content) => element("th", { scope: "row", class: "name" }, ...content);
const estimateCell = (value, low, high) =>
  element("td", {}, number(value), " ", element("small", {}, bounds(low, high)));

function fillTable(table, headings, rows) {
  table.replaceChildren(
    element("thead", {}, element("tr", {}, ...headings)),
    element("tbody", {}, ...rows.map((cells) => element("tr", {}, ...cells))),
  );
}
