// Drawing what is in sight on the canvas, and finding what lies under the pointer.

const MOST_COLOURS = 24, MOST_MARKED = 200;
// The least scale of a node in pixels, and the most dots and links, at rest and in motion.
const FINE = { pixels: 1, dots: 60000, links: 6000 }, COARSE = { pixels: 3, dots: 4000, links: 500 };

// Gives each of the commonest groups of nodes a number from 1, and all other nodes 0.
class Colouring {
  constructor(groups, nameOf, nodeOf = () => undefined) {
    const counts = new Map();
    for (const group of groups) if (group >= 0) counts.set(group, (counts.get(group) ?? 0) + 1);
    const commonest = [...counts].sort((a, b) => b[1] - a[1]).slice(0, MOST_COLOURS);
    const numbers = new Map(commonest.map(([group], i) => [group, i + 1]));
    this.of = (node) => numbers.get(groups[node]) ?? 0;
    this.legend = commonest.map(([group, count]) => ({ name: nameOf(group), node: nodeOf(group), count }));
    this.others = counts.size - commonest.length;
  }
}

class Painter {
  constructor(scene, view, canvas) {
    Object.assign(this, { scene, view, canvas, zoom: 1, dots: [], context: canvas.getContext("2d") });
    this.labels = new Labels(scene, this.context);
    this.readTheme();
  }

  readTheme() {
    const style = getComputedStyle(document.documentElement), read = (it) => style.getPropertyValue(`--${it}`);
    this.theme = Object.fromEntries(["disk", "ink", "line", "grey", "accent"].map((it) => [it, read(it)]));
    // Steps of the golden angle keep the hues apart, however many are used.
    const hue = (_, i) => `oklch(${read("lightness") - 0.08 * Math.floor(i / 8) + 0.06} 0.15 ${255 + 137.5 * i})`;
    this.colours = [this.theme.grey, ...Array.from({ length: MOST_COLOURS }, hue)];
  }

  get radius() {
    return this.zoom * Math.max(Math.min(this.width, this.height) / 2 - 14, 20);
  }

  // The point of the disk at a pixel, kept off the rim.
  pointAt(x, y) {
    const dx = x - this.width / 2, dy = y - this.height / 2;
    const radius = Math.max(this.radius, Math.hypot(dx, dy) / 0.97);
    return [dx / radius, dy / radius];
  }

  nodeAt(x, y) {
    let node, least = 6;
    for (const dot of this.dots) {
      const gap = Math.hypot(dot.x - x, dot.y - y) - dot.radius;
      if (gap < least) [node, least] = [dot.node, gap];
    }
    return least <= 0 ? node : (this.labels.at(x, y) ?? node);
  }

  paint(selected, hovered, isMoving) {
    const { scene, view } = this, detail = isMoving ? COARSE : FINE;
    this.clear();
    const found = scene.isTree ? view.inSight((detail.pixels * this.zoom) / this.radius) : this.cloud(detail);
    if (scene.isTree && !view.journey) view.anchorAt(found.reduce((a, b) => (b.scale > a.scale ? b : a)));
    const seen = found.filter((it) => !scene.isHub(it.node) && it.scale * this.radius > detail.pixels);
    this.dots = seen.map((it) => this.dot(it));
    if (scene.isTree) this.drawEdges(found);
    this.drawLinks(seen, detail);
    const marked = [...new Set([selected, hovered])].filter((it) => it !== undefined && !scene.isHub(it));
    const related = marked.map((node) => this.drawRelatives(node, node === selected ? "ink" : "accent"));
    this.drawDots(this.dots);
    const ringed = marked.map((node) => this.dot({ node, frame: view.frameOf(node) }));
    for (const { x, y, radius } of ringed) {
      this.stroke(this.theme.ink, 1.5, 1, () => this.context.arc(x, y, radius + 1, 0, 2 * Math.PI));
    }
    // Names do not follow the pointer, or the one that it rests on could move away.
    const first = marked[0] === selected ? [ringed[0], ...related[0]].filter(Boolean) : [];
    const isFirst = new Set(first.map((dot) => dot.node));
    const rest = this.dots.filter((dot) => dot.rank > 4 && !isFirst.has(dot.node)).sort((a, b) => b.rank - a.rank);
    const wanted = [...first.map((dot) => ({ ...dot, isMarked: true })), ...rest.slice(0, scene.isTree ? 500 : 30 * this.zoom)];
    this.labels.place(wanted, this.width, this.height);
    this.labels.draw(this.theme, selected);
  }

  clear() {
    const { canvas, context } = this, ratio = window.devicePixelRatio;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    const [width, height] = [Math.round(this.width * ratio), Math.round(this.height * ratio)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    Object.assign(context, { font: "12px system-ui, sans-serif", fillStyle: this.theme.disk, globalAlpha: 1 });
    this.stroke(this.theme.line, 2, 1, () => context.arc(this.width / 2, this.height / 2, this.radius, 0, 2 * Math.PI));
    context.fill();
  }

  // The first points on the canvas, of embeddings that all hang from the hub.
  cloud(detail) {
    const hub = this.view.frameOf(0), found = [];
    const [right, bottom] = [this.width / 2 / this.radius, this.height / 2 / this.radius];
    for (let node = 1; node < this.scene.count && found.length < detail.dots; node++) {
      const frame = hub.after(this.scene.step(node));
      if (Math.abs(frame.x) < right && Math.abs(frame.y) < bottom) found.push({ node, frame, scale: frame.scale });
    }
    return found;
  }

  dot({ node, frame }) {
    const { scene, radius } = this, weight = Math.log2(1 + scene.weight(node)), { scale } = frame;
    const size = scene.isTree ? 4.5 + weight / 4 : (0.6 + weight / 3) * Math.min(2.5, 9 / scene.count ** 0.22);
    return {
      node,
      x: this.width / 2 + radius * frame.x,
      y: this.height / 2 + radius * frame.y,
      radius: Math.min(0.6 + size * Math.sqrt(scale * Math.sqrt(this.zoom)), 9),
      rank: scale * radius * (scene.isTree ? Math.sqrt(weight) : weight ** 2),
    };
  }

  stroke(strokeStyle, lineWidth, globalAlpha, trace, dashes = []) {
    Object.assign(this.context, { strokeStyle, lineWidth, globalAlpha });
    this.context.setLineDash(dashes);
    this.context.beginPath();
    trace();
    this.context.stroke();
  }

  // Trace the geodesic between two frames' points a and b. It leaves a at the angle
  // -arg(1 - conj(a) b) to the chord, and is an arc of less than a half turn.
  geodesic({ x: ax, y: ay }, { x: bx, y: by }) {
    const { context, radius } = this, turn = Math.atan2(ax * by - ay * bx, 1 - ax * bx - ay * by);
    const x = this.width / 2 + radius * ax, y = this.height / 2 + radius * ay;
    const dx = radius * (bx - ax), dy = radius * (by - ay), chord = Math.hypot(dx, dy);
    context.moveTo(x, y);
    if (chord < 4 || chord * Math.abs(turn) < 1) return context.lineTo(x + dx, y + dy);
    const away = 0.5 / Math.tan(turn), cx = dx / 2 + dy * away, cy = dy / 2 - dx * away;
    const start = Math.atan2(-cy, -cx);
    return context.arc(x + cx, y + cy, Math.hypot(cx, cy), start, start - 2 * turn, turn > 0);
  }

  drawEdges(found) {
    const batches = new Map(); // one path for each colour and opacity, since a stroke is costly
    for (const it of found) {
      if (!it.parent) continue;
      const size = Math.max(it.scale, it.parent.scale / this.scene.childCounts[it.parent.node]);
      const tier = this.scene.isHub(it.parent.node) ? 0 : size > 0.08 ? 3 : size > 0.008 ? 2 : 1;
      const key = 4 * this.colouring.of(it.node) + tier;
      if (!batches.has(key)) batches.set(key, []);
      batches.get(key).push(it);
    }
    for (const [key, edges] of batches) {
      const trace = () => edges.forEach((it) => this.geodesic(it.parent.frame, it.frame));
      this.stroke(this.colours[key >> 2], 1, [0.12, 0.3, 0.55, 0.95][key % 4], trace);
    }
  }

  drawLinks(seen, detail) {
    const { scene } = this, shown = scene.isTree ? seen.filter((it) => it.scale > 0.06) : seen;
    const frames = new Map(shown.map((it) => [it.node, it.frame])), pairs = [];
    for (const { node, frame } of shown) {
      for (const other of scene.linksOut(node)) if (frames.has(other)) pairs.push([frame, frames.get(other)]);
    }
    const stride = Math.ceil(pairs.length / detail.links), drawn = pairs.filter((_, i) => i % stride === 0);
    const opacity = Math.min(0.6, 0.1 + 100 / drawn.length), trace = () => drawn.forEach((it) => this.geodesic(...it));
    this.stroke(this.theme.grey, 1, opacity, trace, scene.isTree ? [3, 3] : []);
  }

  // Stress a node's way to the root and its links. Return the dots of its parents or neighbours.
  drawRelatives(node, colour) {
    const { scene, view } = this, own = view.frameOf(node), way = [own];
    const entry = (other) => ({ node: other, frame: view.frameOf(other) });
    const linked = scene.linked(node).slice(0, MOST_MARKED).map(entry);
    const trace = () => linked.forEach((it) => this.geodesic(own, it.frame));
    this.stroke(this.theme[colour], 1, 0.7, trace, scene.isTree ? [5, 3] : []);
    if (!scene.isTree) return linked.slice(0, 30).map((it) => this.dot(it));
    for (let at = node; scene.depths[at] > 0 && way.length < 60; at = scene.parents[at]) {
      if (way.at(-1).scale > SMALLEST_SCALE) way.push(scene.across(way.at(-1), at, scene.parents[at]));
    }
    this.stroke(this.theme[colour], 2, 0.8, () => way.slice(1).forEach((it, i) => this.geodesic(way[i], it)));
    const parents = [...(scene.depths[node] > 0 ? [scene.parents[node]] : []), ...scene.linksOut(node).slice(0, 10)];
    return parents.map((it) => this.dot(entry(it)));
  }

  drawDots(dots) {
    const { context } = this, byColour = this.colours.map(() => []);
    for (const dot of dots) byColour[this.colouring.of(dot.node)].push(dot);
    byColour.forEach((same, colour) => {
      Object.assign(context, { fillStyle: this.colours[colour], globalAlpha: 1 });
      for (const { x, y, radius } of same) {
        if (radius < 1.4) {
          context.fillRect(x - 0.9 * radius, y - 0.9 * radius, 1.8 * radius, 1.8 * radius);
        } else {
          context.beginPath();
          context.arc(x, y, radius, 0, 2 * Math.PI);
          context.fill();
        }
      }
    });
  }
}
