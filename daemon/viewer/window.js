/** The time range on show, and the ranges that are chosen within it. */
import { DAY, HOUR, MINUTE } from './amounts.js';
import { get, getSpan, pick, rangeWord, timeWord, update } from './state.js';

/** @typedef {import('./text.js').Span} Span */

export const LENGTHS = ['1m', '5m', '15m', '1h', '6h', '24h', '7d'];
const USUAL_LENGTH = '15m';
const STEPS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30,
  ...[1, 2, 5, 10, 15, 30].map((each) => each * MINUTE),
  ...[1, 2, 3, 6, 12].map((each) => each * HOUR)];

let defaultLength = USUAL_LENGTH;
let clockAhead = 0;
/** @type {Span|null} As the daemon resolved it. */
export let resolved = null;

/** @param {number} least */
export function roundStep(least) {
  return STEPS.find((step) => step >= least) || Math.ceil(least / DAY) * DAY;
}

/**
 * NaN for the spellings that only the daemon reads.
 * @param {string} word
 */
function parseLength(word) {
  const [, number, unit] = /^(\d+)([smhd]?)$/.exec(word) || [];
  return Number(number) * ({ m: MINUTE, h: HOUR, d: DAY }[unit] || 1);
}

/** By the daemon's clock. */
export function now() {
  return Date.now() / 1000 + clockAhead;
}

/**
 * A young history gets a short window.
 * @param {{from: number|null, to: number|null}} history
 */
export function fitToHistory({ from, to }) {
  const held = from && to ? to - from : 0;
  defaultLength = LENGTHS.slice(0, LENGTHS.indexOf(USUAL_LENGTH))
    .find((length) => parseLength(length) >= held) || USUAL_LENGTH;
}

/** @param {Span} span */
export function spanQuery({ start, end }) {
  return { last: '', from: timeWord(start), to: timeWord(end) };
}

/**
 * The window, as the daemon's routes take it.
 * @returns {import('./state.js').Query}
 */
export function windowQuery() {
  const range = getSpan('range');
  if (get('from') || get('last')) return pick(['from', 'to', 'last']);
  if (!range) return { last: defaultLength, to: get('to') };
  const margin = Math.max(range.end - range.start, 10);
  return spanQuery({ start: range.start - margin, end: range.end + margin });
}

/** NaN if only the daemon can tell. */
export function windowLength() {
  const { last, from, to } = windowQuery();
  return last ? parseLength(last) : Number(to || now()) - Number(from);
}

/** @param {Span|null} span What the daemon made of windowQuery(). */
export function noteResolved(span) {
  const { last, to } = windowQuery();
  resolved = span;
  if (span && last && !to) clockAhead = span.end - Date.now() / 1000;
}

export const isComparing = () => Boolean(get('compare') || get('before'));

/** The part of the state that a drag sets. */
export function chosenKey() {
  if (!isComparing() || get('compare') === 'after') return 'range';
  return get('before') && !get('range') ? 'range' : 'before';
}

/**
 * Also fixes the window, so that a link still shows the range tomorrow.
 * @param {Span|null} range @param {boolean} [isMinor]
 */
export function choose(range, isMinor) {
  const fixed = resolved && !get('from') ? spanQuery(resolved) : {};
  update({ ...fixed, [chosenKey()]: range ? rangeWord(range) : '', capture: '', zoom: '' },
    isMinor);
}
