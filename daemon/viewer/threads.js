/** A lane for each thread, coloured by state. Only the lanes in sight are painted. */
import { counted, duration } from './amounts.js';
import { Feed } from './api.js';
import { timeTicks } from './axis.js';
import {
  beginPainting, canvas, element, fill, hideTooltip, make, showMessage, showTooltip, swatch,
} from './dom.js';
import { failure } from './failures.js';
import { shorten } from './flame_graph.js';
import { stateColor } from './series.js';
import { encode, update } from './state.js';
import { aboutLanes, showsHistory } from './source.js';
import { clock } from './text.js';
import { themed } from './theme.js';

/**
 * @typedef {[number, number, string, number]} Slice Start and length in µs, state and stack.
 * @typedef {{pid: number, tid: number, comm: string, thread: string, slices: Slice[]}} Lane
 * @typedef {{from: number, to: number, threads: Lane[], stacks: number[][], names: string[]}} Lanes
 */

const LANE_HEIGHT = 18;
const FRAMES_SHOWN = 16;
/** A slice that is thinner than the pointer can still be pointed at. */
const REACH = 2;
const ROUNDING_MICROSECONDS = 2000;

const surface = canvas('lanes');
const scroller = element('lanes-scroller');
const feed = new Feed(element('threads'), takeLanes, (error) => {
  shown = null;
  showMessage('threads-message', failure('No threads', error));
});

/** @type {Lanes|null} */
let shown = null;

/** @param {Lanes} lanes */
function geometry({ from, to }) {
  const left = element('lanes-axis').offsetLeft - scroller.offsetLeft;
  return { left, scale: (surface.clientWidth - left) / ((to - from) * 1e6 || 1) };
}

export function paintLanes() {
  if (!shown) return;
  const { context, height, snap } = beginPainting(surface);
  const { left, scale } = geometry(shown);
  const first = Math.floor(scroller.scrollTop / LANE_HEIGHT);
  const lanes = shown.threads.slice(first, first + Math.ceil(height / LANE_HEIGHT) + 1);
  const [ink, well] = [themed('text'), themed('well')];
  /** @type {Map<string, string>} */
  const colors = new Map();
  context.font = `11px ${themed('mono')}`;
  const cells = (left - 8) / context.measureText('m').width;
  for (const [i, { tid, thread, slices }] of lanes.entries()) {
    const y = snap((first + i) * LANE_HEIGHT - scroller.scrollTop);
    context.fillStyle = ink;
    context.fillText(`${shorten(thread, cells - ` ${tid}`.length)} ${tid}`, 0, y + 12);
    context.fillStyle = well;
    context.fillRect(left, y + 1, surface.clientWidth - left, LANE_HEIGHT - 2);
    for (const [start, length, state] of slices) {
      if (!colors.has(state)) colors.set(state, stateColor(state));
      const x = snap(left + start * scale);
      context.fillStyle = colors.get(state) || ink;
      context.fillRect(x, y + 1, Math.max(snap(left + (start + length) * scale) - x, 1),
        LANE_HEIGHT - 2);
    }
  }
}

function arrange() {
  if (!shown) return;
  const axis = element('lanes-axis');
  const tall = Math.max(shown.threads.length * LANE_HEIGHT, scroller.clientHeight);
  surface.style.height = `${scroller.clientHeight}px`;
  element('lanes-extent').style.height = `${tall}px`;
  axis.style.width = `${surface.clientWidth - geometry(shown).left}px`;
  fill(axis, ...timeTicks({ start: shown.from, end: shown.to }, axis.clientWidth));
  paintLanes();
}

/**
 * The busiest process comes first, and its threads stay together.
 * @param {Lane[]} threads
 */
function sortLanes(threads) {
  /** @type {Map<number, number>} */
  const weights = new Map();
  for (const { pid, slices } of threads) {
    weights.set(pid, slices.reduce((sum, [, length, state]) =>
      sum + (['idle', 'sleeping', 'network'].includes(state) ? 0 : length), weights.get(pid) || 0));
  }
  return threads.filter(({ slices }) => slices.length).sort((a, b) =>
    Number(weights.get(b.pid)) - Number(weights.get(a.pid)) || a.pid - b.pid || a.tid - b.tid);
}

/** @param {Lanes} lanes */
function takeLanes(lanes) {
  shown = { ...lanes, threads: sortLanes(lanes.threads) };
  const states = new Set(shown.threads.flatMap(({ slices }) => slices.map(([, , state]) => state)));
  fill(element('lanes-legend'), make('span', '', counted(shown.threads.length, 'thread')),
    ...[...states].sort().map((state) => make('span', '', swatch(stateColor(state)), state)),
    make('span', '', swatch('var(--well)'), 'idle, or between samples'));
  showMessage('threads-message', shown.threads.length ? null
    : { title: 'No threads', detail: 'None that is selected ran or waited in this time.' });
  arrange();
}

/** @param {Lanes} lanes @param {MouseEvent} event */
function under(lanes, event) {
  const bounds = surface.getBoundingClientRect();
  const { left, scale } = geometry(lanes);
  const y = event.clientY - bounds.top + scroller.scrollTop;
  /** @type {Lane|undefined} */
  const lane = lanes.threads[Math.floor(y / LANE_HEIGHT)];
  const time = (event.clientX - bounds.left - left) / scale;
  /** @param {number} reach */
  const within = (reach) =>
    lane?.slices.find(([start, length]) => time >= start - reach && time < start + length + reach);
  return { lane, slice: within(0) || within(REACH / scale) };
}

/**
 * The whole time in this state. The history cuts a long wait into seconds.
 * @param {Slice[]} slices @param {Slice} slice
 */
function describeRun(slices, slice) {
  /** @param {number} i */
  const continues = (i) => slices[i - 1] && slices[i] && slices[i - 1][2] === slices[i][2] &&
    slices[i][0] - slices[i - 1][0] - slices[i - 1][1] <= ROUNDING_MICROSECONDS;
  let [first, last] = [slices.indexOf(slice), slices.indexOf(slice)];
  while (continues(first)) first--;
  while (continues(last + 1)) last++;
  const [start, end] = [slices[first][0], slices[last][0] + slices[last][1]];
  return { start: start / 1e6, text: `${slice[2]} for ${duration((end - start) / 1e6)}` };
}

/** @param {PointerEvent} event */
function onMove(event) {
  const lanes = shown;
  const { lane, slice } = lanes ? under(lanes, event) : { lane: undefined, slice: undefined };
  if (!lanes || !lane) return hideTooltip();
  const stack = slice ? lanes.stacks[slice[3]].map((name) => lanes.names[name]).reverse() : [];
  const run = slice && describeRun(lane.slices, slice);
  const more = stack.length - FRAMES_SHOWN;
  showTooltip(event.clientX, event.clientY, make('b', '', `${lane.thread} ${lane.tid}`),
    make('div', 'muted', `in ${lane.comm} ${lane.pid}`),
    slice && run && make('div', 'row', swatch(stateColor(slice[2])), run.text,
      make('span', 'muted', `from ${clock(lanes.from + run.start, 0.001)}`)),
    ...stack.slice(0, FRAMES_SHOWN).map((name) => make('div', 'frame', name)),
    more > 0 && make('div', 'muted', counted(more, 'more caller')));
}

/** @param {MouseEvent} event */
function openThread(event) {
  const lane = shown && under(shown, event).lane;
  if (!lane) return;
  update({
    ...showsHistory() && { type: 'wall' }, tab: '', zoom: '',
    only: encode({ pid: String(lane.pid), tid: String(lane.tid) }),
  });
}

/** @param {boolean} isWanted */
export function showThreads(isWanted) {
  element('threads').hidden = !isWanted;
  if (!isWanted) return feed.rest();
  feed.want(aboutLanes());
}

export function startThreads() {
  new ResizeObserver(arrange).observe(scroller, { box: 'border-box' });
  scroller.addEventListener('scroll', paintLanes);
  surface.addEventListener('pointermove', onMove);
  surface.addEventListener('pointerleave', hideTooltip);
  surface.addEventListener('click', openThread);
}
