// The map z -> (a z + b) / (conj(b) z + conj(a)) of the disk, with |a|^2 - |b|^2 = 1.
// A node's frame is the isometry that takes the origin to where the node is drawn.
class Isometry {
  constructor(ar = 1, ai = 0, br = 0, bi = 0) {
    this.ar = ar;
    this.ai = ai;
    this.br = br;
    this.bi = bi;
  }

  // Turn by an angle, then go straight on.
  static step(angle, length) {
    const cos = Math.cos(angle / 2),
      sin = Math.sin(angle / 2);
    const cosh = Math.cosh(length / 2),
      sinh = Math.sinh(length / 2);
    return new Isometry(cosh * cos, cosh * sin, sinh * cos, sinh * sin);
  }

  // Slide the origin a distance in a direction, without turning.
  static slide(angle, length) {
    const sinh = Math.sinh(length / 2);
    return new Isometry(Math.cosh(length / 2), 0, sinh * Math.cos(angle), sinh * Math.sin(angle));
  }

  static slideTo(x, y) {
    return Isometry.slide(Math.atan2(y, x), 2 * Math.atanh(Math.hypot(x, y)));
  }

  // The isometry that applies `first`, and then this one.
  after(first) {
    const { ar, ai, br, bi } = this;
    return new Isometry(
      ar * first.ar - ai * first.ai + br * first.br + bi * first.bi,
      ar * first.ai + ai * first.ar + bi * first.br - br * first.bi,
      ar * first.br - ai * first.bi + br * first.ar + bi * first.ai,
      ar * first.bi + ai * first.br + bi * first.ar - br * first.ai,
    );
  }

  inverse() {
    return new Isometry(this.ar, -this.ai, -this.br, -this.bi);
  }

  // Restore |a|^2 - |b|^2 = 1, which rounding wears away over many frames.
  normalised() {
    const factor = Math.sqrt((1 + this.br ** 2 + this.bi ** 2) * this.scale);
    return new Isometry(factor * this.ar, factor * this.ai, this.br, this.bi);
  }

  // The rotation that is left once the origin's image has been slid back.
  rotation() {
    const norm = Math.hypot(this.ar, this.ai);
    return new Isometry(this.ar / norm, this.ai / norm);
  }

  // 1 - |z|^2 at the origin's image z: how large things look there.
  get scale() {
    return 1 / (this.ar * this.ar + this.ai * this.ai);
  }

  get x() {
    return (this.br * this.ar - this.bi * this.ai) * this.scale;
  }

  get y() {
    return (this.br * this.ai + this.bi * this.ar) * this.scale;
  }

  get distance() {
    return 2 * Math.asinh(Math.hypot(this.br, this.bi));
  }

  // The cosine of the angle between the frame's own axis and the way to the disk's centre.
  get facing() {
    const { ar, ai, br, bi } = this;
    return -(br * ar + bi * ai) * Math.sqrt(this.scale / (br * br + bi * bi));
  }
}
