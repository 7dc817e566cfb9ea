/** What the timeline's rows and the heat map share: axes, gaps, and dragging over a range. */
import { duration } from './amounts.js';
import { tick, timeTicks } from './axis.js';
import {
  beginPainting, canvas, clamp, element, fill, hideTooltip, make, showTooltip,
} from './dom.js';
import { get, getSpan } from './state.js';
import { WAITING_TYPES } from './source.js';
import { spanText } from './text.js';
import { themed } from './theme.js';
import { choose, chosenKey, isComparing } from './window.js';

/**
 * @typedef {import('./timeline.js').Timeline|import('./heat_map.js').HeatMap} Chart
 * @typedef {import('./text.js').Span} Span
 * @typedef {import('./dom.js').Painting} Painting
 * @typedef {{surface: HTMLCanvasElement, axis: HTMLElement, type: string, chart: Chart|null}} Plot
 *   A range that is chosen in it shows the profile of its `type`.
 */

/** @type {(id: string, type: string) => Plot} */
const makePlot = (id, type) =>
  ({ surface: canvas(id), axis: element(`${id}-axis`), type, chart: null });

export const plots = {
  cpu: makePlot('chart', ''), waits: makePlot('waits', 'offcpu'), memory: makePlot('memory', 'rss'),
};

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
  for (const gap of shown.gaps()) gaps.addPath(outlineOf(painting, shown, gap));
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

/** @param {Plot} plot */
function paintPlot({ surface, chart: shown }) {
  const painting = beginPainting(surface);
  const { context, width, height } = painting;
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

const paintCharts = () => Object.values(plots).forEach(paintPlot);

export function showCharts() {
  const { chart, surface } = plots.cpu;
  fill(element('x-axis'), ...chart ? timeTicks(chart.span, surface.clientWidth) : []);
  for (const plot of Object.values(plots)) {
    const ticks = plot.chart ? plot.chart.yTicks() : [];
    fill(plot.axis, ...ticks.map(([at, text]) => tick(text, 'bottom', at)));
  }
  paintCharts();
}

/** @param {HTMLElement} surface @param {Chart} shown @param {PointerEvent} event */
function under(surface, shown, event) {
  const { left, top, width, height } = surface.getBoundingClientRect();
  const bucket = shown.bucketAt(clamp((event.clientX - left) / width, 0, 0.99999),
    clamp((event.clientY - top) / height, 0, 1));
  const span = { start: bucket.time, end: Math.min(bucket.time + shown.step, shown.usage.to) };
  return { bucket, span };
}

/** @param {Plot} plot @param {PointerEvent} event */
function onMove({ surface, chart }, event) {
  if (!chart) return;
  const { bucket, span } = under(surface, chart, event);
  hovered = span;
  dragged = anchor &&
    { start: Math.min(anchor.start, span.start), end: Math.max(anchor.end, span.end) };
  const details = dragged ? [make('div', 'muted', duration(dragged.end - dragged.start))]
    : bucket.sampled_seconds ? chart.describe(bucket) : [make('div', 'muted', 'Not sampled')];
  showTooltip(event.clientX, event.clientY, make('b', '', spanText(dragged || span)), ...details);
  paintCharts();
}

/** Gives the range that was being dragged, if any. */
export function cancelDrag() {
  const range = dragged;
  anchor = dragged = hovered = null;
  hideTooltip();
  paintCharts();
  return range;
}

/** @param {Plot} plot */
function startPlot(plot) {
  const { surface } = plot;
  surface.addEventListener('pointerdown', (event) => {
    if (!plot.chart || event.button !== 0) return;
    surface.setPointerCapture(event.pointerId);
    anchor = under(surface, plot.chart, event).span;
    onMove(plot, event);
  });
  surface.addEventListener('pointermove', (event) => onMove(plot, event));
  surface.addEventListener('pointerup', () => {
    const range = cancelDrag();
    if (range) choose(range, { type: typeAfterDrag(plot) });
  });
  surface.addEventListener('pointerleave', cancelDrag);
  surface.addEventListener('pointercancel', cancelDrag);
}

/**
 * The second range of a comparison keeps the type of the first, and so do the kinds of waiting.
 * @param {Plot} plot
 */
function typeAfterDrag({ type }) {
  const isSecond = isComparing() && (get('range') || get('before'));
  const isWaiting = type === 'offcpu' && WAITING_TYPES.includes(get('type'));
  return isSecond || isWaiting ? get('type') : type;
}

export function startCharts() {
  new ResizeObserver(showCharts).observe(plots.cpu.surface);
  Object.values(plots).forEach(startPlot);
}
