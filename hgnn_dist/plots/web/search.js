// Finding nodes by id, name or description.

const MOST_RESULTS = 50;

// Return the best matches and the number of all. A match has every word of the query, in any case.
// An exact id is first, then whole names, names that start with the query, and names that hold it.
function search(scene, query) {
  const { ids, text, separator } = scene,
    literal = (it) => it.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const phrase = literal(query.trim()),
    pattern = (source) => new RegExp(source, "i");
  const words = query
    .trim()
    .split(/\s+/)
    .map((word) => pattern(literal(word)));
  const end = separator ? `($|${separator})` : "$";
  const ranks = [`^${phrase}${end}`, `^${phrase}\\b`, `^${phrase}`].map(pattern);
  const best = Array.from({ length: ranks.length + 3 }, () => []);
  const rankOf = (node, id, own) => {
    if (id === query || id === query.trim()) return 0;
    const rank = ranks.findIndex((it) => it.test(own) || it.test(id));
    if (rank >= 0) return rank + 1;
    if (best[ranks.length + 1].length === MOST_RESULTS) return ranks.length + 2;
    const name = scene.name(node);
    return ranks.length + (words.every((it) => it.test(name)) ? 1 : 2);
  };
  let count = 0;
  nodes: for (let node = scene.hasHub ? 1 : 0; node < scene.count; node++) {
    const id = ids[node],
      own = text.length ? text[node] : "";
    for (const word of words) if (!word.test(id) && !word.test(own)) continue nodes;
    const peers = best[rankOf(node, id, own)];
    if (peers.length < MOST_RESULTS) peers.push(node);
    count++;
  }
  return { nodes: best.flat().slice(0, MOST_RESULTS), count };
}

class SearchBox {
  constructor(scene, panel) {
    Object.assign(this, {
      scene,
      panel,
      input: byId("search"),
      list: byId("results"),
      query: null,
    });
    const { input, list } = this;
    input.addEventListener("input", () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.update(), scene.count > 200000 ? 250 : 30);
    });
    input.addEventListener("focus", () => input.select());
    input.addEventListener("blur", () => this.close());
    input.addEventListener("keydown", (event) => this.onKey(event));
    list.addEventListener("mousedown", (event) => event.preventDefault()); // which would close it
    list.addEventListener(
      "click",
      (event) => event.target.closest("button") && byId("disk").focus(),
    );
  }

  update() {
    if (this.query === this.input.value) return;
    if (!this.input.value.trim()) return this.close();
    this.query = this.input.value;
    const { nodes, count } = search(this.scene, this.query);
    this.rows = nodes.map((node) => this.panel.nodeRow(node));
    this.rows.forEach((row, i) =>
      Object.assign(row, { id: `result-${i}`, role: "option", tabIndex: -1 }),
    );
    const summary =
      count > nodes.length ? `The first ${nodes.length} of ${number(count)} matches` : "No match";
    this.list.replaceChildren(
      ...this.rows,
      ...(count && count === nodes.length ? [] : [element("p", summary)]),
    );
    this.list.hidden = false;
    this.input.ariaExpanded = "true";
    this.choose(0);
  }

  close() {
    clearTimeout(this.timer);
    Object.assign(this, { query: null, rows: [] });
    this.list.hidden = true;
    this.input.ariaExpanded = "false";
  }

  choose(index) {
    this.chosen = Math.max(0, Math.min(index, this.rows.length - 1));
    this.rows.forEach((row, i) => (row.ariaSelected = String(i === this.chosen)));
    this.input.setAttribute("aria-activedescendant", `result-${this.chosen}`);
    this.rows[this.chosen]?.scrollIntoView({ block: "nearest" });
  }

  onKey(event) {
    if (event.isComposing || !["Enter", "Escape", "ArrowUp", "ArrowDown"].includes(event.key))
      return;
    event.preventDefault();
    if (event.key === "Escape") return byId("disk").focus();
    this.update();
    if (event.key === "Enter") this.rows[this.chosen]?.click();
    else this.choose(this.chosen + (event.key === "ArrowDown" ? 1 : -1));
  }
}
