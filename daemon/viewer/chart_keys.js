/** Choosing a range with the keyboard. */
import { cancelDrag, plots } from './chart.js';
import { clamp, onClick } from './dom.js';
import { getSpan } from './state.js';
import { choose, chosenKey, lengthOf } from './window.js';

/** @typedef {import('./chart.js').Chart} Chart */

const PAGES_IN_A_WINDOW = 10;

/** @param {Chart} chart @param {number} start */
function bucketFrom({ step, usage }, start) {
  return { start: Math.max(start, usage.from), end: Math.min(start + step, usage.to) };
}

/** @param {import('./chart.js').Plot} plot */
function choosePeak({ chart, type }) {
  if (!chart) return;
  const peak = chart.usage.buckets.reduce((best, each) =>
    chart.level(each) > chart.level(best) ? each : best);
  choose(bucketFrom(chart, peak.time), { type });
}

/**
 * In seconds; undefined for a key that moves nothing.
 * @param {Chart} chart @param {string} key @returns {number|undefined}
 */
function distanceOf({ keySteps, span }, key) {
  const page = Math.ceil(lengthOf(span) / PAGES_IN_A_WINDOW / keySteps.ArrowRight) *
    keySteps.ArrowRight;
  /** @type {Record<string, number>} */
  const distances = { ...keySteps, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity };
  return distances[key];
}

/** @param {import('./chart.js').Plot} plot @param {KeyboardEvent} event */
function onKey(plot, event) {
  const { chart, type } = plot;
  if (event.altKey || event.metaKey || event.ctrlKey) return;
  if (event.key === 'Escape') return cancelDrag() || choose(null);
  const distance = chart && distanceOf(chart, event.key);
  if (!chart || !distance) return;
  event.preventDefault();
  const { from, to, buckets } = chart.usage;
  const old = getSpan(chosenKey());
  if (!old) {
    const index = event.key === 'Home' ? 0 : Math.max(buckets.length - 2, 0);
    return choose(bucketFrom(chart, buckets[index].time), { type });
  }
  // At an edge it stops, and keeps its length.
  const least = event.shiftKey ? Math.min(chart.step - lengthOf(old), 0) : from - old.start;
  const move = clamp(distance, least, to - old.end);
  choose({ start: old.start + (event.shiftKey ? 0 : move), end: old.end + move }, {}, true);
}

export function startChartKeys() {
  const all = Object.values(plots);
  all.forEach((plot) => plot.surface.addEventListener('keydown', (event) => onKey(plot, event)));
  // The key P presses the button without taking the focus from a row.
  onClick('peak', () =>
    choosePeak(all.find(({ surface }) => surface === document.activeElement) || plots.cpu));
}
