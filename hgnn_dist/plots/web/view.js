// Which part of the plane is in sight, and moving it.
//
// Only one node's frame is kept: that of the anchor, which is near the centre. All others are found
// from it along edges, so there are no coordinates to run out of precision far from the root.

const SMALLEST_SCALE = 1e-11; // a frame is still exact to a pixel after a detour this far out
const LEG_SCALE = 1e-6; // a longer journey is made in several legs
const BESIDE = Math.cos((130 * Math.PI) / 180); // a little wider than any wedge of layout.py

class View {
  constructor(scene) {
    this.scene = scene;
    this.anchor = 0;
    this.frame = new Isometry();
    this.journey = null;
  }

  // Return the nodes whose scale is at least `least`, and enough smaller ones to fringe them.
  // Each comes with its frame, and with its parent's entry if it has one.
  inSight(least) {
    const { scene } = this,
      entry = (node, frame, parent) => ({ node, frame, parent, scale: frame.scale });
    const found = [entry(this.anchor, this.frame, null)],
      known = new Set([this.anchor]);
    // A cousin can be near though the common ancestor is far, so ancestors go well below a pixel.
    for (let top = found[0]; top.node > 0 && top.scale > SMALLEST_SCALE; top = top.parent) {
      const parent = scene.parents[top.node];
      found.push((top.parent = entry(parent, scene.across(top.frame, top.node, parent), null)));
      known.add(parent);
    }
    const ancestors = found.length,
      isOpen = (frame) => frame.scale >= least || frame.facing > BESIDE;
    for (let i = 0; i < found.length; i++) {
      const parent = found[i],
        first = scene.firstChild[parent.node];
      const end = first + scene.childCounts[parent.node];
      if (first === end || (i >= ancestors && !isOpen(parent.frame))) continue;
      let x = parent.frame.x,
        y = parent.frame.y;
      for (let node = first; node < end; node++) {
        const frame = parent.frame.after(scene.step(node));
        const isApart = Math.abs(frame.x - x) + Math.abs(frame.y - y) > 3 * least;
        const matters =
          isApart || frame.scale >= least || (scene.childCounts[node] && isOpen(frame));
        if (!matters || (i < ancestors && known.has(node))) continue;
        found.push(entry(node, frame, parent));
        x = frame.x;
        y = frame.y;
      }
    }
    return found;
  }

  // Any node's frame. For a very far node it is that of one on the way, at the same pixel.
  frameOf(node) {
    const path = this.scene.path(this.anchor, node);
    let { frame } = this;
    for (let i = 1; i < path.length && frame.scale > SMALLEST_SCALE; i++) {
      frame = this.scene.across(frame, path[i - 1], path[i]);
    }
    return frame;
  }

  anchorAt({ node, frame }) {
    this.anchor = node;
    this.frame = frame.normalised();
  }

  // Bring one point of the disk to another, unless that would leave no node in sight.
  drag(from, to) {
    const move = Isometry.slideTo(...to).after(Isometry.slideTo(...from).inverse());
    const frame = move.after(this.frame);
    this.journey = null;
    if (frame.distance < Math.max(8, this.frame.distance)) this.frame = frame.normalised();
  }

  // Plan a journey that ends with `target` at the centre. Each leg follows one geodesic.
  travelTo(target, now, atOnce) {
    const path = this.scene.path(this.anchor, target),
      legs = [];
    let { frame } = this,
      length = 0;
    const endLeg = (node) => {
      legs.push({ node, frame, start: length });
      length += frame.distance;
      frame = frame.rotation();
    };
    for (let i = 1; i < path.length; i++) {
      if (this.scene.across(frame, path[i - 1], path[i]).scale < LEG_SCALE) endLeg(path[i - 1]);
      frame = this.scene.across(frame, path[i - 1], path[i]);
    }
    endLeg(target);
    const duration = atOnce ? 0 : Math.min(550 + 60 * length, 1600);
    // A node ends facing right, as in an outline: its children's names then have most room.
    const angle = 2 * Math.atan2(frame.ai, frame.ar);
    const turn =
      this.scene.isTree || target === 0 ? -Math.atan2(Math.sin(angle), Math.cos(angle)) : 0;
    this.journey = { legs, length, turn, began: now, duration };
  }

  advance(now) {
    if (!this.journey) return;
    const { legs, length, turn, began, duration } = this.journey,
      time = Math.max(0, now - began);
    const share = time >= duration ? 1 : (1 - Math.cos((Math.PI * time) / duration)) / 2;
    const { node, frame, start } = legs.findLast((leg) => leg.start <= share * length);
    const back = Isometry.slide(Math.atan2(frame.y, frame.x), start - share * length);
    const moved = share < 1 ? back.after(frame) : frame.rotation();
    this.anchorAt({ node, frame: Isometry.step(share * turn, 0).after(moved) });
    if (share === 1) this.journey = null;
  }
}
