/** Paints the flame graph of an SVG, with its controls. Names only ever become text nodes. */
import { Measure, percent } from './amounts.js';
import {
  describeOrigin, FlameGraph, neighbour, roleInSearch, ROW_HEIGHT, shorten, widest,
} from './flame_graph.js';

/**
 * @typedef {import('./flame_graph.js').Tile} Tile
 * @typedef {object} Data What svg.c writes into the metadata element.
 * @property {number[][]} boxes Frame, row, value, self and colour; in a comparison also the earlier
 *   value and whether the change is significant. Each comes right before those that it calls.
 * @property {string[][]} frames Name, kind and module.
 * @property {string} unit
 * @property {number} frequency Of CPU samples, or 0.
 * @property {boolean} fractions Whether values are shown with their fractions.
 * @property {boolean} isComparison
 * @property {boolean} inverted
 * @property {boolean} fluid Whether the graph follows the window's width.
 * @property {boolean} partial Whether boxes were left out of the data.
 * @property {number} headerHeight
 */

const SVG = 'http://www.w3.org/2000/svg';
const HTML = 'http://www.w3.org/1999/xhtml';
const MARGIN = 16;
const FOOTER_HEIGHT = 44;
const DETAILS_HEIGHT = 36;
const CONTROLS_WIDTH = 560;
const NARROWEST = 0.25;
const LABEL_PADDING = 4;
const LETTER_WIDTH = 6.65;
const HINT = 'Click to zoom  ·  / search  ·  arrow keys move, Enter zooms  ·  Esc resets';

/** @param {string} id */
const byId = (id) => /** @type {Element} */ (document.getElementById(id));

/** @param {Element} element @param {Record<string, string|number>} attributes */
function set(element, attributes) {
  for (const name in attributes) element.setAttribute(name, String(attributes[name]));
  return element;
}

/**
 * @param {string} namespace @param {string} tag
 * @param {Record<string, string|number>} attributes @param {Node} parent
 */
function add(namespace, tag, attributes, parent) {
  return parent.appendChild(set(document.createElementNS(namespace, tag), attributes));
}

/**
 * Each box stands for the stack that ends in it, with the amount that its callees leave over.
 * @param {Data} data
 */
function graphOf(data) {
  const { boxes } = data;
  const values = boxes.map(([, , value]) => value);
  const befores = boxes.map(([, , , , , before = 0]) => before);
  const ends = boxes.map(() => boxes.length);
  const parents = boxes.map(() => 0);
  const open = [0];
  for (let i = 1; i < boxes.length; i++) {
    for (const closed of open.splice(boxes[i][1])) ends[closed] = i;
    parents[i] = open[open.length - 1];
    values[parents[i]] -= values[i];
    befores[parents[i]] -= befores[i];
    open.push(i);
  }
  return new FlameGraph({
    values, befores,
    frames: data.frames.map(([name, kind, module]) => ({ name, kind, module })),
    measure: new Measure({ ...data, total: boxes[0][2] }),
    findChildren(parent) {
      const found = [];
      for (let first = parent.first + 1; first < parent.end; first = ends[first]) {
        const [frame, depth] = boxes[first];
        found.push({ first, end: ends[first], depth, frame, parent });
      }
      return found;
    },
    findHits(matching) {
      const hits = new Uint8Array(boxes.length);
      for (let i = 1; i < boxes.length; i++) hits[i] = matching[boxes[i][0]] | hits[parents[i]];
      return hits;
    },
  });
}

/** @type {Data} */
const data = JSON.parse(byId('data').textContent || '');
const graph = graphOf(data);
const layer = byId('frames');
const svg = /** @type {Element} */ (layer.parentNode);
const header = byId('header');
const outline = svg.insertBefore(add(SVG, 'rect', { id: 'outline', rx: 2 }, svg), header);
const controlsFrame = add(SVG, 'foreignObject', { y: 7, height: 32 }, header);
const controls = add(HTML, 'div', { id: 'controls' }, controlsFrame);
const matched = add(HTML, 'div', { id: 'matched', role: 'status' }, controls);
const input = /** @type {HTMLInputElement} */ (add(HTML, 'input', {
  id: 'search', placeholder: 'Search (regular expression)', 'aria-label': 'Search',
  spellcheck: 'false',
}, controls));
const resetButton = add(HTML, 'button', { id: 'reset' }, controls);
const footer = add(SVG, 'foreignObject', { width: '100%', height: DETAILS_HEIGHT }, svg);
const details = add(HTML, 'div', { id: 'details', role: 'status' }, footer);

let width = Number(svg.getAttribute('width'));
let height = 0;
let zoom = graph.root;
let matches = graph.search('');
/** @type {Tile[][]} */
let rows = [];
/** @type {Tile|undefined} */
let selected;
/** @type {WeakMap<object, Tile>} By its rectangle. */
const drawn = new WeakMap();

/** @param {Tile} tile */
function remarks({ box, crowd }) {
  if (crowd) return 'Click to zoom in';
  const [, , value, self, , , isSignificant] = data.boxes[box.first];
  const isInsideZoom = zoom.parent && box.depth > zoom.depth;
  const amounts = data.isComparison ? [!isSignificant && 'within sampling noise']
    : [isInsideZoom && `${percent(value, graph.amount(zoom).value, 2)} of the zoom`,
      self > 0 && `self ${graph.measure.words(self)}`];
  return [...amounts, box.parent && describeOrigin(graph.frames[box.frame])].filter(Boolean)
    .join('  ·  ');
}

/** @param {Tile} tile */
function place({ box: { depth }, x, width: span }) {
  return {
    x: MARGIN + x,
    y: data.inverted ? data.headerHeight + depth * ROW_HEIGHT
      : height - FOOTER_HEIGHT - (depth + 1) * ROW_HEIGHT,
    width: span > 3 ? span - 1 : span,
    height: ROW_HEIGHT - 1,
  };
}

/** @param {Tile} tile */
const amountOf = ({ box }) => graph.measure.describe(graph.amount(box));

/** @param {Tile|undefined} tile */
function select(tile) {
  selected = tile;
  set(outline, tile ? place(tile) : { width: 0, height: 0 });
  details.textContent = '';
  const parts = tile ? { name: graph.nameOf(tile), amount: amountOf(tile), remarks: remarks(tile) }
    : { hint: HINT };
  for (const [role, text] of Object.entries(parts)) {
    add(HTML, 'span', { class: role }, details).textContent = text;
  }
}

/** @param {Tile} tile */
function drawTile(tile) {
  const [, , value, , color, , isSignificant] = data.boxes[tile.box.first];
  const name = graph.nameOf(tile);
  const area = place(tile);
  const classes = [roleInSearch(tile, matches), tile.box.depth < zoom.depth && 'caller',
    tile.crowd ? 'crowd' : isSignificant && !value && 'vanished'];
  const group = add(SVG, 'g', { class: classes.filter(Boolean).join(' ') }, layer);
  const fill = `#${color.toString(16).padStart(6, '0')}`;
  const label = shorten(name, (area.width - 2 * LABEL_PADDING) / LETTER_WIDTH);
  add(SVG, 'title', {}, group).textContent = `${name} (${amountOf(tile)})`;
  drawn.set(add(SVG, 'rect', { ...area, rx: 2, fill }, group), tile);
  if (!label) return;
  add(SVG, 'text', { x: area.x + LABEL_PADDING, y: area.y + 12.5 }, group).textContent = label;
}

/** The header and the details stay in the window while a tall graph scrolls between them. */
function pinBars() {
  const top = Math.max(0, -svg.getBoundingClientRect().top);
  set(header, { transform: `translate(0 ${top})` });
  header.classList.toggle('scrolled', top > 0);
  set(footer, { y: Math.min(height, top + window.innerHeight) - DETAILS_HEIGHT });
}

/** The graph only ever grows, so that a zoom does not move the rows under the pointer. */
function fit() {
  rows = graph.layOut(zoom, width - 2 * MARGIN, NARROWEST)
    .map((row) => row.filter((tile) => tile.width >= NARROWEST)).filter((row) => row.length);
  const growth = Math.max(0, data.headerHeight + rows.length * ROW_HEIGHT + FOOTER_HEIGHT - height);
  height += growth;
  set(svg, { width, height, viewBox: `0 0 ${width} ${height}` });
  if (!data.inverted) window.scrollBy(0, growth);
  const room = Math.min(CONTROLS_WIDTH, width - MARGIN);
  set(controlsFrame, { x: width - MARGIN + 3 - room, width: room });
}

function draw(box = zoom, text = input.value) {
  zoom = box;
  input.value = text;
  matches = graph.search(text);
  layer.textContent = '';
  fit();
  rows.flat().forEach(drawTile);
  svg.classList.toggle('searching', Boolean(matches));
  resetButton.toggleAttribute('disabled', !zoom.parent && !matches);
  matched.textContent = graph.describeMatches(matches, zoom, data.partial ? 'At least ' : '');
  select(rows.flat().find((tile) => tile.box === selected?.box));
  pinBars();
}

/** @param {Tile} tile */
function reveal(tile = rows[zoom.depth][0]) {
  const top = svg.getBoundingClientRect().top + place(tile).y;
  const lowest = window.innerHeight - FOOTER_HEIGHT - ROW_HEIGHT;
  select(tile);
  if (top < data.headerHeight || top > lowest) {
    window.scrollBy(0, top - (data.headerHeight + lowest) / 2);
  }
}

/** @param {KeyboardEvent} event @returns {boolean} Whether the key was ours. */
function handleKey({ key, ctrlKey, metaKey, altKey, target }) {
  const isTyping = target === input;
  if (ctrlKey || metaKey ? key === 'f' : key === '/' && !isTyping) {
    input.focus({ preventScroll: true });
    input.select();
  } else if (ctrlKey || metaKey || altKey) {
    return false;
  } else if (key === 'Escape') {
    input.blur();
    draw(isTyping ? zoom : graph.root, '');
  } else if (isTyping) {
    if (key !== 'Enter') return false;
    input.blur();
    const inside = rows.slice(zoom.depth).flat();
    reveal(widest(inside.filter((tile) => roleInSearch(tile, matches) === 'match')));
  } else if (key.startsWith('Arrow')) {
    reveal(selected && (neighbour(rows, selected, key, data.inverted) || selected));
  } else if (key === 'Enter' && selected && target !== resetButton) {
    draw(graph.targetOf(selected, zoom));
  } else if (key === 'Backspace') {
    draw(zoom.parent || zoom);
  } else {
    return false;
  }
  return true;
}

function resize() {
  // The first drawing may bring a scroll bar, and so a narrower window.
  for (let pass = 0; pass < 2 && data.fluid; pass++) {
    const view = window.visualViewport;
    width = Math.max(view ? view.width * view.scale : window.innerWidth, 320);
    fit();
  }
  draw();
}

resetButton.textContent = 'Reset';
svg.classList.add('live');
document.title = byId('title').textContent || '';
layer.addEventListener('mousemove', ({ target }) => {
  const tile = drawn.get(target || layer);
  if (tile !== selected) select(tile);
});
layer.addEventListener('mouseleave', () => select(undefined));
layer.addEventListener('click', ({ target }) => {
  const tile = drawn.get(target || layer);
  if (tile) draw(graph.targetOf(tile, zoom));
});
input.addEventListener('input', () => draw());
resetButton.addEventListener('click', () => draw(graph.root, ''));
document.addEventListener('keydown', (event) => handleKey(event) && event.preventDefault());
window.addEventListener('scroll', pinBars);
window.addEventListener('resize', resize);
resize();
