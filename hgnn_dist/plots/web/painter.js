// Drawing what is in sight on the canvas, and finding what lies under the pointer.

const MOST_COLOURS = 24,
  MOST_MARKED = 200,
  MOST_TRIED = 20000;
// The least scale of a node in pixels, and the most dots and links, at rest and in motion.
const FINE = { pixels: 1, dots: Infinity, links: 6000 },
  COARSE = { pixels: 3, dots: 3000, links: 300 };

// Gives each of the commonest groups of nodes a number from 1, and all others 0, which is grey.
class Colouring {
  constructor(groups, nameOf, nodeOf = () => undefined) {
    const counts = new Map();
    for (const group of groups) if (group >= 0) counts.set(group, (counts.get(group) ?? 0) + 1);
    const commonest = [...counts].sort((a, b) => b[1] - a[1]).slice(0, MOST_COLOURS);
    const numbers = new Map(commonest.map(([group], i) => [group, i + 1]));
    this.of = (node) => numbers.get(groups[node]) ?? (numbers.size ? 0 : 1);
    this.legend = commonest.map(([group, count]) => ({
      name: nameOf(group),
      node: nodeOf(group),
      count,
    }));
    this.others = counts.size - commonest.length;
  }
}

class Painter {
  // What the pointer rests on goes on an overlay, so that the rest need not be drawn again.
  constructor(scene, view, canvas, overlay) {
    Object.assign(this, {
      scene,
      view,
      pen: new Pen(canvas),
      overlay: new Pen(overlay),
      zoom: 1,
      dots: [],
    });
    this.labels = new Labels(scene, this.pen.context);
  }

  readTheme() {
    const style = getComputedStyle(document.documentElement),
      read = (it) => style.getPropertyValue(`--${it}`);
    this.theme = Object.fromEntries(
      ["disk", "ink", "line", "grey", "accent"].map((it) => [it, read(it)]),
    );
    // Steps of the golden angle keep the hues apart, however many are used.
    const hue = (_, i) =>
      `oklch(${read("lightness") - 0.08 * Math.floor(i / 8) + 0.06} 0.15 ${255 + 137.5 * i})`;
    this.colours = [this.theme.grey, ...Array.from({ length: MOST_COLOURS }, hue)];
  }

  nodeAt(x, y) {
    let node,
      least = 6;
    for (const dot of this.dots) {
      const gap = Math.hypot(dot.x - x, dot.y - y) - dot.radius;
      if (gap < least) [node, least] = [dot.node, gap];
    }
    return least <= 0 ? node : (this.labels.at(x, y) ?? node);
  }

  paint(selected, isMoving) {
    const { scene, pen, theme } = this,
      detail = isMoving ? COARSE : FINE;
    pen.clear(this.zoom);
    pen.disk(theme.disk, theme.line);
    const seen = scene.isTree ? this.drawTree(detail) : this.drawCloud(detail);
    const marked = scene.isHub(selected) ? [] : this.drawRelatives(pen, selected, theme.ink);
    this.dots = seen.map((it) => this.dot(it));
    const byColour = this.colours.map(() => []);
    for (const dot of this.dots) byColour[this.colouring.of(dot.node)].push(dot);
    byColour.forEach((dots, colour) => pen.dots(dots, this.colours[colour]));

    const isMarked = new Set(marked.map((dot) => dot.node));
    const others = this.dots
      .slice(0, MOST_TRIED)
      .filter((dot) => dot.rank > 4 && !isMarked.has(dot.node));
    const wanted = others
      .sort((a, b) => b.rank - a.rank)
      .slice(0, scene.isTree ? 500 : 30 * this.zoom);
    this.labels.place(
      [...marked.map((dot) => ({ ...dot, isMarked: true })), ...wanted],
      pen.width,
      pen.height,
    );
    this.labels.draw(theme, selected);
  }

  highlight(node) {
    if (this.highlighted === undefined && node === undefined) return;
    this.highlighted = node;
    this.overlay.clear(this.zoom);
    if (node !== undefined) this.drawRelatives(this.overlay, node, this.theme.accent);
  }

  // Draw the tree's edges, and return the nodes that get a dot.
  drawTree(detail) {
    const { scene, view, pen } = this,
      least = (detail.pixels * this.zoom) / pen.radius;
    const found = view.inSight(least),
      batches = new Map(); // by colour and opacity
    if (!view.journey) view.anchorAt(found.reduce((a, b) => (b.scale > a.scale ? b : a)));
    for (const { node, frame, scale, parent } of found) {
      if (!parent) continue;
      const size = Math.max(scale, parent.scale / scene.childCounts[parent.node]);
      const tier = scene.isHub(parent.node) ? 0 : size > 0.08 ? 3 : size > 0.008 ? 2 : 1;
      const key = 4 * this.colouring.of(node) + tier;
      if (!batches.has(key)) batches.set(key, []);
      batches.get(key).push([parent.frame, frame]);
    }
    for (const [key, pairs] of batches)
      pen.edges(pairs, this.colours[key >> 2], [0.15, 0.3, 0.55, 0.95][key % 4]);
    const near = new Map(found.filter((it) => it.scale > 0.06).map((it) => [it.node, it.frame]));
    const toNear = ([node, frame]) =>
      [...scene.linksOut(node)].filter((it) => near.has(it)).map((it) => [frame, near.get(it)]);
    this.drawLinks([...near].flatMap(toNear).slice(0, detail.links));
    return found.filter(
      (it) => (it.scale >= least || it.parent?.scale > 0.2) && !scene.isHub(it.node),
    );
  }

  // Draw a sample of the links between embeddings, and return the first nodes on the canvas.
  drawCloud(detail) {
    const { scene } = this,
      { width, height, radius } = this.pen,
      found = [],
      pairs = [];
    const hub = this.view.frameOf(0),
      frameOf = (node) => hub.after(scene.step(node));
    for (let i = 0; i < scene.links; i += Math.ceil(scene.links / detail.links)) {
      pairs.push([frameOf(scene.linkFrom[i]), frameOf(scene.linkTo[i])]);
    }
    this.drawLinks(pairs);
    for (let node = 1; node < scene.count && found.length < detail.dots; node++) {
      const frame = frameOf(node);
      const isInside =
        2 * radius * Math.abs(frame.x) < width && 2 * radius * Math.abs(frame.y) < height;
      if (isInside) found.push({ node, frame });
    }
    return found;
  }

  dot({ node, frame }) {
    const { scene, pen } = this,
      weight = Math.log2(1 + scene.weight(node)),
      { scale } = frame;
    const size = scene.isTree
      ? 4.5 + weight / 4
      : (0.6 + weight / 3) * Math.min(2.5, 30 / scene.count ** 0.38);
    return {
      node,
      x: pen.width / 2 + pen.radius * frame.x,
      y: pen.height / 2 + pen.radius * frame.y,
      radius: Math.min(0.6 + size * Math.sqrt(scale * (scene.isTree ? 1 : this.zoom)), 9),
      rank: scale * pen.radius * (scene.isTree ? Math.sqrt(weight) : weight ** 2),
    };
  }

  drawLinks(pairs) {
    this.pen.edges(pairs, this.theme.grey, Math.min(0.6, 0.1 + 100 / pairs.length), {
      isDashed: this.scene.isTree,
    });
  }

  // Stress a node, its way to the root and its links. Return the dots that most need names.
  drawRelatives(pen, node, colour) {
    const { scene, view } = this,
      entry = (it) => ({ node: it, frame: view.frameOf(it) });
    const own = entry(node),
      linked = scene.linked(node).slice(0, MOST_MARKED).map(entry),
      way = [];
    pen.edges(
      linked.map((it) => [own.frame, it.frame]),
      colour,
      0.7,
      { isDashed: scene.isTree },
    );
    for (
      let at = node, { frame } = own;
      scene.depths[at] > 0 && frame.scale > SMALLEST_SCALE;
      at = scene.parents[at]
    ) {
      way.push([frame, (frame = scene.across(frame, at, scene.parents[at]))]);
    }
    pen.edges(way, colour, 0.8, { lineWidth: 2 });
    pen.ring(this.dot(own), colour);
    const named = scene.isTree ? linked.slice(0, scene.linksOut.count(node)) : linked.slice(0, 30);
    return [own, ...(scene.depths[node] > 0 ? [entry(scene.parents[node])] : []), ...named].map(
      (it) => this.dot(it),
    );
  }
}
