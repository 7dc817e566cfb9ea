/** The upper panel: which time range it shows, and how. */
import { DAY, duration } from './amounts.js';
import { Feed, reasonOf, reload } from './api.js';
import { paintChart, showChart, startChart } from './chart.js';
import { button, dialog, element, input, onClick, press, showMessage } from './dom.js';
import { selector } from './filters.js';
import { HEAT_STEP, HeatMap, LONGEST_HEAT_MAP } from './heat_map.js';
import { get, getSpan, update } from './state.js';
import { localStamp } from './text.js';
import { SERIES, Timeline } from './timeline.js';
import {
  chosenKey, isComparing, LENGTHS, noteResolved, now, resolved, roundStep, spanQuery,
  windowLength, windowQuery,
} from './window.js';

const MAX_BARS = 320;
const SHORTEST_WINDOW = 2;
const LONGEST_WINDOW = 90 * DAY;
const GROUPINGS = ['comm', 'pid', 'thread', 'unit', 'container', 'pod', 'cgroup', 'service'];
const NO_CHOICE = { range: '', before: '', compare: '', capture: '', zoom: '' };

const panel = element('time');
const feed = new Feed(panel, showUsage, (error) => showTrouble({
  title: 'No timeline', detail: reasonOf(error), failed: true, remedy: ['Try again', reload],
}));

let paintedRanges = '';

/** @param {number} length */
function suitsHeatMap(length) {
  return !(length > LONGEST_HEAT_MAP + 1);
}

function wantsHeatMap() {
  return get('view') === 'heat' && suitsHeatMap(windowLength());
}

/** @param {import('./dom.js').Message} message */
function showTrouble(message) {
  showChart(null);
  showMessage('time-message', message);
}

/** @param {import('./timeline.js').Usage} usage */
function showUsage(usage) {
  noteResolved({ start: usage.from, end: usage.to });
  if (wantsHeatMap() && usage.step_seconds > HEAT_STEP) {
    showTrouble({
      title: 'Too old for a heat map',
      detail: `Samples of this age are kept in steps of ${duration(usage.step_seconds)}.`,
      remedy: ['Show the timeline', () => update({ view: '' })],
    });
    return;
  }
  panel.classList.toggle('heat', wantsHeatMap());
  showMessage('time-message', null);
  showChart(wantsHeatMap() ? new HeatMap(usage) : new Timeline(usage));
}

function hint() {
  if (!isComparing()) {
    return get('range') ? 'Drag to choose another range' : 'Drag over a spike to see what ran';
  }
  return chosenKey() === 'before' ? 'Drag to choose the range before'
    : 'Drag to choose the range after';
}

export function showTimePanel() {
  const isHeat = wantsHeatMap();
  const query = windowQuery();
  const length = windowLength();
  const step = isHeat ? HEAT_STEP : length > 0 && roundStep(length / MAX_BARS);
  feed.want({
    path: 'v1/timeline',
    query: {
      ...query,
      ...selector(),
      by: GROUPINGS.includes(get('by')) ? get('by') : '',
      limit: String(isHeat ? 0 : SERIES),
      step: step ? `${step * 1000}ms` : '',
    },
  });
  press(element('show-timeline'), !isHeat);
  press(element('show-heat'), isHeat);
  press(element('compare'), isComparing());
  const pressed = !query.to && LENGTHS.includes(query.last) ? query.last : 'Custom';
  for (const each of element('lengths').children) press(each, each.textContent === pressed);
  input('by').value = get('by');
  input('zoom-in').disabled = !getSpan('range');
  input('later').disabled = !query.to;
  element('time-hint').textContent = hint();
  element('time-hint').className = isComparing() ? `asking ${chosenKey()}` : '';
  const ranges = `${get('range')} ${get('before')}`;
  if (ranges !== paintedRanges) paintChart();
  paintedRanges = ranges;
}

/** @param {number} middle @param {number} length */
function around(middle, length) {
  const end = Math.min(middle + length / 2, now());
  return spanQuery({ start: end - length, end });
}

/** @param {number} shift In windows. @param {number} factor */
function move(shift, factor) {
  if (!resolved) return;
  const { start, end } = resolved;
  const length = end - start;
  update(around(start + (0.5 + shift) * length, Math.min(length * factor, LONGEST_WINDOW)));
}

function zoomToSelection() {
  const range = getSpan('range');
  if (!range) return;
  const length = Math.max(1.25 * (range.end - range.start), SHORTEST_WINDOW);
  update(around((range.start + range.end) / 2, length));
}

function showHeatMap() {
  const range = getSpan('range');
  if (wantsHeatMap()) update({ view: '' });
  else if (suitsHeatMap(windowLength())) update({ view: 'heat' });
  else if (!range && !windowQuery().to) update({ view: 'heat', last: '5m', from: '' });
  else if (resolved) {
    const middle = range ? (range.start + range.end) / 2 : resolved.end - LONGEST_HEAT_MAP / 2;
    update({ view: 'heat', ...around(middle, LONGEST_HEAT_MAP) });
  }
}

/** @param {string} length */
function showLast(length) {
  const isSame = windowQuery().last === length;
  update({ ...isComparing() ? {} : NO_CHOICE, last: length, from: '', to: '' });
  if (isSame) reload();
}

function startWindowDialog() {
  const [from, to] = [input('window-from'), input('window-to')];
  /** @param {HTMLInputElement} field */
  const timeIn = (field) => new Date(field.value).getTime() / 1000;
  const check = () =>
    to.setCustomValidity(timeIn(to) > timeIn(from) ? '' : 'The end must come after the start.');
  onClick('open-window', () => {
    const { start, end } = resolved || { start: now() - LONGEST_HEAT_MAP, end: now() };
    from.value = localStamp(start).slice(0, 19);
    to.value = localStamp(end).slice(0, 19);
    check();
    dialog('window-dialog').showModal();
  });
  dialog('window-dialog').addEventListener('input', check);
  dialog('window-dialog').addEventListener('submit', () => update({
    ...get('compare') ? {} : NO_CHOICE, ...spanQuery({ start: timeIn(from), end: timeIn(to) }),
  }));
}

export function startTimePanel() {
  startChart();
  startWindowDialog();
  element('lengths').prepend(...LENGTHS.map((length) => Object.assign(
    button('', () => showLast(length), length), { title: `The last ${length}, up to now` })));
  onClick('show-timeline', () => update({ view: '' }));
  onClick('show-heat', showHeatMap);
  onClick('compare', () => update(isComparing()
    ? { compare: '', before: '' } : { compare: 'before', capture: '' }));
  onClick('earlier', () => move(-0.5, 1));
  onClick('later', () => move(0.5, 1));
  onClick('zoom-out', () => move(0, 3));
  onClick('zoom-in', zoomToSelection);
  element('by').addEventListener('change', () => update({ by: input('by').value, zoom: '' }));
}
