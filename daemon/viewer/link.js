/** Turns the times of a link, however they are spelt, into Unix seconds. That happens once. */
import { duration, MINUTE } from './amounts.js';
import { askJson, Refusal } from './api.js';
import { host } from './host.js';
import { get, getSpan, parseSpan, pick, rangeWord } from './state.js';
import {
  lengthOf, LENGTHS, parseLength, statedWindow, upToNow, widen, windowState,
} from './window.js';

/** @typedef {import('./text.js').Span} Span */

const SIDES = ['before', 'range'];
const USUAL_LENGTH = 15 * MINUTE;
const COARSEST_STEP = 5 * MINUTE;
const LEAST_MARGIN = 10;

/** @type {Map<string, number>} The ranges that were widened, each with its step. */
const widened = new Map();

export function linkIsResolved() {
  return Boolean(statedWindow()) && SIDES.every((key) => !get(key) || getSpan(key));
}

/**
 * What the daemon makes of a range, and how finely it keeps that time.
 * @param {import('./state.js').Query} range
 */
async function lookUp(range) {
  const { from, to, resolution_seconds: step } =
    await askJson({ path: 'v1/timeline', query: { ...range, limit: '0' } });
  return { span: { start: from, end: to }, step };
}

/**
 * A range within a rolled-up step would have none of its samples, or all of them.
 * @param {string} key @returns {Promise<Span|null>}
 */
async function resolveSide(key) {
  const stated = getSpan(key);
  if (!get(key) || (stated && lengthOf(stated) >= COARSEST_STEP)) return stated;
  const { span, step } = await lookUp({ range: get(key) }).catch((error) => {
    if (!stated) throw error;
    return { span: stated, step: 0 }; // The profile will tell of the trouble.
  });
  const exact = stated || span;
  if (step < 1 || lengthOf(exact) >= step) return exact;
  widened.set(rangeWord(widen(exact, step)), step);
  return widen(exact, step);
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

/** Empty unless a range on show is wider than its link said. */
export function wideningNote() {
  const step = SIDES.map((key) => widened.get(get(key))).find(Boolean);
  return step ? `samples of this age are kept in steps of ${duration(step)}, so the range was ` +
    'widened to the step that holds it' : '';
}
