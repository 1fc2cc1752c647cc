// Choosing the nodes to name, and places for their names that overlap no other.

const LABEL_HEIGHT = 16,
  LONGEST_LABEL = 38,
  MOST_LABELS = 110;

class Labels {
  constructor(scene, context) {
    this.scene = scene;
    this.context = context;
    this.measured = new Map();
    this.placed = [];
  }

  measure(node) {
    if (!this.measured.has(node)) {
      const letters = [...visible(this.scene.briefName(node))];
      if (letters.length > LONGEST_LABEL) letters.splice(LONGEST_LABEL - 1, Infinity, "…");
      const text = letters.join("");
      this.measured.set(node, { text, width: this.context.measureText(text).width + 4 });
    }
    return this.measured.get(node);
  }

  // Name as many of the dots as fit on the canvas, which come with the most wanted first.
  place(dots, width, height) {
    const square = ({ x, y, radius }) => ({
      x: x - radius,
      y: y - radius,
      width: 2 * radius,
      height: 2 * radius,
    });
    const taken = dots
      .filter((dot) => dot.radius > 3.4)
      .slice(0, 150)
      .map(square);
    const isFree = (a) =>
      a.x >= 0 &&
      a.y >= 0 &&
      a.x + a.width <= width &&
      a.y + a.height <= height &&
      !taken.some(
        (b) =>
          a.x < b.x + b.width &&
          b.x < a.x + a.width &&
          a.y < b.y + b.height &&
          b.y < a.y + a.height,
      );
    this.placed = [];
    for (const { node, x, y, radius, isMarked } of dots) {
      const size = this.measure(node),
        gap = radius + 2,
        middle = y - LABEL_HEIGHT / 2;
      const sides = [
        [x + gap, middle],
        [x - gap - size.width, middle],
      ];
      if (x < width / 2 - 1) sides.reverse();
      const ends = [
        [x - size.width / 2, y + gap],
        [x - size.width / 2, y - gap - LABEL_HEIGHT],
      ];
      if (y < height / 2 - 1) ends.reverse();
      const spots = isMarked || radius > 3 ? [...sides, ...ends] : [sides[0]];
      const boxes = spots.map(([left, top]) => ({
        node,
        x: left,
        y: top,
        height: LABEL_HEIGHT,
        ...size,
      }));
      const box = boxes.find(isFree) ?? (isMarked && !this.placed.length && boxes[0]);
      if (!box) continue;
      taken.push(box);
      if (this.placed.push(box) === MOST_LABELS) break;
    }
  }

  draw(theme, selected) {
    const { context } = this;
    Object.assign(context, { textBaseline: "middle", globalAlpha: 1 });
    for (const { node, text, x, y, width, height } of this.placed) {
      const isSelected = node === selected;
      Object.assign(context, {
        fillStyle: isSelected ? theme.ink : theme.disk,
        globalAlpha: isSelected ? 1 : 0.8,
      });
      context.fillRect(x, y + 1, width, height - 2);
      Object.assign(context, { fillStyle: isSelected ? theme.disk : theme.ink, globalAlpha: 1 });
      context.fillText(text, x + 2, y + height / 2 + 0.5);
    }
  }

  at(x, y) {
    return this.placed.find(
      (it) => x >= it.x && x <= it.x + it.width && y >= it.y && y <= it.y + it.height,
    )?.node;
  }
}
