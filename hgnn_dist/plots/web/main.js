// Joining the parts, and answering the pointer and the keyboard.

const MOST_ZOOM = 32;

class Explorer {
  constructor(scene) {
    this.scene = scene;
    this.canvas = byId("disk");
    this.view = new View(scene);
    this.painter = new Painter(scene, this.view, this.canvas, byId("overlay"));
    this.panel = new Panel(scene, this.painter, (node) => this.select(node));
    this.searchBox = new SearchBox(scene, this.panel);
    this.selected = 0;
    this.offerColourings();
    this.followPointer();
    document.addEventListener("keydown", (event) => this.onKey(event));
    byId("home").addEventListener("click", () => this.goHome());
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.recolour());
  }

  offerColourings() {
    const { scene } = this,
      top = (branch) => scene.branches[branch];
    const byLabel = () => new Colouring(scene.labels, (label) => scene.classes[label]);
    const byBranch = () => new Colouring(scene.branch, (branch) => scene.name(top(branch)), top);
    this.colourings = {
      ...(scene.classes.length > 1 && { label: byLabel }),
      ...(scene.isTree && { branch: byBranch }),
    };
    byId("colouring").append(...Object.keys(this.colourings).map((it) => element("option", it)));
    byId("colouring").addEventListener("change", () => this.recolour());
    byId("colours").hidden = !byId("colouring").value;
    this.recolour();
  }

  recolour() {
    this.painter.readTheme();
    this.painter.colouring = this.colourings[byId("colouring").value]?.() ?? new Colouring([]);
    this.panel.showLegend();
    this.panel.show(this.selected);
    this.redraw();
  }

  select(node) {
    this.selected = node;
    this.hover(undefined);
    this.panel.show(node);
    this.view.travelTo(
      node,
      performance.now(),
      matchMedia("(prefers-reduced-motion: reduce)").matches,
    );
    this.redraw();
  }

  goHome() {
    this.painter.zoom = 1;
    this.select(0);
  }

  hover(node, x, y) {
    this.canvas.style.cursor = node === undefined ? "grab" : "pointer";
    this.panel.showTip(node, x, y);
    this.painter.highlight(node);
  }

  magnify(factor) {
    this.painter.zoom = Math.min(Math.max(this.painter.zoom * factor, 1), MOST_ZOOM);
    this.restAt = performance.now() + 150; // more turns of the wheel may follow
    this.hover(undefined);
    this.redraw();
  }

  // Draw at the next frame, and go on until any journey is over.
  redraw() {
    this.canvas.ariaBusy = "true";
    this.request ??= requestAnimationFrame((now) => {
      this.request = null;
      this.view.advance(now);
      const isUnderWay = Boolean(this.view.journey) || now < this.restAt;
      this.painter.paint(this.selected, isUnderWay || this.grip?.hasMoved);
      if (isUnderWay) this.redraw();
      else this.canvas.ariaBusy = "false";
    });
  }

  followPointer() {
    const { canvas, painter } = this,
      on = (name, listener) => canvas.addEventListener(name, listener);
    on("pointerdown", ({ button, isPrimary, pointerId, offsetX: x, offsetY: y }) => {
      if (button !== 0 || !isPrimary) return;
      canvas.setPointerCapture(pointerId);
      this.grip = { x, y, hasMoved: false };
    });
    on("pointermove", ({ isPrimary, offsetX: x, offsetY: y }) => {
      const { grip } = this;
      if (!grip) return this.hover(this.request ? undefined : painter.nodeAt(x, y), x, y);
      if (!isPrimary || (!grip.hasMoved && Math.hypot(x - grip.x, y - grip.y) < 4)) return;
      this.view.drag(painter.pen.pointAt(grip.x, grip.y), painter.pen.pointAt(x, y));
      this.grip = { x, y, hasMoved: true };
      this.hover(undefined);
      this.redraw();
    });
    on("pointerup", ({ offsetX: x, offsetY: y }) => {
      const node = this.grip && !this.grip.hasMoved ? painter.nodeAt(x, y) : undefined;
      if (node !== undefined) this.select(node);
    });
    on("lostpointercapture", () => {
      this.grip = null;
      this.redraw();
    });
    on("pointerleave", () => this.hover(undefined));
    on("wheel", (event) => {
      event.preventDefault();
      this.magnify(Math.exp(-event.deltaY / (event.deltaMode ? 12 : 400)));
    });
  }

  onKey(event) {
    if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey)
      return;
    const { scene, selected } = this,
      parent = scene.parents[selected];
    const sibling = (step) => {
      const first = scene.firstChild[parent],
        count = scene.childCounts[parent];
      if (parent >= 0) this.select(first + ((selected - first + step + count) % count));
    };
    const largest = (a, b) => (scene.sizes[b] > scene.sizes[a] ? b : a);
    const action = {
      "/": () => byId("search").focus(),
      "+": () => this.magnify(1.4),
      "=": () => this.magnify(1.4),
      "-": () => this.magnify(1 / 1.4),
      Home: () => this.goHome(),
      ...(scene.isTree && {
        ArrowLeft: () => parent >= 0 && this.select(parent),
        ArrowRight: () =>
          scene.children(selected).length && this.select(scene.children(selected).reduce(largest)),
        ArrowUp: () => sibling(-1),
        ArrowDown: () => sibling(1),
      }),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}

Scene.load().then(
  (scene) => (window.explorer = new Explorer(scene)),
  (error) => (byId("title").textContent = `This browser cannot open the page: ${error}`),
);
