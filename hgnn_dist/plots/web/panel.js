// The text beside the disk. Users' text enters the document only through `element`, as text.

const MOST_ROWS = 200;

const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");

function element(tag, content, className = "") {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...(typeof content === "string" ? [visible(content)] : content));
  return made;
}

class Panel {
  constructor(scene, painter, select) {
    Object.assign(this, { scene, painter, select });
    document.title = byId("title").textContent = visible(scene.title);
    byId("notes").textContent = scene.notes.join(" ");
    byId("tree-keys").hidden = !scene.isTree;
  }

  row(colour, name, aside, node) {
    const dot = element("i", []),
      parts = [dot, element("span", name), element("small", aside)];
    dot.style.background = this.painter.colours[colour];
    const row = element(node === undefined ? "div" : "button", parts, "row");
    row.title = visible(name);
    if (node !== undefined) row.addEventListener("click", () => this.select(node));
    return row;
  }

  nodeRow(node, isBrief = false) {
    const { scene } = this,
      name = scene.name(node),
      id = scene.ids[node];
    const shown = isBrief ? scene.briefName(node) : name;
    const row = this.row(this.painter.colouring.of(node), shown, id === name ? "" : id, node);
    return Object.assign(row, { title: visible(name) });
  }

  details(node) {
    const { scene } = this,
      facts = [["id", scene.ids[node]]];
    if (scene.labels[node] >= 0) facts.push(["label", scene.classes[scene.labels[node]]]);
    if (scene.isTree) {
      facts.push(["depth", number(scene.depths[node])]);
      facts.push(["children", number(scene.childCounts[node] + scene.linksIn.count(node))]);
      if (scene.sizes[node] > 1) facts.push(["drawn below", number(scene.sizes[node] - 1)]);
    }
    return [
      element("div", scene.name(node), "name"),
      element("div", scene.nameAndDescription(node)[1], "description"),
      element(
        "dl",
        facts.flatMap(([key, value]) => [element("dt", key), element("dd", value)]),
      ),
    ];
  }

  // A list under a heading. The middle of a long one is left out until it is asked for.
  list(heading, id, nodes) {
    if (!nodes.length) return [];
    const rows = (some) => {
      if (some.length <= MOST_ROWS)
        return some.map((node) => this.nodeRow(node, this.scene.parents[node] === this.shown));
      const half = MOST_ROWS / 2,
        middle = some.slice(half, -half);
      const more = element("button", `… ${number(middle.length)} more`, "row");
      more.addEventListener("click", () => more.replaceWith(...rows(middle)));
      return [...rows(some.slice(0, half)), more, ...rows(some.slice(-half))];
    };
    return [element("h2", heading), Object.assign(element("div", rows(nodes), "list"), { id })];
  }

  show(node) {
    const { scene } = this,
      isHub = scene.isHub(node),
      lists = [];
    this.shown = node;
    byId("details").replaceChildren(...(isHub ? [] : this.details(node)));
    if (scene.isTree) {
      const above = scene.path(node, 0).slice(1, scene.hasHub ? -1 : undefined);
      lists.push(this.list("Path to the root", "path", above));
      lists.push(this.list("Further parents", "parents", [...scene.linksOut(node)]));
      lists.push(this.list(isHub ? "Roots" : "Children", "children", scene.children(node)));
    } else {
      lists.push(this.list("Neighbours in the picture", "neighbours", scene.linked(node)));
    }
    const hadFocus = byId("relatives").contains(document.activeElement);
    byId("relatives").replaceChildren(...lists.flat());
    if (hadFocus) byId("disk").focus();
  }

  showLegend() {
    const { legend, others } = this.painter.colouring;
    const rows = legend.map(({ name, count, node }, i) =>
      this.row(i + 1, name, number(count), node),
    );
    byId("legend").replaceChildren(
      ...rows,
      ...(others ? [this.row(0, `${number(others)} more`, "")] : []),
    );
  }

  showTip(node, x, y) {
    const tip = byId("tip"),
      { width, height } = this.painter.pen;
    tip.hidden = node === undefined;
    if (tip.hidden) return;
    tip.replaceChildren(...this.details(node));
    const beside = (at, size, room) =>
      `${Math.max(0, at + 16 + size < room ? at + 16 : at - 16 - size)}px`;
    Object.assign(tip.style, {
      left: beside(x, tip.offsetWidth, width),
      top: beside(y, tip.offsetHeight, height),
    });
  }
}
