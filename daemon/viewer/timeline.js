/** CPU use as bars, stacked by the busiest groups. */
import { short } from './amounts.js';
import { button, clamp, make, swatch, tooltipRow } from './dom.js';
import { narrowing } from './filters.js';
import { update } from './state.js';
import { cpus } from './text.js';
import { themed } from './theme.js';

/**
 * @typedef {import('./text.js').Span} Span
 * @typedef {import('./dom.js').Painting} Painting
 * @typedef {{name: string, seconds: number}} Share
 * @typedef {{time: number, sampled_seconds: number, samples: number, seconds: number,
 *   lost_host_wide_seconds?: number, top: Share[]}} Bucket
 * @typedef {{from: number, to: number, step_seconds: number, seconds: number, top: Share[],
 *   gaps: {from: number, to: number}[], buckets: Bucket[]}} Usage The answer of /v1/timeline.
 * @typedef {[number, number, number, number]} Area Left, top, width and height, from 0 to 1.
 */

export const SERIES = 6;

/** @type {Map<string, number>} A group keeps its colour while it stays among the busiest. */
let slots = new Map();

/** @param {Share[]} leaders */
function assignSlots(leaders) {
  const kept = new Map([...slots].filter(([name]) => leaders.some((each) => each.name === name)));
  for (const { name } of leaders.filter((each) => !kept.has(each.name))) {
    const taken = [...kept.values()];
    kept.set(name, [...Array(SERIES).keys()].filter((slot) => !taken.includes(slot))[0]);
  }
  slots = kept;
}

/** @param {string} name */
function colorOf(name) {
  return themed('series').split(' ')[slots.get(name) || 0];
}

/**
 * A sliver of a bucket holds too few samples to stand for all of it.
 * @param {Bucket} bucket @param {number} step
 */
function divisorOf(bucket, step) {
  return Math.max(bucket.sampled_seconds, Math.min(step, 1));
}

/**
 * A round number whose half is round too.
 * @param {number} value
 */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8].find((each) => each * power >= value) || 10);
}

export class Timeline {
  /** @param {Usage} usage */
  constructor(usage) {
    this.usage = usage;
    this.step = usage.step_seconds;
    /** What the width stands for. */
    this.span = { start: usage.from, end: usage.to };
    this.leaders = usage.top.slice(0, SERIES);
    this.top = ceiling(usage.buckets.reduce((most, bucket) =>
      Math.max(most, bucket.seconds / divisorOf(bucket, this.step)), 0) * 0.985 || 1);
    this.keySteps = { ArrowLeft: -this.step, ArrowRight: this.step };
    assignSlots(this.leaders);
  }

  /** @returns {[number, string][]} From the bottom, at 0, to the top, at 1. */
  yTicks() {
    return [[0, '0'], [0.5, short(this.top / 2)], [1, `${short(this.top)} CPU`]];
  }

  /** @param {number} x From 0 to 1. */
  bucketAt(x) {
    const { buckets, from, to } = this.usage;
    const index = Math.floor((from + x * (to - from) - buckets[0].time) / this.step);
    return buckets[clamp(index, 0, buckets.length - 1)];
  }

  /** @param {Span} range @returns {Area[]} */
  areasOf({ start, end }) {
    const length = this.span.end - this.span.start;
    return [[(start - this.span.start) / length, 0, (end - start) / length, 1]];
  }

  /** @param {Bucket} bucket */
  describe(bucket) {
    const divisor = divisorOf(bucket, this.step);
    const lost = bucket.lost_host_wide_seconds;
    return [tooltipRow('Total', cpus(bucket.seconds / divisor)),
      ...lost ? [tooltipRow('Lost host-wide', cpus(lost / divisor))] : [],
      ...bucket.top.slice(0, SERIES).map(({ name, seconds }) =>
        tooltipRow(name, cpus(seconds / divisor),
          slots.has(name) ? colorOf(name) : themed('others')))];
  }

  legend() {
    const named = this.leaders.reduce((sum, { seconds }) => sum + seconds, 0);
    const entries = this.leaders.map(({ name }) => {
      const only = narrowing(name);
      if (!only) return make('span', '', swatch(colorOf(name)), name);
      const entry = button('plain', () => update(only), swatch(colorOf(name)), name);
      entry.title = `Show only ${name}`;
      return entry;
    });
    return [...entries,
      this.usage.seconds - named > 1e-3 && make('span', '', swatch(themed('others')), 'others')];
  }

  /** @param {Painting} painting */
  paint({ context, width, height, snap }) {
    const colors = [...this.leaders.map(({ name }) => colorOf(name)), themed('others')];
    context.fillStyle = themed('line');
    for (const y of [0, Math.round(height / 2), height - 1]) context.fillRect(0, y, width, 1);
    for (const bucket of this.usage.buckets) {
      const [[x, , across]] = this.areasOf({ start: bucket.time, end: bucket.time + this.step });
      const left = snap(x * width);
      const barWidth = snap((x + across) * width) - left - (across * width >= 7 ? 1 : 0);
      const scale = height / this.top / divisorOf(bucket, this.step);
      let stacked = 0;
      colors.forEach((color, i) => {
        const bottom = snap(stacked * scale);
        const leader = this.leaders[i];
        const share = leader && bucket.top.find(({ name }) => name === leader.name);
        stacked = leader ? stacked + (share ? share.seconds : 0) : bucket.seconds;
        context.fillStyle = color;
        context.fillRect(left, height - bottom, barWidth, bottom - snap(stacked * scale));
      });
    }
  }
}
