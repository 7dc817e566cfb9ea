/** The chosen function: its callers and callees or its lines, and the filters that it suggests. */
import { count } from './amounts.js';
import { button, closeButton, element, fill, keepFocus, make, press } from './dom.js';
import { narrowing } from './filters.js';
import { describeOrigin } from './flame_graph.js';
import { showLines } from './lines.js';
import { get, update } from './state.js';
import { showsCrashes } from './source.js';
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
      make('th', 'number', stacks.isComparison ? 'Δ' : 'Of its total'))),
    make('tbody', '', ...ranked.slice(0, MAX_ROWS).map(([frame, amount]) =>
      functionRow(stacks, frame, amountCell(stacks, amount, whole, whole))),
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

/** @param {import('./stacks.js').Frame} frame */
const hasLines = ({ kind }) => !['root', 'marker'].includes(kind) && !showsCrashes();

/** @param {string} detail @param {string} label */
function detailButton(detail, label) {
  const made = button('', () => update({ detail }, true), label);
  made.value = detail;
  return made;
}

/** @param {Stacks} stacks @param {number} frame */
function build(stacks, frame) {
  const { self, total, callers, callees } = stacks.around(frame);
  const chosen = stacks.frames[frame];
  const close = closeButton('Close', () => update({ function: '', kind: '' }));
  const name = make('div', 'name', chosen.name);
  /** @param {string} label @param {import('./stacks.js').Amount} amount */
  const line = (label, amount) => make('div', '', make('span', 'muted', label),
    stacks.measure.describe(amount));
  name.title = chosen.name;
  fill(element('chosen'), name, close, make('div', 'muted origin', describeOrigin(chosen)),
    line('Total', total), line('Self', self),
    !showsCrashes() && make('div', 'actions', ...actions(chosen), make('span', 'spring'),
      hasLines(chosen) &&
        make('div', 'segments', detailButton('', 'Calls'), detailButton('lines', 'Lines'))));
  fill(element('calls'), list(stacks, 'Callers', callers, sizeOf(total)),
    list(stacks, 'Callees', callees, sizeOf(total)));
}

/** @param {Stacks|null} stacks @param {number} frame -1 for none. */
export function showNeighbours(stacks, frame) {
  const chosen = stacks && stacks.frames[frame];
  const detail = chosen && hasLines(chosen) && get('detail') === 'lines' ? 'lines' : '';
  panel.hidden = !chosen;
  if (stacks && chosen && (stacks !== shown.stacks || frame !== shown.frame)) {
    keepFocus(panel, 'button', () => build(stacks, frame));
  }
  shown = { stacks, frame };
  element('calls').hidden = Boolean(detail);
  showLines(chosen && detail ? chosen.name : '');
  for (const each of panel.querySelectorAll('button')) {
    if (each.matches('.segments *')) press(each, each.value === detail);
  }
}
