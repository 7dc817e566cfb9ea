// Zoom, search and keys for a flame graph. Names reach the page only through textContent.
(function () {
  "use strict";

  /**
   * @typedef {object} Data What svg.c writes into the metadata element.
   * @property {number[][]} boxes Frame, row, start, value, self and colour; in a comparison also
   *   the earlier value and whether the change is significant. Callers come before their callees.
   * @property {string[][]} frames Name, kind and module.
   * @property {string} unit
   * @property {boolean} fractions Whether values are shown with their fractions.
   * @property {boolean} diff
   * @property {boolean} inverted
   * @property {boolean} fluid Whether the graph follows the window's width.
   * @property {boolean} partial Whether boxes were left out of the data.
   * @property {number} headerHeight
   */

  /**
   * @typedef {object} Box
   * @property {number} index
   * @property {number} end The index after those of all that it calls.
   * @property {Box|null} parent
   * @property {number} frame
   * @property {number} row
   * @property {number} start
   * @property {number} extent
   * @property {number} value
   * @property {number} self
   * @property {number} before
   * @property {boolean} significant
   * @property {string} color
   */

  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const MARGIN = 16;
  const ROW_HEIGHT = 18;
  const FOOTER_HEIGHT = 44;
  const DETAILS_HEIGHT = 36;
  const CONTROLS_WIDTH = 560;
  const NARROWEST_BOX = 0.25;
  const LABEL_PADDING = 4;
  const LETTER_WIDTH = 6.65;
  const SHORTEST_TAIL = 7;
  const HINT = "Click to zoom  ·  / search  ·  arrow keys move, Enter zooms  ·  Esc resets";

  /** @param {string} id */
  const byId = (id) => /** @type {Element} */ (document.getElementById(id));

  /**
   * @param {string} namespace
   * @param {string} tag
   * @param {Record<string, string|number>} attributes
   * @param {Node} parent
   */
  function add(namespace, tag, attributes, parent) {
    const element = document.createElementNS(namespace, tag);
    set(element, attributes);
    return parent.appendChild(element);
  }

  /**
   * @param {Element} element
   * @param {Record<string, string|number>} attributes
   */
  function set(element, attributes) {
    for (const name in attributes) element.setAttribute(name, String(attributes[name]));
  }

  /**
   * @param {number[][]} rows
   * @returns {Box[]}
   */
  function linkBoxes(rows) {
    /** @type {Box[]} */
    const open = [];
    return rows.map(([frame, row, start, value, self, color, before = 0, significant], index) => {
      for (const closed of open.splice(row)) closed.end = index;
      open.push({
        index, end: rows.length, parent: open[row - 1] || null, frame, row, start, value, self,
        before, extent: value + before, significant: Boolean(significant),
        color: "#" + color.toString(16).padStart(6, "0"),
      });
      return open[row];
    });
  }

  /** @type {Data} */
  const data = JSON.parse(byId("data").textContent || "");
  const boxes = linkBoxes(data.boxes);
  const whole = boxes[0];
  const numbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: data.fractions ? 6 : 0 });
  const layer = byId("frames");
  const svg = /** @type {Element} */ (layer.parentNode);
  const header = byId("header");
  const outline = svg.insertBefore(add(SVG, "rect", { id: "outline", rx: 2 }, svg), header);
  const controlsFrame = add(SVG, "foreignObject", { y: 7, height: 32 }, header);
  const controls = add(HTML, "div", { id: "controls" }, controlsFrame);
  const matched = add(HTML, "div", { id: "matched", role: "status" }, controls);
  const input = /** @type {HTMLInputElement} */ (add(HTML, "input", {
    id: "search", placeholder: "Search (regular expression)", "aria-label": "Search",
    spellcheck: "false",
  }, controls));
  const resetButton = /** @type {HTMLButtonElement} */ (
    add(HTML, "button", { id: "reset" }, controls));
  const footer = add(SVG, "foreignObject", { width: "100%", height: DETAILS_HEIGHT }, svg);
  const details = add(HTML, "div", { id: "details", role: "status" }, footer);

  let width = Number(svg.getAttribute("width"));
  let height = 0;
  let zoomed = whole;
  /** @type {Box|null} */
  let selected = null;
  /** @type {Map<Element, Box>} */
  const drawn = new Map();
  /** @type {boolean[]} For each frame, whether it matches the search. */
  let matches = [];
  /** For each index, how many boxes before it match. */
  const matchesBefore = new Uint32Array(boxes.length + 1);

  /** @param {number} value */
  function formatValue(value) {
    if (data.unit === "microseconds") {
      if (value < 1e3) return `${value.toFixed(0)} µs`;
      return value < 1e6 ? `${(value / 1e3).toFixed(1)} ms` : `${(value / 1e6).toFixed(2)} s`;
    }
    if (data.unit === "bytes") {
      const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 4);
      const name = ["B", "KB", "MB", "GB", "TB"][power];
      return `${(value / 1024 ** power).toFixed(power ? 1 : 0)} ${name}`;
    }
    const number = numbers.format(value);
    return `${number} ${number === "1" && data.unit === "samples" ? "sample" : data.unit}`;
  }

  /**
   * @param {number} part
   * @param {number} total
   */
  const percent = (part, total) => `${(100 * part / total).toFixed(2)}%`;

  /** @param {{value: number, before: number}} amount */
  function formatAmount({ value, before }) {
    if (!data.diff) return `${formatValue(value)}, ${percent(value, whole.value)}`;
    const change = `${value >= before ? "+" : ""}${(100 * value / before - 100).toFixed(1)}%`;
    const verdict = before === 0 ? "new" : value === 0 ? "vanished" : change;
    return `${formatValue(before)} before, ${formatValue(value)} after, ${verdict}`;
  }

  /** @param {Box} box */
  function remarks(box) {
    const [, kind, module] = data.frames[box.frame];
    const isInsideZoom = zoomed !== whole && box.row > zoomed.row;
    return [
      data.diff && !box.significant ? "within sampling noise" : "",
      !data.diff && isInsideZoom ? `${percent(box.value, zoomed.value)} of the zoom` : "",
      !data.diff && box.self > 0 ? `self ${formatValue(box.self)}` : "",
      kind === "root" || kind === "native" ? "" : kind,
      kind === "kernel" && module === "[kernel]" ? "" : module,
    ].filter(Boolean).join("  ·  ");
  }

  /**
   * Where a box is drawn. The callers of the zoomed box span the whole width.
   * @param {Box} box
   */
  function place(box) {
    const scale = (width - 2 * MARGIN) / zoomed.extent;
    const isCaller = box.row < zoomed.row;
    const span = (isCaller ? zoomed.extent : box.extent) * scale;
    return {
      x: MARGIN + (isCaller ? 0 : (box.start - zoomed.start) * scale),
      y: data.inverted ? data.headerHeight + box.row * ROW_HEIGHT :
        height - FOOTER_HEIGHT - (box.row + 1) * ROW_HEIGHT,
      width: span > 3 ? span - 1 : span,
      height: ROW_HEIGHT - 1,
    };
  }

  /** @param {Box|null} box */
  function select(box) {
    selected = box;
    set(outline, box ? place(box) : { width: 0, height: 0 });
    details.textContent = "";
    const parts = box ?
      { name: data.frames[box.frame][0], amount: formatAmount(box), remarks: remarks(box) } :
      { hint: HINT };
    for (const [role, text] of Object.entries(parts)) {
      add(HTML, "span", { class: role }, details).textContent = text;
    }
  }

  /** @param {Box} box */
  const isWideEnough = (box) => box.extent * (width - 2 * MARGIN) >= NARROWEST_BOX * zoomed.extent;

  /** The zoomed box, with its callers and its callees. */
  function visibleBoxes() {
    const visible = [];
    for (let caller = zoomed.parent; caller; caller = caller.parent) visible.unshift(caller);
    for (let index = zoomed.index; index < zoomed.end;) {
      const box = boxes[index];
      if (isWideEnough(box)) visible.push(box);
      index = isWideEnough(box) ? index + 1 : box.end;
    }
    return visible;
  }

  /**
   * Drops namespaces and packages from the left until the rest fits, since the end says the most.
   * @param {string} name
   * @param {number} room
   */
  function withoutQualifiers(name, room) {
    let rest = name;
    for (let at = 0, depth = 0; at < name.length && rest.length > room; at++) {
      if ("<([".includes(name[at])) depth++;
      else if (">)]".includes(name[at])) depth--;
      else if (depth === 0 && name[at] === " ") break;
      else if (depth === 0 && at + 1 < name.length && /^(::|.\/)/.test(name.substr(at - 1, 2))) {
        rest = "…" + name.slice(at + 1);
      }
    }
    return rest;
  }

  /**
   * @param {string} name
   * @param {number} room In cells, of which an East Asian letter takes two.
   */
  function labelFor(name, room) {
    const letters = Array.from(room < SHORTEST_TAIL ? name : withoutQualifiers(name, room));
    let cells = 0;
    const cut = letters.findIndex((letter, index) => {
      cells += letter >= "\u2e80" ? 2 : 1;
      return cells > room - (index + 1 < letters.length ? 1 : 0);
    });
    return cut < 0 ? letters.join("") : letters.slice(0, cut).join("") + "…";
  }

  /**
   * @param {Box} box
   * @param {Node} parent
   */
  function drawBox(box, parent) {
    const name = data.frames[box.frame][0];
    const area = place(box);
    const group = add(SVG, "g", {}, parent);
    group.classList.toggle("caller", box.row < zoomed.row);
    group.classList.toggle("vanished", box.value === 0 && box.significant);
    group.classList.toggle("match", Boolean(matches[box.frame]));
    // A trail leads to each match, which may be out of the window or too narrow to draw.
    group.classList.toggle("trail", matchesBefore[box.end] > matchesBefore[box.index]);
    add(SVG, "title", {}, group).textContent = `${name} (${formatAmount(box)})`;
    add(SVG, "rect", { ...area, rx: 2, fill: box.color }, group);
    drawn.set(group, box);

    const room = Math.floor((area.width - 2 * LABEL_PADDING) / LETTER_WIDTH);
    if (room < 3) return;
    add(SVG, "text", { x: area.x + LABEL_PADDING, y: area.y + 12.5 }, group).textContent =
      labelFor(name, room);
  }

  /** The header and the details stay in the window while a tall graph scrolls between them. */
  function pinBars() {
    const top = Math.max(0, -svg.getBoundingClientRect().top);
    set(header, { transform: `translate(0 ${top})` });
    header.classList.toggle("scrolled", top > 0);
    set(footer, { y: Math.min(height, top + window.innerHeight) - DETAILS_HEIGHT });
  }

  /**
   * The graph only ever grows, so that a zoom does not move the rows under the pointer.
   * @param {Box[]} visible
   */
  function fit(visible) {
    const rows = visible.reduce((most, box) => Math.max(most, box.row + 1), 0);
    const growth = Math.max(0, data.headerHeight + rows * ROW_HEIGHT + FOOTER_HEIGHT - height);
    height += growth;
    set(svg, { width, height, viewBox: `0 0 ${width} ${height}` });
    if (!data.inverted) window.scrollBy(0, growth);
    const room = Math.min(CONTROLS_WIDTH, width - MARGIN);
    set(controlsFrame, { x: width - MARGIN + 3 - room, width: room });
  }

  function draw() {
    const visible = visibleBoxes();
    const fragment = document.createDocumentFragment();
    fit(visible);
    drawn.clear();
    for (const box of visible) drawBox(box, fragment);
    layer.textContent = "";
    layer.appendChild(fragment);
    resetButton.disabled = zoomed === whole && !input.value;
    reportMatches();
    select(selected && visible.includes(selected) ? selected : null);
    pinBars();
  }

  /**
   * The sum over the outermost matches within a box: a match inside another is already counted.
   * @param {Box} within
   */
  function matchedAmount(within) {
    const sum = { value: 0, before: 0 };
    for (let index = within.index; index < within.end;) {
      const box = boxes[index];
      if (matches[box.frame]) {
        sum.value += box.value;
        sum.before += box.before;
      }
      index = matches[box.frame] ? box.end : index + 1;
    }
    return sum;
  }

  function reportMatches() {
    const sum = matchedAmount(zoomed);
    const share = data.diff ? `${formatValue(sum.before)} → ${formatValue(sum.value)}` :
      percent(sum.value, zoomed.value) + (zoomed === whole ? "" : " of the zoom");
    const found = sum.value + sum.before > 0;
    matched.textContent = !input.value ? "" :
      found ? `Matched ${data.partial ? "at least " : ""}${share}` : "No match";
  }

  /**
   * Letter case counts once the text has a capital. The text also matches as it stands, since
   * names are full of brackets.
   * @param {string} text
   * @returns {(name: string) => boolean}
   */
  function matcher(text) {
    const isLower = text === text.toLowerCase();
    /** @param {string} name */
    const holdsText = (name) => (isLower ? name.toLowerCase() : name).includes(text);
    // As a pattern, "[lost]" would match nearly everything.
    if (text.includes("[") && data.frames.some(([name]) => holdsText(name))) return holdsText;
    try {
      const pattern = new RegExp(text, isLower ? "i" : "");
      return (name) => holdsText(name) || pattern.test(name);
    } catch (_) {
      return holdsText;
    }
  }

  function search() {
    const test = matcher(input.value);
    matches = input.value ? data.frames.map(([name], frame) => frame > 0 && test(name)) : [];
    for (const box of boxes) {
      matchesBefore[box.index + 1] = matchesBefore[box.index] + (matches[box.frame] ? 1 : 0);
    }
    svg.classList.toggle("searching", Boolean(input.value));
    draw();
  }

  /** @param {Box} box */
  function zoom(box) {
    zoomed = box;
    draw();
  }

  function reset() {
    zoomed = whole;
    input.value = "";
    search();
  }

  /**
   * @param {Box} box
   * @param {string} key
   * @returns {Box|null|undefined}
   */
  function neighbour(box, key) {
    const visible = Array.from(drawn.values());
    if (key === "ArrowLeft" || key === "ArrowRight") {
      const row = visible.filter((other) => other.row === box.row);
      return row[row.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
    }
    if ((key === "ArrowUp") === data.inverted) return box.parent;
    return visible.filter((other) => other.parent === box).sort((a, b) => b.extent - a.extent)[0];
  }

  function widestMatch() {
    return Array.from(drawn.values()).filter((box) => matches[box.frame] && box.row >= zoomed.row)
      .sort((a, b) => b.extent - a.extent)[0];
  }

  /** @param {Box} box */
  function reveal(box) {
    const top = svg.getBoundingClientRect().top + place(box).y;
    const lowest = window.innerHeight - FOOTER_HEIGHT - ROW_HEIGHT;
    select(box);
    if (top < data.headerHeight || top > lowest) {
      window.scrollBy(0, top - (data.headerHeight + lowest) / 2);
    }
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {boolean} Whether the key was ours.
   */
  function handleKey({ key, ctrlKey, metaKey, altKey, target }) {
    const isTyping = target === input;
    if (ctrlKey || metaKey ? key === "f" : key === "/" && !isTyping) {
      input.focus({ preventScroll: true });
      input.select();
    } else if (ctrlKey || metaKey || altKey) {
      return false;
    } else if (key === "Escape") {
      input.blur();
      if (!isTyping) zoomed = whole;
      input.value = "";
      search();
    } else if (isTyping) {
      if (key !== "Enter") return false;
      input.blur();
      reveal(widestMatch() || zoomed);
    } else if (key.startsWith("Arrow")) {
      reveal(selected ? neighbour(selected, key) || selected : zoomed);
    } else if (key === "Enter" && selected && target !== resetButton) {
      zoom(selected);
    } else if (key === "Backspace") {
      zoom(zoomed.parent || whole);
    } else {
      return false;
    }
    return true;
  }

  /** @param {Event} event */
  const boxOf = ({ target }) =>
    drawn.get(/** @type {Element} */ (/** @type {Node} */ (target).parentNode)) || null;

  function resize() {
    // The first drawing may bring a scroll bar, and so a narrower window.
    for (let pass = 0; pass < 2 && data.fluid; pass++) {
      width = Math.max(window.visualViewport ? window.visualViewport.width *
        window.visualViewport.scale : window.innerWidth, 320);
      fit(visibleBoxes());
    }
    draw();
  }

  resetButton.textContent = "Reset";
  svg.classList.add("live");
  document.title = byId("title").textContent || "";
  layer.addEventListener("mousemove", (event) => boxOf(event) !== selected && select(boxOf(event)));
  layer.addEventListener("mouseleave", () => select(null));
  layer.addEventListener("click", (event) => zoom(boxOf(event) || zoomed));
  input.addEventListener("input", search);
  resetButton.addEventListener("click", reset);
  document.addEventListener("keydown", (event) => handleKey(event) && event.preventDefault());
  window.addEventListener("scroll", pinBars);
  window.addEventListener("resize", resize);
  resize();
})();
