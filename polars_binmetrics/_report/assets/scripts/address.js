// The page's state, kept in its address as `#section?name=value`, so that it can be sent or gone back to.

// Browsers refuse a page that rewrites its address as often as a slider moves.
const REWRITE_DELAY = 100;

function stateOf(hash) {
  const [section, ...query] = hash.replace(/^#/, "").split("?");
  return { ...Object.fromEntries(new URLSearchParams(query.join("?"))), section };
}

function hashOf({ section, ...values }) {
  const query = `${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
  return `#${section}${query && "?"}${query}`;
}

function goToSection(name) {
  const heading = byId(name)?.querySelector("h2, h3");
  if (!heading) return;
  heading.tabIndex = -1;
  heading.scrollIntoView();
  heading.focus();
}

class Address {
  /** Every value is text. An empty one is the default. */
  state = stateOf(location.hash);
  #parts = [];
  #timer = null;
  // A notebook's frame has no address of its own, so there the state lives in this object alone.
  #isWritable = location.protocol !== "about:";

  constructor() {
    addEventListener("popstate", () => {
      clearTimeout(this.#timer);
      this.state = stateOf(location.hash);
      this.#tell();
    });
  }

  /** Shows a part now, and again whenever one of the values with these names changes. */
  watch(names, show) {
    const part = { names, show, shown: null };
    this.#parts.push(part);
    return this.#update(part);
  }

  /** Changes the state in place. */
  set(changes) {
    this.#change(changes);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#write("replaceState"), REWRITE_DELAY);
  }

  /** Moves to a section, as a step that Back undoes. */
  go(changes) {
    clearTimeout(this.#timer);
    this.#write("replaceState");
    this.#change(changes);
    this.#write("pushState");
    goToSection(this.state.section);
  }

  /** Follows a link. If it sets any of a part's values, it clears that part's others. */
  follow(hash) {
    const linked = stateOf(hash);
    const cleared = this.#parts.filter(({ names }) => names.some((name) => name in linked)).flatMap(({ names }) => names);
    this.go({ ...Object.fromEntries(cleared.map((name) => [name, ""])), ...linked });
  }

  #change(changes) {
    this.state = { ...this.state, ...changes };
    this.#tell();
  }

  #tell() {
    for (const part of this.#parts) this.#update(part);
  }

  #update(part) {
    const own = Object.fromEntries(part.names.map((name) => [name, this.state[name] ?? ""]));
    if (JSON.stringify(own) === part.shown) return;
    part.shown = JSON.stringify(own);
    return part.show(own);
  }

  #write(method) {
    const hash = hashOf(this.state);
    if (!this.#isWritable || hash === (location.hash || "#")) return;
    try {
      history[method](null, "", hash);
    } catch {
      // A host that sandboxes the page may forbid it, and the page works without.
    }
  }
}

/** Sets a control from the address, whose value may be none of its options. Gives the value it took. */
function setControl(control, value) {
  if (control.value !== value) control.value = value;
  if (control.selectedIndex < 0) control.selectedIndex = 0;
  return control.value;
}
