/** What the timeline and the heat map share: axes, gaps, and choosing a range. */
import { DAY, duration } from './amounts.js';
import {
  beginPainting, canvas, clamp, element, fill, hideTooltip, make, showTooltip,
} from './dom.js';
import { getSpan } from './state.js';
import { clock, day, spanText, zoneOffset } from './text.js';
import { themed } from './theme.js';
import { choose, chosenKey, roundStep } from './window.js';

/**
 * @typedef {import('./timeline.js').Timeline|import('./heat_map.js').HeatMap} Chart
 * @typedef {import('./text.js').Span} Span
 * @typedef {import('./dom.js').Painting} Painting
 */

const TICK_SPACING = 96;
const surface = canvas('chart');

/** @type {Chart|null} */
let chart = null;
/** @type {Span|null} The bucket in which the drag began. */
let anchor = null;
/** @type {Span|null} */
let dragged = null;
/** @type {Span|null} */
let hovered = null;

/** @param {Painting} painting @param {Chart} shown @param {Span} range */
function outlineOf({ width, height, snap }, shown, range) {
  const path = new Path2D();
  for (const [x, y, across, tall] of shown.areasOf(range)) {
    const [left, top] = [snap(x * width), snap(y * height)];
    path.rect(left, top, Math.max(snap((x + across) * width) - left, 1),
      snap((y + tall) * height) - top);
  }
  return path;
}

/** @param {Painting} painting @param {Chart} shown */
function paintGaps(painting, shown) {
  const { context, width, height } = painting;
  const gaps = new Path2D();
  for (const { from, to } of shown.usage.gaps) {
    gaps.addPath(outlineOf(painting, shown, { start: from, end: to }));
  }
  context.save();
  context.clip(gaps);
  context.fillStyle = themed('card');
  context.fill(gaps);
  context.beginPath();
  for (let x = -height; x < width; x += 7) {
    context.moveTo(x, height);
    context.lineTo(x + height, 0);
  }
  context.strokeStyle = themed('line');
  context.stroke();
  context.restore();
}

/** @param {Painting} painting @param {Path2D} area @param {string} color */
function paintRange({ context, width, height }, area, color) {
  // The stroke is clipped to the outside, so that it does not show between adjoining parts.
  const outside = new Path2D(area);
  outside.rect(0, 0, width, height);
  context.save();
  context.globalCompositeOperation = 'destination-over';
  context.fillStyle = `${color}1c`;
  context.fill(area);
  context.globalCompositeOperation = 'source-over';
  context.clip(outside, 'evenodd');
  Object.assign(context, { lineWidth: 7, strokeStyle: themed('card') }).stroke(area);
  Object.assign(context, { lineWidth: 4, strokeStyle: color }).stroke(area);
  context.restore();
}

export function paintChart() {
  const painting = beginPainting(surface);
  const { context, width, height } = painting;
  const shown = chart;
  if (!shown) return;
  shown.paint(painting);
  paintGaps(painting, shown);
  const colors = { before: themed('before'), range: themed('accent') };
  const ranges = Object.entries(colors).flatMap(([key, color]) => {
    const range = dragged && key === chosenKey() ? dragged : getSpan(key);
    return range ? [{ area: outlineOf(painting, shown, range), color }] : [];
  });
  if (ranges.length) {
    const rest = new Path2D();
    ranges.forEach(({ area }) => rest.addPath(area));
    rest.rect(0, 0, width, height);
    context.fillStyle = `${themed('card')}50`;
    context.fill(rest, 'evenodd');
  }
  ranges.forEach(({ area, color }) => paintRange(painting, area, color));
  context.fillStyle = `${themed('text')}30`;
  if (hovered && !dragged) context.fill(outlineOf(painting, shown, hovered));
}

/** @param {string} text @param {'left'|'bottom'} side @param {number} at From 0 to 1. */
function tick(text, side, at) {
  const label = make('span', '', text);
  label.style[side] = `${100 * at}%`;
  return label;
}

/** @param {Span} span */
function timeTicks({ start, end }) {
  const width = surface.clientWidth;
  const step = roundStep((end - start) * TICK_SPACING / width);
  const offset = zoneOffset(start);
  const ticks = [];
  for (let i = Math.ceil((start + offset) / step); i * step - offset < end; i++) {
    const time = i * step - offset;
    const at = (time - start) / (end - start);
    const text = i * step % DAY ? clock(time, step) : day(time);
    if (at * width > 16 && (1 - at) * width > 24) ticks.push(tick(text, 'left', at));
  }
  return ticks;
}

/** @param {Chart|null} shown */
export function showChart(shown = chart) {
  chart = shown;
  const hasGaps = shown && shown.usage.gaps.length > 0;
  fill(element('x-axis'), ...shown ? timeTicks(shown.span) : []);
  fill(element('y-axis'),
    ...shown ? shown.yTicks().map(([at, text]) => tick(text, 'bottom', at)) : []);
  fill(element('series'), ...shown ? shown.legend() : [],
    hasGaps && make('span', '', make('span', 'swatch gap'), 'not sampled'));
  paintChart();
}

/** @param {Chart} shown @param {PointerEvent} event */
function under(shown, event) {
  const { left, top, width, height } = surface.getBoundingClientRect();
  const bucket = shown.bucketAt(clamp((event.clientX - left) / width, 0, 0.99999),
    clamp((event.clientY - top) / height, 0, 1));
  const span = { start: bucket.time, end: Math.min(bucket.time + shown.step, shown.usage.to) };
  return { bucket, span };
}

/** @param {PointerEvent} event */
function onMove(event) {
  if (!chart) return;
  const { bucket, span } = under(chart, event);
  hovered = span;
  dragged = anchor &&
    { start: Math.min(anchor.start, span.start), end: Math.max(anchor.end, span.end) };
  const details = dragged ? [make('div', 'muted', duration(dragged.end - dragged.start))]
    : bucket.sampled_seconds ? chart.describe(bucket) : [make('div', 'muted', 'Not sampled')];
  showTooltip(event.clientX, event.clientY, make('b', '', spanText(dragged || span)), ...details);
  paintChart();
}

function letGo() {
  anchor = dragged = hovered = null;
  hideTooltip();
  paintChart();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.key === 'Escape') return anchor ? letGo() : choose(null);
  if (!chart || !(event.key in chart.keySteps) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const { from, to, buckets } = chart.usage;
  const move = /** @type {Record<string, number>} */ (chart.keySteps)[event.key];
  const old = getSpan(chosenKey());
  if (!old) {
    const start = buckets[Math.max(buckets.length - 2, 0)].time;
    return choose({ start, end: Math.min(start + chart.step, to) });
  }
  const shift = event.shiftKey ? 0 : move;
  const moved = { start: old.start + shift, end: Math.min(old.end + move, to) };
  if (moved.end - moved.start > 0.001 && moved.end > from) choose(moved, true);
}

export function startChart() {
  new ResizeObserver(() => showChart()).observe(surface);
  surface.addEventListener('pointerdown', (event) => {
    if (!chart || event.button !== 0) return;
    surface.setPointerCapture(event.pointerId);
    anchor = under(chart, event).span;
    onMove(event);
  });
  surface.addEventListener('pointermove', onMove);
  surface.addEventListener('pointerup', () => {
    const range = dragged;
    letGo();
    if (range) choose(range);
  });
  surface.addEventListener('pointerleave', letGo);
  surface.addEventListener('pointercancel', letGo);
  surface.addEventListener('keydown', onKey);
}
