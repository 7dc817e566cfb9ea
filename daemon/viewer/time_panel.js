/** The upper panel: CPU use, waiting and memory, on the one axis of the window. */
import { duration } from './amounts.js';
import { Feed } from './api.js';
import { plots, showCharts, startCharts } from './chart.js';
import { startChartKeys } from './chart_keys.js';
import { element, fill, input, make, onClick, press, say, showMessage, swatch } from './dom.js';
import { failure, reasonOf } from './failures.js';
import { selector } from './filters.js';
import { HEAT_STEP, HeatMap, LONGEST_HEAT_MAP } from './heat_map.js';
import { placeMarks, wantMarks } from './marks.js';
import { assignColors, CPU_SERIES, groupLegend, MEMORY_SERIES, stateColor } from './series.js';
import { get, getSpan, rangeWord, update } from './state.js';
import { Timeline } from './timeline.js';
import {
  chosenKey, isComparing, lengthOf, roundStep, shownWindow, widen, windowState,
} from './window.js';
import { showWindowControls, startWindowControls, windowAround } from './window_controls.js';

/** @typedef {import('./timeline.js').Usage} Usage */

const MAX_BARS = 240;
const STATE_COUNT = 9;
const GROUPINGS = ['comm', 'pid', 'thread', 'unit', 'container', 'pod', 'namespace', 'workload',
  'cgroup', 'service'];

const panel = element('time');
const cpuFeed = new Feed(panel, takeCpu, (error) => showTrouble(failure('No timeline', error)));
const waitsFeed = rowFeed('waits');
const memoryFeed = rowFeed('memory');

/** What the charts were last drawn for. */
let drawn = '';

/** @param {'waits'|'memory'} row */
function rowFeed(row) {
  /** @param {Usage|null} usage @param {string} trouble */
  const take = (usage, trouble) => {
    plots[row].chart = usage && new Timeline(usage);
    say(`${row}-trouble`, trouble);
    redraw();
  };
  return new Feed(element(`${row}-plot`), (usage) => take(usage, ''),
    (error) => take(null, reasonOf(error)));
}

const suitsHeatMap = () => lengthOf(shownWindow()) <= LONGEST_HEAT_MAP + 1;
const wantsHeatMap = () => get('view') === 'heat' && suitsHeatMap();

function showLegend() {
  const { cpu, waits, memory } = plots;
  const usages = [cpu, memory].flatMap(({ chart }) => chart ? [chart.usage] : []);
  const states = waits.chart ? waits.chart.usage.top : [];
  const hasGaps = Object.values(plots).some(({ chart }) => chart && chart.gaps().length);
  assignColors(usages.flatMap(({ top }) => top.map(({ name }) => name)));
  fill(element('series'),
    ...cpu.chart instanceof HeatMap ? cpu.chart.legend() : groupLegend(usages),
    hasGaps && make('span', '', make('span', 'swatch gap'), 'not sampled'));
  fill(element('states'), states.length > 0 && make('span', '', 'Waiting:'),
    ...states.map(({ name }) => make('span', '', swatch(stateColor(name)), name)));
}

export function redraw() {
  showLegend();
  showCharts();
  placeMarks();
}

/** @param {import('./dom.js').Message} message */
function showTrouble(message) {
  dropOtherRows();
  plots.cpu.chart = null;
  redraw();
  showMessage('time-message', message);
}

function dropOtherRows() {
  waitsFeed.rest();
  memoryFeed.rest();
  wantMarks(null);
  plots.waits.chart = plots.memory.chart = null;
}

/**
 * The other rows are asked for only now, so that they do not hold up the profile.
 * @param {Usage} usage @param {import('./api.js').Question} asked
 */
function takeCpu(usage, { path, query }) {
  const isHeat = wantsHeatMap();
  if (lengthOf(shownWindow()) < usage.resolution_seconds) {
    update(windowState(widen(shownWindow(), usage.resolution_seconds)), true);
    return;
  }
  if (isHeat && usage.step_seconds > HEAT_STEP) {
    showTrouble({
      title: 'Too old for a heat map',
      detail: `Samples of this age are kept in steps of ${duration(usage.step_seconds)}.`,
      remedy: ['Show the timeline', () => update({ view: '' })],
    });
    return;
  }
  panel.classList.toggle('heat', isHeat);
  showMessage('time-message', null);
  plots.cpu.chart = isHeat ? new HeatMap(usage) : new Timeline(usage);
  if (isHeat) {
    dropOtherRows();
  } else {
    // A process has a resident size, and its threads, CPUs and requests have none.
    const ofProcesses = { tid: '', cpu: '', thread: '', label: '', trace: '' };
    // Few waits are sampled in a second.
    const step = `${Math.max(usage.step_seconds, 1)}s`;
    waitsFeed.want(
      { path, query: { ...query, step, type: 'offcpu', by: 'state', limit: `${STATE_COUNT}` } });
    memoryFeed.want(
      { path, query: { ...query, ...ofProcesses, step, type: 'rss', limit: `${MEMORY_SERIES}` } });
    wantMarks({ range: query.range, ...selector() });
  }
  redraw();
}

/** @param {import('./dom.js').Message} message */
export function showNoTime(message) {
  cpuFeed.rest();
  showTrouble(message);
}

function hint() {
  if (!isComparing()) return '';
  if (!get('before') || !get('range')) {
    return get('before') || get('range') ? 'Drag over the range to compare it with'
      : 'Drag over the first range';
  }
  return `Drag to move ${chosenKey() === 'before' ? 'Before' : 'After'}`;
}

function showGrouping() {
  const other = /** @type {HTMLOptionElement} */ (element('by-other'));
  const menu = input('by');
  Object.assign(other, { value: get('by'), text: `By ${get('by')}` });
  menu.value = get('by'); // The first option that has this value.
  other.hidden = !other.selected;
}

export function showTimePanel() {
  const isHeat = wantsHeatMap();
  const span = shownWindow();
  const step = isHeat ? HEAT_STEP : roundStep(lengthOf(span) / MAX_BARS);
  cpuFeed.want({
    path: 'v1/timeline',
    query: {
      range: rangeWord(span),
      ...selector(),
      by: GROUPINGS.includes(get('by')) ? get('by') : '',
      limit: String(isHeat ? 0 : CPU_SERIES),
      step: `${step * 1000}ms`,
    },
  });
  press(element('show-timeline'), !isHeat);
  press(element('show-heat'), isHeat);
  press(element('compare'), isComparing());
  showWindowControls();
  showGrouping();
  element('time-hint').textContent = hint();
  element('time-hint').className = chosenKey();
  const wanted = `${rangeWord(span)} ${get('range')} ${get('before')}`;
  if (wanted !== drawn) redraw();
  drawn = wanted;
}

function toggleHeatMap() {
  const range = getSpan('range');
  const middle = range ? (range.start + range.end) / 2 : shownWindow().end - LONGEST_HEAT_MAP / 2;
  if (wantsHeatMap()) update({ view: '' });
  else update({ view: 'heat', ...suitsHeatMap() ? {} : windowAround(middle, LONGEST_HEAT_MAP) });
}

export function startTimePanel() {
  startCharts();
  startChartKeys();
  startWindowControls();
  onClick('show-timeline', () => update({ view: '' }));
  onClick('show-heat', toggleHeatMap);
  onClick('compare', () => update(isComparing()
    ? { compare: '', before: '', range: get('range') || get('before') }
    : { compare: 'before', capture: '' }));
  element('by').addEventListener('change', () => update({ by: input('by').value, zoom: '' }));
}
