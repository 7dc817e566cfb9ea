/** Fits the chosen ranges to the steps in which the history keeps their time. */
import { duration, MINUTE } from './amounts.js';
import { askJson } from './api.js';
import { get, getSpan, rangeWord, update } from './state.js';
import { lengthOf, widen } from './window.js';

export const SIDES = ['before', 'range'];
const COARSEST_STEP = 5 * MINUTE;

/** @type {Map<string, number>} The ranges that were widened, each with its step. */
const widened = new Map();

/**
 * What the daemon makes of a range, and how finely it keeps that time.
 * @param {import('./state.js').Query} range @param {AbortSignal} [signal]
 */
export async function lookUp(range, signal) {
  const { from, to, resolution_seconds: step } =
    await askJson({ path: 'v1/timeline', query: { ...range, limit: '0' } }, { signal });
  return { span: { start: from, end: to }, step };
}

/** @param {string} key @param {AbortSignal} signal */
async function widenSide(key, signal) {
  const [word, span] = [get(key), getSpan(key)];
  if (!span || lengthOf(span) >= COARSEST_STEP) return word;
  // The profile will tell of any trouble.
  const { step } = await lookUp({ range: word }, signal).catch(() => ({ step: 0 }));
  if (step < 1 || lengthOf(span) >= step) return word;
  const wider = rangeWord(widen(span, step));
  widened.set(wider, step);
  return wider;
}

/**
 * A range within a rolled-up step would have none of its samples, or all of them. Roll-up goes on
 * while the page is open, so this is for every profile that is asked for.
 * @param {AbortSignal} signal
 */
export async function widenRanges(signal) {
  const chosen = SIDES.map(get);
  const [before, range] = await Promise.all(SIDES.map((key) => widenSide(key, signal)));
  if (SIDES.every((key, i) => get(key) === chosen[i])) update({ before, range }, true);
}

/** Empty unless a range on show is wider than it was chosen. */
export function wideningNote() {
  const step = SIDES.map((key) => widened.get(get(key))).find(Boolean);
  return step ? `samples of this age are kept in steps of ${duration(step)}, so the range was ` +
    'widened to the step that holds it' : '';
}
