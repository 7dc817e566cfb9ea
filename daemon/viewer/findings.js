/** What `explain` finds in the chosen range. Each finding opens its flame graph. */
import { Feed } from './api.js';
import { button, element, fill, keepFocus, make } from './dom.js';
import { reasonOf, reword } from './failures.js';
import { selector } from './filters.js';
import { historyStart } from './host.js';
import { get, getSpan, rangeWord, timeWord, update } from './state.js';
import { stateFor } from './source.js';
import { spanText } from './text.js';
import { lengthOf, shownWindow } from './window.js';

/**
 * @typedef {import('./source.js').Lead & {summary: string, from?: number, to?: number}} Finding
 *   One from a search has its own range.
 * @typedef {{findings: Finding[], summary?: string, notes: string[],
 *   baseline?: {from: number, to: number}}} Explanation
 */

const SHORTEST_RANGE = 1;

const panel = element('findings');
const feed = new Feed(panel, takeExplanation, (error) => showRemark(reasonOf(error)));

/** @type {Map<HTMLElement, import('./state.js').Query>} The state that each button leads to. */
let targets = new Map();

/** @param {string} text @param {import('./dom.js').Child} [action] */
function showRemark(text, action) {
  targets = new Map();
  keepFocus(panel, 'button', () => fill(panel, make('p', 'muted', text), action));
}

function markOpenFinding() {
  for (const [control, target] of targets) {
    const isOpen = ['only', 'type'].every((key) => target[key] === get(key));
    control.setAttribute('aria-current', String(isOpen));
  }
}

/** @param {Finding} finding */
function makeFinding(finding) {
  const { from, to, summary, kind } = finding;
  const moment = from && to ? { start: from, end: to } : null;
  const target = {
    ...stateFor(finding), ...moment && { range: rangeWord(moment), moments: '', follow: '' },
  };
  const control = button(`finding-link ${kind}`, () => update(target),
    moment && make('b', '', `${spanText(moment)} `), summary);
  control.title = 'Show its flame graph';
  targets.set(control, target);
  return control;
}

/** @param {Explanation} explanation */
function takeExplanation({ findings, summary, notes, baseline }) {
  const against = baseline && `against ${spanText({ start: baseline.from, end: baseline.to })}`;
  targets = new Map();
  fill(panel, make('h3', '', 'Findings', against && make('small', 'muted', against)),
    ...findings.map(makeFinding), summary && make('p', '', summary),
    ...notes.map((note) => make('p', 'muted', reword(note))));
  markOpenFinding();
}

/**
 * Why a range cannot be explained, or nothing.
 * @param {import('./text.js').Span} range
 */
function obstacle(range) {
  if (lengthOf(range) < SHORTEST_RANGE) return 'Choose a second or more to have it explained.';
  return !get('before') && range.start <= historyStart() &&
    'Nothing before this range was sampled, so there is no baseline. Compare chooses another.';
}

export function showFindings() {
  const range = getSpan('range');
  const span = shownWindow();
  const remark = range && obstacle(range);
  if (range && !remark) {
    const query = { range: get('range'), baseline: get('before'), ...selector() };
    if (feed.want({ path: 'v1/explain', query })) showRemark('Explaining…');
    markOpenFinding();
  } else if (!range && get('moments')) {
    const query = { last: `${Math.ceil(lengthOf(span))}s`, to: timeWord(span.end), ...selector() };
    if (feed.want({ path: 'v1/explain', query })) showRemark('Searching…');
  } else {
    feed.rest();
    // Live would start the search anew with each move.
    const search = () => update({ moments: 'true', follow: '' });
    showRemark(remark || 'Drag over a spike to have it explained.',
      !range && button('', search, 'Find unusual moments'));
  }
}
