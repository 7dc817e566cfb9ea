/** The distribution of events' sizes, such as the lengths of waits or of system calls. */
import { count, counted, Measure, percent } from './amounts.js';
import { Feed } from './api.js';
import { element, fill, make, showMessage } from './dom.js';
import { failure } from './failures.js';
import { stackFilters } from './filters.js';
import { aboutSamples } from './source.js';

/**
 * @typedef {{unit: string, exact: boolean, count: number, p50: number, p99: number, max: number,
 *   buckets: {low: number, count: number, mean: number}[]}} Distribution
 */

const feed = new Feed(element('histogram'), takeDistribution,
  (error) => showMessage('histogram-message', failure('No histogram', error)));

/**
 * One for each doubling of the size, the empty ones between them too.
 * @param {Distribution['buckets']} buckets
 */
function doublings(buckets) {
  /** @param {{low: number}} bucket */
  const powerOf = ({ low }) => low < 1 ? -1 : Math.floor(Math.log2(low));
  const first = powerOf(buckets[0]);
  const rows = Array.from({ length: powerOf(buckets[buckets.length - 1]) - first + 1 }, (_, i) =>
    ({ low: Math.floor(2 ** (first + i)), high: 2 ** (first + i + 1), events: 0, sum: 0 }));
  for (const bucket of buckets) {
    rows[powerOf(bucket) - first].events += bucket.count;
    rows[powerOf(bucket) - first].sum += bucket.count * bucket.mean;
  }
  return rows;
}

/** @param {Distribution} distribution */
function takeDistribution({ unit, exact, count: events, p50, p99, max, buckets }) {
  showMessage('histogram-message', buckets.length ? null : { title: 'No events' });
  if (!buckets.length) return;
  const measure = new Measure({ unit, total: 0, isComparison: false, frequency: null });
  const rows = doublings(buckets);
  const tallest = Math.max(...rows.map((row) => row.events));
  const total = rows.reduce((sum, row) => sum + row.sum, 0);
  const figures = Object.entries({ median: p50, p99, largest: max })
    .map(([name, size]) => `${name} ${measure.words(size)}`);
  element('histogram-figures').textContent = [counted(events, 'event'), ...figures,
    exact ? 'counted exactly' : 'estimated from samples'].join(' · ');
  fill(element('histogram-rows'), ...rows.map((row) => {
    const bar = make('td', 'column');
    bar.style.setProperty('--share', String(row.events / tallest));
    return make('tr', '', make('td', '', `${measure.brief(row.low)} – ${measure.brief(row.high)}`),
      make('td', 'number', count(row.events)), make('td', 'number', percent(row.sum, total)), bar);
  }));
}

/** @param {boolean} isWanted */
export function showHistogram(isWanted) {
  element('histogram').hidden = !isWanted;
  if (!isWanted) return feed.rest();
  feed.want(aboutSamples('profile', { ...stackFilters(), format: 'hist', json: '1' }));
}
