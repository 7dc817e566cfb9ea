/** Stalls and events, as marks on the time axis. A click chooses the moment and its process. */
import { duration } from './amounts.js';
import { Feed } from './api.js';
import { button, clamp, element, fill, hideTooltip, make, say, showTooltip } from './dom.js';
import { reasonOf } from './failures.js';
import { now } from './host.js';
import { stateColor } from './series.js';
import { rangeWord, update } from './state.js';
import { stateFor } from './source.js';
import { clock } from './text.js';
import { lengthOf, NO_CHOICE, shownWindow, widen } from './window.js';

/**
 * @typedef {{time: number, pid: number, comm: string, thread: string, where: string[],
 *   stack: string[], seconds?: number, state?: string, kind?: string, signal?: string}} Occurrence
 *   A stall has `seconds` and a `state`, and an event a `kind`.
 */

const MOST_MARKS = '100';
const SECONDS_BEFORE_AN_EVENT = 5;
/** @type {Record<string, string>} */
const EVENT_WORDS = {
  oom_kill: 'was killed for lack of memory', crash: 'crashed', start: 'started',
  new_build: 'started with a new build',
};

/** @type {Record<string, Occurrence[]>} */
const found = { stalls: [], events: [] };
const feeds = Object.keys(found).map((route) => {
  /** @param {Occurrence[]} list @param {string} trouble */
  const take = (list, trouble) => {
    found[route] = list;
    say(`${route}-trouble`, trouble);
    placeMarks();
  };
  return {
    route,
    feed: new Feed(element(route), (answer) => take(answer[route], ''),
      (error) => take([], reasonOf(error))),
  };
});

/** @param {Occurrence} occurrence */
function headline({ comm, seconds, state, kind = '', signal }) {
  if (!seconds) return `${comm} ${EVENT_WORDS[kind] || kind}${signal ? ` (${signal})` : ''}`;
  return `${comm} stalled for ${duration(seconds)}: ${state}`;
}

/** @param {Occurrence} occurrence */
function open({ time, seconds, pid, state, kind }) {
  const { start, end } = widen(seconds ? { start: time, end: time + seconds }
    : { start: time - SECONDS_BEFORE_AN_EVENT, end: time + 0.002 }, 1);
  update({
    ...NO_CHOICE, ...stateFor({ pid, state, event: kind }), follow: '',
    range: rangeWord({ start, end: Math.min(end, Math.max(now(), shownWindow().end)) }),
  });
}

/** @param {Occurrence} occurrence @param {import('./text.js').Span} span */
function makeMark(occurrence, span) {
  const { time, seconds = 0, state, kind, pid, thread, where } = occurrence;
  const mark = button(`plain mark ${kind || ''}`, () => open(occurrence));
  const [left, right] = [time, time + seconds].map((each) =>
    100 * clamp((each - span.start) / lengthOf(span), 0, 1));
  const describe = () => {
    const bounds = mark.getBoundingClientRect();
    showTooltip(bounds.left, bounds.top, make('b', '', headline(occurrence)),
      make('div', 'muted', `${clock(time, 0.001)} · process ${pid} · thread ${thread}`),
      ...where.map((name) => make('div', 'frame', name)));
  };
  mark.setAttribute('aria-label', headline(occurrence));
  mark.style.left = `${left}%`;
  if (state) Object.assign(mark.style, { width: `${right - left}%`, color: stateColor(state) });
  for (const type of ['pointerenter', 'focus']) mark.addEventListener(type, describe);
  for (const type of ['pointerleave', 'blur']) mark.addEventListener(type, hideTooltip);
  return mark;
}

export function placeMarks() {
  const span = shownWindow();
  for (const [route, list] of Object.entries(found)) {
    // Stalls come longest first, so the short ones lie on top.
    fill(element(route), ...list
      .filter(({ time, seconds = 0 }) => time + seconds >= span.start && time <= span.end)
      .map((each) => makeMark(each, span)));
  }
}

/** @param {import('./state.js').Query|null} query Null for no marks. */
export function wantMarks(query) {
  for (const { route, feed } of feeds) {
    if (query) {
      feed.want({ path: `v1/${route}`, query: { ...query, limit: MOST_MARKS } });
    } else {
      feed.rest();
      found[route] = [];
    }
  }
}
