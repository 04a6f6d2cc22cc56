// One tooltip for charts and tables.

const TOOLTIP_GAP = 12;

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

function startTooltips() {
  document.addEventListener("pointermove", (event) => {
    const holder = event.target.closest("[data-tip]");
    if (holder) showTip(holder.dataset.tip || holder.getAttribute("aria-label"), event);
    else if (!event.target.closest(".chart svg")) hideTip();
  });
  document.addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
  document.addEventListener("scroll", hideTip, true);
}
