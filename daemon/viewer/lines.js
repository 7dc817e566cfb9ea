/** The source lines of the chosen function, and the functions that were inlined at them. */
import { count, percent } from './amounts.js';
import { Feed } from './api.js';
import { element, fill, make } from './dom.js';
import { reasonOf, reword } from './failures.js';
import { stackFilters } from './filters.js';
import { get } from './state.js';
import { aboutSamples, otherSide } from './source.js';
import { exactly } from './text.js';

/**
 * @typedef {import('./stacks.js').Frame & {line?: number}} Frame
 * @typedef {{frame: Frame, value: number, countedIn: number, inlined: Map<string, Line>}} Line
 */

const MAX_ROWS = 200;
const INDENT = 14;

const panel = element('lines');
const feed = new Feed(panel, (profile) => {
  answer = profile;
  showAnswer();
}, (error) => {
  answer = null;
  fill(panel, make('p', 'error', reasonOf(error)));
});

/** @type {{frames: Frame[], stacks: number[][], values: number[], notes: string[]}|null} */
let answer = null;
let chosen = '';

/**
 * The name that it has without lines: "f (a.c:12)" is "f", and "f (a.py:12)" is "f (a.py)".
 * @param {Frame} frame
 */
function plainName({ name, kind, line }) {
  if (!line) return name;
  return kind === 'interpreted' ? name.replace(/:\d+\)$/, ')') : name.replace(/ \([^()]*\)$/, '');
}

/** @param {Frame} frame */
function placeOf({ file = '', line }) {
  return line ? `${file.replace(/.*\//, '') || 'line'}:${line}` : 'no line';
}

/** @param {NonNullable<typeof answer>} profile */
function sumLines({ frames, stacks, values }) {
  const isChosen = frames.map((frame) => frame.name === chosen || plainName(frame) === chosen);
  /** @type {Map<string, Line>} */
  const lines = new Map();
  let total = 0;
  stacks.forEach((stack, i) => {
    if (stack.some((frame) => isChosen[frame])) total += values[i];
    stack.forEach((start, depth) => {
      let level = lines;
      for (let at = depth; isChosen[start] && at < stack.length; at++) {
        const frame = frames[stack[at]];
        if (at > depth && frame.kind !== 'inlined') break;
        const line =
          level.get(frame.name) || { frame, value: 0, countedIn: -1, inlined: new Map() };
        if (line.countedIn !== i) line.value += values[i];
        line.countedIn = i;
        level.set(frame.name, line);
        level = line.inlined;
      }
    });
  });
  return { lines, total };
}

/** @param {Map<string, Line>} lines @param {number} total @returns {HTMLElement[]} */
function makeRows(lines, total, depth = 0) {
  return [...lines.values()].sort((a, b) => b.value - a.value).flatMap((line) => {
    const { frame, value, inlined } = line;
    const label = make('td', 'name', depth > 0 && `${plainName(frame)} `,
      make('span', depth ? 'muted' : '', placeOf(frame)));
    const share = make('td', 'number', percent(value, total));
    label.title = frame.file || '';
    label.style.textIndent = `${depth * INDENT}px`;
    share.style.setProperty('--share', String(value / total));
    return [make('tr', 'line', label, share), ...makeRows(inlined, total, depth + 1)];
  });
}

function showAnswer() {
  if (!answer) return;
  const { lines, total } = sumLines(answer);
  const hasLines = [...lines.values()].some(({ frame }) => frame.line);
  const rows = hasLines ? makeRows(lines, total) : [];
  const heading = `Lines${otherSide() ? ' in After' : ''}, and what is inlined there`;
  const head = make('tr', '', make('th', '', heading), make('th', 'number', 'Of its total'));
  const body = make('tbody', '', ...rows.slice(0, MAX_ROWS));
  fill(panel, hasLines && make('table', '', make('thead', '', head), body),
    rows.length > MAX_ROWS && make('p', 'muted', `${count(rows.length - MAX_ROWS)} more`),
    !hasLines && make('p', 'muted', 'No source lines are known for this function. ',
      answer.notes.map((note) => reword(note)).join(' ')));
}

/** @param {string} name Of the chosen function; empty if its lines are not wanted. */
export function showLines(name) {
  const isOther = name !== chosen;
  chosen = name;
  panel.hidden = !name;
  if (!name) return feed.rest();
  const focus = get('focus') || exactly(name);
  const question =
    aboutSamples('profile', { ...stackFilters(), focus, lines: '1', by: 'none', format: 'json' });
  if (feed.want(question)) {
    answer = null;
    fill(panel, make('p', 'muted', 'Reading source lines…'));
  } else if (isOther) {
    showAnswer();
  }
}
