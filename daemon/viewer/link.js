/** Turns the times of a link, however they are spelt, into Unix seconds. That happens once. */
import { MINUTE } from './amounts.js';
import { Refusal } from './api.js';
import { host } from './host.js';
import { lookUp, SIDES } from './resolution.js';
import { get, getSpan, parseSpan, pick, rangeWord } from './state.js';
import { lengthOf, LENGTHS, parseLength, statedWindow, upToNow, windowState } from './window.js';

/** @typedef {import('./text.js').Span} Span */

const USUAL_LENGTH = 15 * MINUTE;
const LEAST_MARGIN = 10;

export function linkIsResolved() {
  return Boolean(statedWindow()) && SIDES.every((key) => !get(key) || getSpan(key));
}

/** @param {string} key @returns {Promise<Span|null>} */
async function resolveSide(key) {
  return get(key) ? getSpan(key) || (await lookUp({ range: get(key) })).span : null;
}

/** A young history gets a short window. */
function defaultLength() {
  const { from, to } = host.history;
  const fitting = LENGTHS.map(parseLength).find((length) => !from || !to || length >= to - from);
  return Math.min(fitting || Infinity, USUAL_LENGTH);
}

/** @param {Span[]} ranges */
async function resolveWindow(ranges) {
  const spelt = pick(['from', 'to', 'last']);
  const length = parseLength(spelt.last);
  if (length > 0 && !spelt.from && !spelt.to) return upToNow(length);
  if (spelt.from || spelt.to || spelt.last) return statedWindow() || (await lookUp(spelt)).span;
  if (!ranges.length) return upToNow(defaultLength());
  const start = Math.min(...ranges.map((each) => each.start));
  const end = Math.max(...ranges.map((each) => each.end));
  const margin = Math.max(end - start, LEAST_MARGIN);
  return { start: start - margin, end: end + margin };
}

/** @returns {Promise<import('./state.js').Query>} The changes to the state. */
export async function resolveLink() {
  const [before, range] = await Promise.all(SIDES.map(resolveSide));
  const span = await resolveWindow([before, range].flatMap((each) => each ? [each] : []));
  if ([span, before, range].some((each) => each && !parseSpan(rangeWord(each)))) {
    throw new Refusal('the range is empty, or too long ago: choose another time', 400);
  }
  return {
    ...windowState(get('follow') ? upToNow(lengthOf(span)) : span),
    before: before ? rangeWord(before) : '',
    range: range ? rangeWord(range) : '',
  };
}
