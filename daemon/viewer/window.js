/**
 * The window is the time on show, and ranges are chosen within it. The state holds them all in Unix
 * seconds, so that no panel has a "now" of its own and a link brings the same time back.
 */
import { DAY, HOUR, MINUTE } from './amounts.js';
import { now } from './host.js';
import { get, getSpan, parseSpan, rangeWord, timeWord, update } from './state.js';

/** @typedef {import('./text.js').Span} Span */

export const LENGTHS = ['1m', '5m', '15m', '1h', '6h', '24h', '7d'];
export const NO_CHOICE =
  { range: '', before: '', compare: '', capture: '', zoom: '', only: '', moments: '' };
const STEPS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30,
  ...[1, 2, 5, 10, 15, 30].map((each) => each * MINUTE),
  ...[1, 2, 3, 6, 12].map((each) => each * HOUR)];

/** @param {number} least */
export function roundStep(least) {
  return STEPS.find((step) => step >= least) || Math.ceil(least / DAY) * DAY;
}

/**
 * NaN for the spellings that only the daemon reads.
 * @param {string} word
 */
export function parseLength(word) {
  const [, number, unit] = /^(\d+)([smhd]?)$/.exec(word) || [];
  return Number(number) * ({ m: MINUTE, h: HOUR, d: DAY }[unit] || 1);
}

/** @param {Span} span */
export const lengthOf = ({ start, end }) => Math.round((end - start) * 1000) / 1000;

/** @param {number} length @returns {Span} */
export function upToNow(length) {
  const end = now();
  return { start: end - length, end };
}

/**
 * The whole steps that hold the span.
 * @param {Span} span @param {number} step
 */
export function widen({ start, end }, step) {
  return { start: Math.floor(start / step) * step, end: Math.ceil(end / step) * step };
}

/**
 * The state for this window.
 * @param {Span} span
 */
export function windowState({ start, end }) {
  return { last: '', from: timeWord(start), to: timeWord(end) };
}

/** Null while a link's spelling has yet to be resolved. */
export function statedWindow() {
  return get('last') ? null : parseSpan(`${get('from')}..${get('to')}`);
}

export const shownWindow = () => statedWindow() || upToNow(MINUTE);

export function showLatest() {
  update({ ...NO_CHOICE, ...windowState(upToNow(Math.max(lengthOf(shownWindow()), MINUTE))) });
}

export const isComparing = () => Boolean(get('compare') || get('before'));

/** The part of the state that a drag sets. */
export function chosenKey() {
  if (!isComparing() || get('compare') === 'after') return 'range';
  return get('before') && !get('range') ? 'range' : 'before';
}

/**
 * Of two ranges the earlier is Before, whichever came first, so that a regression reads as one.
 * @param {Span|null} range @param {import('./state.js').Query} [more] @param {boolean} [isMinor]
 */
export function choose(range, more = {}, isMinor = false) {
  const key = chosenKey();
  const other = getSpan(key === 'range' ? 'before' : 'range');
  /** @type {import('./state.js').Query} */
  let sides = { [key]: range ? rangeWord(range) : '' };
  if (range && other) {
    const isEarlier = range.start < other.start;
    const [before, after] = (isEarlier ? [range, other] : [other, range]).map(rangeWord);
    sides = { before, range: after, compare: isEarlier ? 'before' : 'after' };
  }
  update({ ...sides, capture: '', zoom: '', only: '', moments: '', follow: '', ...more }, isMinor);
}
