/** The flame graph: scrolling, pointing, zooming and the keyboard. */
import { short } from './amounts.js';
import { changeColor, frameColor } from './catalog.js';
import {
  beginPainting, canvas, element, fill, hideTooltip, make, showTooltip, swatch, tooltipRow,
} from './dom.js';
import {
  describeOrigin, holdsMatch, KIND_NAMES, neighbour, ROW_HEIGHT, widest,
} from './flame_graph.js';
import { Painter } from './flame_picture.js';
import { get, update } from './state.js';

/**
 * @typedef {import('./stacks.js').Stacks} Stacks
 * @typedef {import('./flame_graph.js').Tile} Tile
 * @typedef {import('./flame_picture.js').Emphasis} Emphasis
 */

const NARROWEST = 1.5;
const CALLERS_IN_SIGHT = 4;

const surface = canvas('flame');
const scroller = element('flame-scroller');

/** @type {{stacks: Stacks, painter: Painter, emphasis: Emphasis, isIcicle: boolean}|null} */
let shown = null;
/** @type {Tile[][]} */
let rows = [];
/** @type {Tile|undefined} Under the pointer, or where the keys have led. */
let cursor;
/** @type {{root: unknown, width: number, rows: Tile[][]}|null} Kept for the way back. */
let whole = null;
let paintedAt = 0;
let arrangedFor = '';

const sizeOfScroller = () => `${scroller.offsetWidth} ${scroller.offsetHeight}`;

/**
 * From the top of the whole graph.
 * @param {number} depth
 */
function topOf(depth) {
  if (shown && shown.isIcicle) return depth * ROW_HEIGHT;
  return Math.max(rows.length * ROW_HEIGHT, scroller.clientHeight) - (depth + 1) * ROW_HEIGHT;
}

function paint() {
  if (!shown) return;
  const painting = beginPainting(surface);
  paintedAt = scroller.scrollTop;
  const first = topOf(0) - scroller.scrollTop;
  const step = shown.isIcicle ? ROW_HEIGHT : -ROW_HEIGHT;
  for (const [depth, row] of rows.entries()) {
    const y = painting.snap(first + depth * step);
    if (y <= -ROW_HEIGHT || y >= painting.height) continue;
    shown.painter.paintRow(painting, row, y, shown.emphasis);
  }
}

/** The canvas is only as tall as the window onto the graph, which may be 20,000 pixels. */
function arrange() {
  if (!shown) return;
  const { stacks, emphasis: { zoom }, isIcicle } = shown;
  const height = scroller.clientHeight;
  const width = scroller.clientWidth;
  if (!zoom.parent && !(whole && whole.root === zoom && whole.width === width)) {
    whole = { root: zoom, width, rows: stacks.layOut(zoom, width, NARROWEST) };
  }
  rows = whole && !zoom.parent ? whole.rows : stacks.layOut(zoom, width, NARROWEST);
  surface.style.height = `${height}px`;
  element('flame-extent').style.height = `${Math.max(rows.length * ROW_HEIGHT, height)}px`;
  const base = topOf(Math.max(zoom.depth - CALLERS_IN_SIGHT, 0));
  scroller.scrollTop = isIcicle ? base : base + ROW_HEIGHT - height;
  arrangedFor = sizeOfScroller();
  point(undefined);
  paint();
}

/** @param {Stacks} stacks @param {Tile} tile */
function describeTile(stacks, tile) {
  const { box, crowd } = tile;
  const { measure, isComparison } = stacks;
  const amount = stacks.amount(box);
  const frame = !crowd && stacks.frames[box.frame];
  const noise = frame && !stacks.isSignificant(box) ? ', within noise' : '';
  const self = crowd ? 0 : stacks.selfOf(box);
  return [make('div', 'name', stacks.nameOf(tile)),
    make('div', 'muted', frame ? describeOrigin(frame) : crowd > 0 && 'Click to zoom in'),
    tooltipRow('Total', measure.describe(amount)),
    isComparison ? tooltipRow('Change', measure.difference(amount) + noise)
      : self > 0 && tooltipRow('Self', measure.describe({ value: self, before: 0 }))];
}

/** @param {Tile|undefined} tile @param {number} x @param {number} y */
function point(tile, x = 0, y = 0) {
  surface.classList.toggle('pointing', Boolean(tile));
  if (tile && shown) showTooltip(x, y, ...describeTile(shown.stacks, tile));
  else hideTooltip();
  cursor = tile;
  element('flame-cursor').hidden = !tile;
  if (!tile) return;
  Object.assign(element('flame-cursor').style,
    { left: `${tile.x}px`, top: `${topOf(tile.box.depth)}px`, width: `${tile.width - 1}px` });
}

/** @param {MouseEvent} event */
function tileUnder(event) {
  const { left, top } = surface.getBoundingClientRect();
  const x = event.clientX - left;
  const fromBase = Math.floor((event.clientY - top + scroller.scrollTop - topOf(0)) / ROW_HEIGHT);
  const row = rows[shown && shown.isIcicle ? fromBase : -fromBase] || [];
  return row.find((tile) => x >= tile.x && x < tile.x + tile.width);
}

/** @param {Tile|undefined} tile */
function zoomTo(tile) {
  if (!tile || !shown) return;
  const { stacks } = shown;
  const box = stacks.targetOf(tile, shown.emphasis.zoom);
  const frame = stacks.frames[box.frame] || { name: '', kind: '' };
  update({ zoom: stacks.placeOf(box), function: frame.name, kind: frame.kind });
}

/** @param {Tile|undefined} tile */
function leadTo(tile) {
  if (!tile) return;
  const top = topOf(tile.box.depth);
  scroller.scrollTop = Math.max(Math.min(scroller.scrollTop, top),
    top + ROW_HEIGHT - scroller.clientHeight);
  const bounds = surface.getBoundingClientRect();
  point(tile, bounds.left + tile.x + Math.min(tile.width / 2, 160),
    bounds.top + top - scroller.scrollTop + ROW_HEIGHT / 2);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (!shown || event.altKey || event.ctrlKey || event.metaKey) return;
  const { stacks, emphasis: { zoom }, isIcicle } = shown;
  const tile = cursor || rows[zoom.depth][0];
  if (event.key.startsWith('Arrow')) leadTo(neighbour(rows, tile, event.key, isIcicle));
  else if (event.key === 'Enter') zoomTo(tile);
  else if (event.key === 'Backspace') update({ zoom: stacks.placeOf(zoom.parent || zoom) });
  else if (event.key === 'Escape') update({ zoom: '' });
  else return;
  event.preventDefault();
  if (!cursor) leadTo(rows[shown.emphasis.zoom.depth][0]);
}

/**
 * Scrolls to the widest of these boxes, unless one that is nearly as wide is in sight.
 * @param {(frame: number) => unknown} isWanted
 */
function reveal(isWanted) {
  const tiles = rows.flatMap((row) =>
    row.filter(({ box, crowd }) => !crowd && box.parent && isWanted(box.frame)));
  const best = widest(tiles);
  if (!best) return;
  const { scrollTop, clientHeight } = scroller;
  const isInSight = tiles.some(({ box, width }) => width >= best.width / 2 &&
    topOf(box.depth) >= scrollTop && topOf(box.depth) + ROW_HEIGHT <= scrollTop + clientHeight);
  if (!isInSight) scroller.scrollTop = topOf(best.box.depth) - clientHeight / 2;
}

/** @param {Stacks} stacks @param {boolean} isSearching */
function showLegend(stacks, isSearching) {
  /** @param {string} color @param {string} name */
  const entry = (color, name) => make('span', '', swatch(color), name);
  if (isSearching) {
    fill(element('kinds'), entry('var(--match)', 'match'),
      entry('var(--holder)', 'leads to a match'));
    return;
  }
  const kinds = [...new Set(stacks.frames.map(({ kind }) => kind))].sort();
  const { scale = 1 } = stacks.profile;
  const scaling = Math.abs(scale - 1) > 0.005 ? `; before is scaled ×${short(scale)} to match` : '';
  fill(element('kinds'), ...stacks.isComparison
    ? [entry(changeColor(1), 'new'), entry(changeColor(0.4), 'grew'),
      entry('var(--neutral)', 'within noise'), entry(changeColor(-0.4), 'shrank'),
      entry(changeColor(-1), 'vanished'),
      make('span', '', `Widths are before plus after${scaling}`)]
    : kinds.map((kind) => entry(frameColor(stacks.profile.type, kind), KIND_NAMES[kind] || kind)));
}

/** @param {Stacks} stacks @param {Emphasis['matches']} matches @param {number} chosen */
export function showFlame(stacks, matches, chosen) {
  const old = shown && shown.stacks === stacks ? shown : null;
  const isIcicle = Boolean(get('icicle'));
  const keepsZoom = old && stacks.placeOf(old.emphasis.zoom) === get('zoom');
  const zoom = keepsZoom ? old.emphasis.zoom : stacks.boxAt(get('zoom'));
  const painter = old ? old.painter : new Painter(stacks);
  shown = { stacks, painter, emphasis: { zoom, matches, chosen }, isIcicle };
  element('reset-zoom').hidden = !zoom.parent;
  element('matched').className = matches && holdsMatch(zoom, matches) ? '' : 'none';
  element('matched').textContent = stacks.describeMatches(matches, zoom);
  const isNewSearch = !old || old.emphasis.matches !== matches;
  if (isNewSearch) showLegend(stacks, Boolean(matches));
  if (keepsZoom && old.isIcicle === isIcicle) paint();
  else arrange();
  if (matches && isNewSearch) reveal((frame) => matches.frames[frame]);
  else if (keepsZoom && old.emphasis.chosen !== chosen) reveal((frame) => frame === chosen);
}

export function recolorFlame() {
  if (shown) shown.painter = new Painter(shown.stacks);
  paint();
}

export function startFlame() {
  new ResizeObserver(() => arrangedFor !== sizeOfScroller() && arrange())
    .observe(scroller, { box: 'border-box' });
  scroller.addEventListener('scroll', () => scroller.scrollTop !== paintedAt && paint());
  surface.addEventListener('pointermove', (event) =>
    point(tileUnder(event), event.clientX, event.clientY));
  surface.addEventListener('pointerleave', () => point(undefined));
  surface.addEventListener('blur', () => point(undefined));
  surface.addEventListener('focus', () => {
    if (shown && surface.matches(':focus-visible')) leadTo(rows[shown.emphasis.zoom.depth][0]);
  });
  surface.addEventListener('click', (event) => zoomTo(tileUnder(event)));
  surface.addEventListener('keydown', onKey);
}
