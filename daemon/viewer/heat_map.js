/** CPU use within each second: a column is a second, read upwards in steps of 20 ms. */
import { count, MINUTE, short } from './amounts.js';
import { clamp, make, swatch, tooltipRow } from './dom.js';
import { host } from './host.js';
import { cpus } from './text.js';
import { themed } from './theme.js';
import { gapsWithin } from './timeline.js';

/**
 * @typedef {import('./timeline.js').Bucket} Bucket
 * @typedef {import('./timeline.js').Area} Area
 */

const ROWS = 50;
export const HEAT_STEP = 1 / ROWS;
export const LONGEST_HEAT_MAP = 5 * MINUTE;

/** @param {number} heat From 0 to 1. @param {number[][]} stops Red, green and blue. */
function blend(heat, stops) {
  const at = heat * (stops.length - 1);
  const low = Math.min(Math.floor(at), stops.length - 2);
  const mixed = stops[low].map((value, i) => value + (stops[low + 1][i] - value) * (at - low));
  return `rgb(${mixed.map(Math.round)})`;
}

/**
 * The CPUs that were busy in each cell. A sample counts in as many cells as its period covers.
 * Where a cell gets only one or two, a steady load still leaves single cells a sample short: at
 * 49 Hz, one in each second. No stall that short could be told from this, so such a cell is drawn
 * as its neighbours are.
 * @param {Bucket[]} buckets
 */
function levelsOf(buckets) {
  const samples = buckets.reduce((sum, bucket) => sum + bucket.samples, 0);
  const period = buckets.reduce((sum, bucket) => sum + bucket.seconds, 0) / (samples || 1);
  const covered = Math.max(Math.ceil(period / HEAT_STEP - 0.1), 1);
  const spread = Float64Array.from(buckets, (_, i) =>
    buckets.slice(i, i + covered).reduce((sum, { seconds }) => sum + seconds, 0) / covered);
  const isSparse = period > HEAT_STEP / 3;
  return spread.map((seconds, i) => {
    const around = isSparse ? Math.min(spread[i - 1] || 0, spread[i + 1] || 0) : 0;
    // Likewise a cell now and then catches a CPU twice.
    return Math.min(Math.max(seconds, Math.min(around, seconds + 1.1 * period)) / HEAT_STEP,
      host.cpus);
  });
}

export class HeatMap {
  /** @param {import('./timeline.js').Usage} usage */
  constructor(usage) {
    this.usage = usage;
    this.step = HEAT_STEP;
    this.span = { start: Math.floor(usage.from), end: Math.ceil(usage.to) };
    this.columns = this.span.end - this.span.start;
    this.levels = levelsOf(usage.buckets);
    // A few odd cells must not make all the others look cool.
    const busy = this.levels.filter(Boolean).sort();
    this.hottest = busy[Math.floor(busy.length * 0.995)] || 1;
    this.keySteps = { ArrowLeft: -1, ArrowRight: 1, ArrowDown: -HEAT_STEP, ArrowUp: HEAT_STEP };
  }

  /** @param {Bucket} bucket */
  level({ time }) {
    return this.levels[this.cellOf(time) - this.cellOf(this.usage.buckets[0].time)];
  }

  gaps() {
    return gapsWithin(this.usage, this.span);
  }

  /** @returns {[number, string][]} */
  yTicks() {
    return [[0, '0'], [0.5, '0.5 s'], [1, '1 s']];
  }

  /**
   * Counts from the bottom of the first column.
   * @param {number} time
   */
  cellOf(time) {
    return Math.round((time - this.span.start) * ROWS);
  }

  /** @param {number} x @param {number} y From 0 to 1. */
  bucketAt(x, y) {
    const { buckets } = this.usage;
    const row = Math.min(Math.floor((1 - y) * ROWS), ROWS - 1);
    const cell = Math.floor(x * this.columns) * ROWS + row;
    return buckets[clamp(cell - this.cellOf(buckets[0].time), 0, buckets.length - 1)];
  }

  /**
   * The top of one column, whole columns, and the bottom of one more.
   * @param {import('./text.js').Span} range @returns {Area[]}
   */
  areasOf({ start, end }) {
    const [first, last] = [this.cellOf(start), this.cellOf(end)];
    const [left, right] = [Math.floor(first / ROWS), Math.floor(last / ROWS)];
    /** @type {(column: number, across: number, low: number, high: number) => Area} */
    const area = (column, across, low, high) =>
      [column / this.columns, 1 - high / ROWS, across / this.columns, (high - low) / ROWS];
    if (left === right) return [area(left, 1, first - left * ROWS, last - left * ROWS)];
    return [area(left, 1, first - left * ROWS, ROWS), area(left + 1, right - left - 1, 0, ROWS),
      area(right, 1, 0, last - right * ROWS)].filter(([, , across, tall]) => across && tall);
  }

  /** @param {Bucket} bucket */
  describe(bucket) {
    return [tooltipRow('Samples', count(bucket.samples)),
      tooltipRow('Total', cpus(this.level(bucket)))];
  }

  legend() {
    const ramp = swatch(`linear-gradient(90deg, ${themed('heat').split(' ')})`);
    ramp.classList.add('ramp');
    return [make('span', '', '0', ramp, `${short(Math.round(this.hottest * 10) / 10)} CPU`)];
  }

  /** @param {import('./dom.js').Painting} painting */
  paint({ context, width, height, snap }) {
    const stops = themed('heat').split(' ')
      .map((hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
    const across = width / this.columns;
    const gap = Number(across >= 7);
    context.strokeStyle = themed('line');
    context.strokeRect(0.5, 0.5, width - 1, height - 1);
    for (const [i, { time }] of this.usage.buckets.entries()) {
      if (!this.levels[i]) continue;
      const cell = this.cellOf(time);
      const left = Math.floor(cell / ROWS) * across;
      const bottom = height * (1 - cell % ROWS / ROWS);
      context.fillStyle = blend(Math.min(this.levels[i] / this.hottest, 1), stops);
      context.fillRect(snap(left), snap(bottom), snap(left + across) - snap(left) - gap,
        snap(bottom - height / ROWS) - snap(bottom));
    }
  }
}
