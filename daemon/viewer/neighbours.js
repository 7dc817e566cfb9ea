/** The chosen function: its callers, its callees, and the filters that it suggests. */
import { count } from './amounts.js';
import { button, closeButton, element, fill, make } from './dom.js';
import { narrowing } from './filters.js';
import { describeOrigin } from './flame_graph.js';
import { get, update } from './state.js';
import { amountCell, functionRow, remarkRow, sizeOf } from './table.js';
import { exactly } from './text.js';

/** @typedef {import('./stacks.js').Stacks} Stacks */

const MAX_ROWS = 20;
const panel = element('neighbours');

/** @type {{stacks: Stacks|null, frame: number}} */
let shown = { stacks: null, frame: -1 };

/**
 * @param {Stacks} stacks @param {string} title
 * @param {Map<number, import('./stacks.js').Amount>} amounts @param {number} whole
 */
function list(stacks, title, amounts, whole) {
  const ranked = [...amounts].sort((a, b) => sizeOf(b[1]) - sizeOf(a[1]));
  const table = make('table', stacks.isComparison ? 'changes' : '',
    make('thead', '', make('tr', '', make('th', '', title),
      make('th', 'number'))),
    make('tbody', '', ...ranked.slice(0, MAX_ROWS).map(([frame, amount]) =>
      functionRow(stacks, frame, amountCell(stacks, amount, whole))),
    ranked.length > MAX_ROWS && remarkRow(`${count(ranked.length - MAX_ROWS)} more`)));
  table.id = title.toLowerCase();
  return ranked.length ? table : null;
}

/** @param {import('./stacks.js').Frame} frame */
function actions({ name, kind }) {
  /** @param {string} key @param {string} label @param {string} meaning */
  const filter = (key, label, meaning) => {
    const pattern = [key !== 'focus' && get(key), exactly(name)].filter(Boolean).join('|');
    const made = button('', () => update({ [key]: pattern, zoom: '' }), label);
    made.title = meaning;
    return made;
  };
  const only = narrowing(name);
  if (kind === 'root') return [only && button('', () => update(only), 'Show only this')];
  return [filter('focus', 'Focus', 'Keep only the stacks that hold it'),
    filter('ignore', 'Ignore', 'Drop the stacks that hold it'),
    filter('hide', 'Hide', 'Take it out of its stacks')];
}

/** @param {Stacks} stacks @param {number} frame -1 for none. */
export function showNeighbours(stacks, frame) {
  if (stacks === shown.stacks && frame === shown.frame) return;
  shown = { stacks, frame };
  panel.hidden = frame < 0;
  if (frame < 0) return;
  const hadFocus = panel.contains(document.activeElement);
  const { self, total, callers, callees } = stacks.around(frame);
  const close = closeButton('Close', () => update({ function: '', kind: '' }));
  /** @param {string} label @param {import('./stacks.js').Amount} amount */
  const line = (label, amount) => make('div', '', make('span', 'muted', label),
    stacks.measure.describe(amount));
  fill(panel,
    make('div', 'chosen', make('div', 'name', stacks.frames[frame].name), close,
      make('div', 'muted origin', describeOrigin(stacks.frames[frame])),
      line('Total', total), line('Self', self),
      make('div', 'actions', ...actions(stacks.frames[frame]))),
    make('div', 'scroller', list(stacks, 'Callers', callers, sizeOf(total)),
      list(stacks, 'Callees', callees, sizeOf(total))));
  if (hadFocus) close.focus();
}
