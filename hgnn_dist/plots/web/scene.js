// The nodes, their names and their relatives, as page.py packed them.

async function unpack(id) {
  const element = document.getElementById(id),
    binary = atob(element.textContent);
  element.remove();
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

// Write as an escape any character that has no shape, or that would reorder the text after it.
function visible(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (letter) => {
    const code = letter.charCodeAt(0).toString(16);
    return (
      { "\n": "\\n", "\t": "\\t" }[letter] ??
      (code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, 0)}`)
    );
  });
}

class Scene {
  static async load() {
    const [about, arrays] = await Promise.all([unpack("about"), unpack("arrays")]);
    return new Scene(await about.json(), new Uint8Array(await arrays.arrayBuffer()));
  }

  constructor(about, planes) {
    Object.assign(this, about);
    const count = (this.count = about.ids.length);
    let offset = 0;
    const next = (Type, length) => {
      const bytes = new Uint8Array(4 * length);
      for (let plane = 0; plane < 4; plane++) {
        for (let i = 0; i < length; i++) bytes[4 * i + plane] = planes[offset++];
      }
      return new Type(bytes.buffer);
    };
    this.childCounts = next(Int32Array, count);
    this.labels = next(Int32Array, count);
    this.linkFrom = next(Int32Array, about.links);
    this.linkTo = next(Int32Array, about.links);
    this.angles = next(Float32Array, count);
    this.lengths = next(Float32Array, count);
    this.steps = new Array(count).fill(null);
    this.indexTree();
    this.linksOut = this.indexLinks(this.linkFrom, this.linkTo);
    this.linksIn = this.indexLinks(this.linkTo, this.linkFrom);
  }

  indexTree() {
    const { count, childCounts } = this,
      array = (value) => new Int32Array(count).fill(value);
    const parents = array(-1),
      firstChild = array(0),
      depths = array(0),
      sizes = array(1),
      branch = array(-1);
    this.branches.forEach((top, index) => (branch[top] = index));
    depths[0] = this.hasHub ? -1 : 0;
    for (let node = 0, child = 1; node < count; node++) {
      firstChild[node] = child;
      for (const end = child + childCounts[node]; child < end; child++) {
        parents[child] = node;
        depths[child] = depths[node] + 1;
        if (branch[child] < 0) branch[child] = branch[node];
      }
    }
    for (let node = count - 1; node > 0; node--) sizes[parents[node]] += sizes[node];
    Object.assign(this, { parents, firstChild, depths, sizes, branch });
  }

  // Return a function from a node to the other ends of its links.
  indexLinks(from, to) {
    const starts = new Int32Array(this.count + 2),
      ends = new Int32Array(to.length);
    for (const node of from) starts[node + 2]++;
    for (let i = 1; i < starts.length; i++) starts[i] += starts[i - 1];
    from.forEach((node, i) => (ends[starts[node + 1]++] = to[i]));
    const linked = (node) => ends.subarray(starts[node], starts[node + 1]);
    return Object.assign(linked, { count: (node) => starts[node + 1] - starts[node] });
  }

  isHub(node) {
    return node === 0 && this.hasHub;
  }

  // A node's frame within its parent's.
  step(node) {
    return (this.steps[node] ??= Isometry.step(this.angles[node], this.lengths[node]));
  }

  // The frame of a node's parent or child `to`, from the node's own.
  across(frame, node, to) {
    return frame.after(this.parents[to] === node ? this.step(to) : this.step(node).inverse());
  }

  // The nodes from one to another along the layout's edges, both included.
  path(from, to) {
    const up = [],
      down = [];
    while (from !== to) {
      if (from > to) {
        up.push(from);
        from = this.parents[from];
      } else {
        down.push(to);
        to = this.parents[to];
      }
    }
    return up.concat(from, down.reverse());
  }

  // A node's children in the layout, and then those that hang from another parent.
  children(node) {
    const own = Array.from({ length: this.childCounts[node] }, (_, i) => this.firstChild[node] + i);
    return own.concat(Array.from(this.linksIn(node)));
  }

  linked(node) {
    return [...this.linksOut(node), ...this.linksIn(node)];
  }

  // How much a node stands out: by its subtree's size, or in a graph by its degree.
  weight(node) {
    return this.isTree
      ? this.sizes[node]
      : 1 + this.linksOut.count(node) + this.linksIn.count(node);
  }

  nameAndDescription(node) {
    const text = this.text[node] ?? "",
      at = this.separator ? text.indexOf(this.separator) : -1;
    return at < 0 ? [text, ""] : [text.slice(0, at), text.slice(at + this.separator.length)];
  }

  name(node) {
    return this.nameAndDescription(node)[0] || this.ids[node];
  }

  // A long name without the words that it shares with its parent's, so that siblings' differ.
  briefName(node) {
    const name = this.name(node),
      above = node > 0 ? `${this.name(this.parents[node])} ` : "";
    let shared = 0;
    while (shared < name.length && name[shared] === above[shared]) shared++;
    shared = name.lastIndexOf(" ", shared - 1);
    return name.length > LONGEST_LABEL && shared > 12 ? `…${name.slice(shared)}` : name;
  }
}
