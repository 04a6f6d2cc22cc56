// One tooltip for charts and tables.

const TOOLTIP_GAP = 12;
/** The texts of each chart, which its data refer to by number. */
const chartTips = new WeakMap();

function showTip(text, { clientX, clientY }) {
  const tip = byId("tooltip");
  tip.textContent = text;
  tip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const fitsBelow = clientY + TOOLTIP_GAP + tip.offsetHeight < clientHeight;
  tip.style.left = `${Math.max(0, Math.min(clientX + TOOLTIP_GAP, clientWidth - tip.offsetWidth))}px`;
  tip.style.top = `${fitsBelow ? clientY + TOOLTIP_GAP : clientY - TOOLTIP_GAP - tip.offsetHeight}px`;
}

function hideTip() {
  byId("tooltip").hidden = true;
}

/** Vega keeps each mark's datum on its element. */
function tipOf(target) {
  const holder = target.closest("[data-tip]");
  if (holder) return holder.dataset.tip || holder.getAttribute("aria-label");
  // A band or a line has only its first point's datum.
  if (["area", "line"].includes(target.__data__?.mark?.marktype)) return undefined;
  return chartTips.get(target.closest(".chart"))?.[target.__data__?.datum?.tip - 1];
}

function startTooltips() {
  const follow = (event) => {
    const text = tipOf(event.target);
    if (text) showTip(text, event);
    else hideTip();
  };
  // A finger does not hover, so a tap shows the tooltip too.
  for (const type of ["pointermove", "pointerup", "click"]) document.addEventListener(type, follow);
  document.addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
  document.addEventListener("scroll", hideTip, true);
}
