// Drawing on one canvas, whose middle is the centre of the disk.

class Pen {
  constructor(canvas) {
    Object.assign(this, { canvas, context: canvas.getContext("2d") });
  }

  // Wipe the canvas, and fit it and the disk to the window.
  clear(zoom) {
    const { canvas, context } = this,
      ratio = window.devicePixelRatio;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    this.radius = zoom * Math.max(Math.min(this.width, this.height) / 2 - 14, 20);
    const [width, height] = [Math.round(this.width * ratio), Math.round(this.height * ratio)];
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    context.font = "12px system-ui, sans-serif";
  }

  // The point of the disk at a pixel, kept off the rim.
  pointAt(x, y) {
    const dx = x - this.width / 2,
      dy = y - this.height / 2;
    const radius = Math.max(this.radius, Math.hypot(dx, dy) / 0.97);
    return [dx / radius, dy / radius];
  }

  disk(fillStyle, outline) {
    this.ring({ x: this.width / 2, y: this.height / 2, radius: this.radius }, outline);
    Object.assign(this.context, { fillStyle }).fill();
  }

  ring({ x, y, radius }, strokeStyle) {
    const context = Object.assign(this.context, { strokeStyle, lineWidth: 1.5, globalAlpha: 1 });
    context.beginPath();
    context.arc(x, y, radius + 1, 0, 2 * Math.PI);
    context.stroke();
  }

  dots(dots, fillStyle) {
    const context = Object.assign(this.context, { fillStyle, globalAlpha: 1 });
    for (const { x, y, radius } of dots) {
      if (radius < (dots.length > 300 ? 2 : 1.4)) {
        // a square is far cheaper, and looks the same
        context.fillRect(x - 0.9 * radius, y - 0.9 * radius, 1.8 * radius, 1.8 * radius);
      } else {
        context.beginPath();
        context.arc(x, y, radius, 0, 2 * Math.PI);
        context.fill();
      }
    }
  }

  // Join pairs of frames' points by geodesics, in one stroke.
  edges(pairs, strokeStyle, globalAlpha, { lineWidth = 1, isDashed = false } = {}) {
    const context = Object.assign(this.context, { strokeStyle, globalAlpha, lineWidth });
    context.setLineDash(isDashed ? [4, 3] : []);
    context.beginPath();
    for (const [a, b] of pairs) this.geodesic(a, b);
    context.stroke();
    context.setLineDash([]);
  }

  // The geodesic leaves a at the angle -arg(1 - conj(a) b) to the chord.
  geodesic({ x: ax, y: ay }, { x: bx, y: by }) {
    const { context, radius } = this,
      turn = Math.atan2(ax * by - ay * bx, 1 - ax * bx - ay * by);
    const x = this.width / 2 + radius * ax,
      y = this.height / 2 + radius * ay;
    const dx = radius * (bx - ax),
      dy = radius * (by - ay),
      chord = Math.hypot(dx, dy);
    context.moveTo(x, y);
    if (chord < 4 || chord * Math.abs(turn) < 1) return context.lineTo(x + dx, y + dy);
    const away = 0.5 / Math.tan(turn),
      cx = dx / 2 + dy * away,
      cy = dy / 2 - dx * away;
    const start = Math.atan2(-cy, -cx);
    return context.arc(x + cx, y + cy, Math.hypot(cx, cy), start, start - 2 * turn, turn > 0);
  }
}
