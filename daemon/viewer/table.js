/** The table of functions: the top of a profile, or the ranked changes of a comparison. */
import { count, percent } from './amounts.js';
import { frameColor } from './catalog.js';
import { button, clamp, element, fill, keepFocus, make, swatch } from './dom.js';
import { splitOwnName } from './flame_graph.js';
import { get, update } from './state.js';

/**
 * @typedef {import('./stacks.js').Stacks} Stacks
 * @typedef {import('./stacks.js').Amount} Amount
 * @typedef {{frame: number, self: Amount, total: Amount, isNoise: boolean}} Entry
 */

const MAX_ROWS = 100;
/** @type {Record<string, number>} In rows. */
const KEY_STEPS =
  { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -MAX_ROWS, End: MAX_ROWS };
const container = element('functions');

/** @type {WeakMap<Stacks, Entry[]>} */
const entryCache = new WeakMap();
/** @type {Map<number, HTMLElement>} */
let rowOfFrame = new Map();
/** @type {unknown[]} What the rows were made from. */
let sources = [];

/** @param {Amount} amount */
export function sizeOf({ value, before }) {
  return Math.abs(value - before);
}

/**
 * @param {Stacks} stacks @param {Amount} amount @param {number} largest Has the full bar.
 * @param {number} [whole] What 100% is.
 */
export function amountCell(stacks, amount, largest, whole = stacks.measure.total) {
  const { isComparison, measure } = stacks;
  const trend = !isComparison ? '' : amount.value > amount.before ? 'grew' : 'shrank';
  const text = isComparison ? measure.difference(amount) : percent(amount.value, whole);
  const cell = sizeOf(amount) ? make('td', `number ${trend}`, text)
    : make('td', 'number zero', '–');
  cell.title = measure.describe(amount);
  cell.style.setProperty('--share', String(largest ? Math.min(sizeOf(amount) / largest, 1) : 0));
  return cell;
}

/**
 * A row that chooses its function.
 * @param {Stacks} stacks @param {number} frame @param {HTMLElement[]} cells
 */
export function functionRow(stacks, frame, ...cells) {
  const { name, kind } = stacks.frames[frame];
  const label = make('button', 'plain', swatch(frameColor(stacks.profile.type, kind)),
    make('span', 'name', ...splitOwnName(name).map((part) => make('span', '', part))));
  const row = make('tr', 'function', make('td', '', label), ...cells);
  label.title = name;
  row.addEventListener('click', () => update({ function: name, kind }));
  return row;
}

/** @param {string} text */
export function remarkRow(text) {
  const cell = make('td', 'remark', text);
  cell.colSpan = 3;
  return make('tr', '', cell);
}

/** @param {Stacks} stacks @returns {Entry[]} */
function listEntries(stacks) {
  const { changes } = stacks.profile;
  if (changes) {
    const frameOf = new Map(stacks.frames.map(({ name }, frame) => [name, frame]));
    return changes.filter(({ name }) => frameOf.has(name)).map((change) => ({
      frame: /** @type {number} */ (frameOf.get(change.name)),
      self: { value: change.flat_after, before: change.flat_before },
      total: { value: change.cum_after, before: change.cum_before },
      isNoise: !change.significant,
    }));
  }
  const { self, total } = stacks.functions();
  return stacks.frames.map((_, frame) => ({
    frame,
    self: { value: self[frame], before: 0 },
    total: { value: total[frame], before: 0 },
    isNoise: false,
  })).filter((entry) => stacks.frames[entry.frame].kind !== 'root' || entry.self.value);
}

/** The state's `sort` is a column, with a minus for the opposite of its usual order. */
function sorting() {
  return { column: get('sort').replace(/^-/, '') || 'self', isFlipped: get('sort')[0] === '-' };
}

/** @param {Stacks} stacks @returns {(a: Entry, b: Entry) => number} */
function comparator({ frames }) {
  const { column, isFlipped } = sorting();
  return (a, b) => {
    const bySelf = sizeOf(b.self) - sizeOf(a.self);
    const byTotal = sizeOf(b.total) - sizeOf(a.total);
    const order = column === 'name' ? 0
      : column === 'total' ? byTotal || bySelf : bySelf || byTotal;
    return Number(a.isNoise) - Number(b.isNoise) ||
      (order || (frames[a.frame].name < frames[b.frame].name ? -1 : 1)) * (isFlipped ? -1 : 1);
  };
}

/** @param {string} key @param {string} label @param {string} meaning */
function heading(key, label, meaning) {
  const { column, isFlipped } = sorting();
  const sort = () => update({ sort: key === column && !isFlipped ? `-${key}` : key }, true);
  const control = button('plain', sort, label);
  const cell = make('th', key === 'name' ? '' : 'number', control);
  control.id = `sort-${key}`;
  control.title = meaning;
  if (key === column) {
    cell.setAttribute('aria-sort', (key === 'name') === isFlipped ? 'descending' : 'ascending');
  }
  return cell;
}

/** @param {Stacks} stacks @param {Uint8Array|null} matching */
function build(stacks, matching) {
  const all = entryCache.get(stacks) || listEntries(stacks);
  const entries = all.filter(({ frame }) => !matching || matching[frame]).sort(comparator(stacks));
  const [mostSelf, mostTotal] = /** @type {const} */ (['self', 'total'])
    .map((key) => all.reduce((most, entry) => Math.max(most, sizeOf(entry[key])), 0));
  const body = make('tbody', '');
  entryCache.set(stacks, all);
  rowOfFrame = new Map();
  for (const [i, { frame, self, total, isNoise }] of entries.slice(0, MAX_ROWS).entries()) {
    if (isNoise && !i) {
      const { total_change: whole } = stacks.profile;
      const subject = whole && whole.significant ? 'No one function' : 'Nothing';
      body.append(remarkRow(`${subject} changed by more than noise explains.`));
    }
    if (isNoise && i && !entries[i - 1].isNoise) body.append(remarkRow('Within sampling noise'));
    const row = functionRow(stacks, frame, amountCell(stacks, self, mostSelf),
      amountCell(stacks, total, mostTotal));
    row.classList.toggle('noise', isNoise);
    /** @type {HTMLElement} */ (row.querySelector('button')).tabIndex = i ? -1 : 0;
    rowOfFrame.set(frame, body.appendChild(row));
  }
  if (!entries.length) body.append(remarkRow('No function matches the search.'));
  if (entries.length > MAX_ROWS) {
    body.append(remarkRow(`${count(entries.length - MAX_ROWS)} more: search to find them.`));
  }
  const delta = stacks.isComparison ? 'Δ ' : '';
  fill(container, make('table', stacks.isComparison ? 'changes' : '',
    make('thead', '', make('tr', '', heading('name', 'Function', 'Sort by name'),
      heading('self', `${delta}Self`, stacks.profile.charged
        ? 'In the libraries and the kernel below it' : 'In the function itself'),
      heading('total', `${delta}Total`, 'With all that it calls'))), body));
}

/** @param {Stacks} stacks @param {Uint8Array|null} matching @param {number} chosen */
export function showTable(stacks, matching, chosen) {
  const wanted = [stacks, matching, get('sort')];
  const { scrollTop } = container;
  // Live brings new samples unasked, which must not move the rows from under the user.
  const staysPut = Boolean(get('follow')) && stacks !== sources[0];
  if (wanted.some((source, i) => source !== sources[i])) {
    keepFocus(container, 'td button', () => build(stacks, matching));
    container.scrollTop = staysPut ? scrollTop : 0;
  }
  sources = wanted;
  const old = container.querySelector('[aria-current]');
  const row = rowOfFrame.get(chosen);
  if (old === row) return;
  if (old) old.removeAttribute('aria-current');
  if (!row) return;
  row.setAttribute('aria-current', 'true');
  if (staysPut) return;
  // Not scrollIntoView, which on a narrow screen would move the whole page.
  const { top, bottom } = container.getBoundingClientRect();
  const place = row.getBoundingClientRect();
  container.scrollTop += clamp(0, place.bottom - bottom, place.top - top - 2 * place.height);
}

/** The rows are one stop for Tab, and other keys move among them. */
export function startTable() {
  container.addEventListener('keydown', (event) => {
    const step = KEY_STEPS[event.key];
    const labels = [...container.querySelectorAll('td button')];
    const at = labels.indexOf(/** @type {Element} */ (event.target));
    const next = step && labels[clamp(at + step, 0, labels.length - 1)];
    if (event.key === 'Escape') update({ function: '', kind: '' });
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
  });
}
