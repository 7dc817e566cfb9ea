/** One row of the timeline: CPU use, waiting threads or resident memory, as stacked bars. */
import { bytes, short } from './amounts.js';
import { clamp, tooltipRow } from './dom.js';
import { CPU_SERIES, groupColor, stateColor } from './series.js';
import { cpus } from './text.js';
import { themed } from './theme.js';
import { shownWindow } from './window.js';

/**
 * @typedef {import('./text.js').Span} Span
 * @typedef {import('./dom.js').Painting} Painting
 * @typedef {{seconds: number, bytes?: number}} Amount Memory has bytes in the place of seconds.
 * @typedef {Amount & {name: string}} Share
 * @typedef {Amount & {time: number, sampled_seconds: number, samples: number,
 *   lost_host_wide_seconds?: number, top: Share[]}} Bucket
 * @typedef {{type: string, from: number, to: number, step_seconds: number, top: Share[],
 *   resolution_seconds: number, gaps: {from: number, to: number}[], buckets: Bucket[]}} Usage
 *   The answer of /v1/timeline.
 * @typedef {[number, number, number, number]} Area Left, top, width and height, from 0 to 1.
 * @typedef {(level: number) => string} Wording
 */

/** @type {Wording} */
const threads = (level) => `${short(level)} thread${level === 1 ? '' : 's'}`;

/** @type {Record<string, {tick: Wording, words: Wording, colorOf: (name: string) => string}>} */
const KINDS = {
  cpu: { tick: (level) => `${short(level)} CPU`, words: cpus, colorOf: groupColor },
  offcpu: { tick: threads, words: threads, colorOf: stateColor },
  rss: { tick: bytes, words: bytes, colorOf: groupColor },
};

/**
 * A round number whose half is round too.
 * @param {number} value
 */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8].find((each) => each * power >= value) || 10);
}

/**
 * The parts of the span that the answer has no samples of.
 * @param {Usage} usage @param {Span} span @returns {Span[]}
 */
export function gapsWithin({ from, to, gaps }, { start, end }) {
  return [{ from: start, to: from }, ...gaps, { from: to, to: end }]
    .map((gap) => ({ start: Math.max(gap.from, start), end: Math.min(gap.to, end) }))
    .filter((gap) => gap.end - gap.start > 0.002);
}

export class Timeline {
  /** @param {Usage} usage */
  constructor(usage) {
    this.usage = usage;
    this.kind = KINDS[usage.type];
    this.step = usage.step_seconds;
    this.keySteps = { ArrowLeft: -this.step, ArrowRight: this.step };
    const peak = usage.buckets.reduce((most, bucket) => Math.max(most, this.level(bucket)), 0);
    const unit = usage.type === 'rss' ? 1024 ** Math.floor(Math.log2(peak || 1) / 10) : 1;
    this.top = unit * ceiling(peak / unit * 0.985 || 1);
    this.isEmpty = !peak;
  }

  /** What the width stands for. An old answer thus moves with the axis until the new one comes. */
  get span() {
    return shownWindow();
  }

  /**
   * A sliver of a bucket holds too few samples to stand for all of it.
   * @param {Bucket} bucket @param {Amount} [part]
   */
  level(bucket, part = bucket) {
    return part.bytes ?? part.seconds / Math.max(bucket.sampled_seconds, Math.min(this.step, 1));
  }

  gaps() {
    return gapsWithin(this.usage, this.span);
  }

  /** @returns {[number, string][]} From the bottom, at 0, to the top, at 1. */
  yTicks() {
    return this.isEmpty ? [] : [[1, this.kind.tick(this.top)]];
  }

  /** @param {number} x From 0 to 1. */
  bucketAt(x) {
    const { buckets } = this.usage;
    const { start, end } = this.span;
    const index = Math.floor((start + x * (end - start) - buckets[0].time) / this.step);
    return buckets[clamp(index, 0, buckets.length - 1)];
  }

  /** @param {Span} range @returns {Area[]} */
  areasOf({ start, end }, span = this.span) {
    const length = span.end - span.start;
    return [[(start - span.start) / length, 0, (end - start) / length, 1]];
  }

  /** @param {Bucket} bucket */
  describe(bucket) {
    const { words, colorOf } = this.kind;
    const lost = bucket.lost_host_wide_seconds;
    return [tooltipRow('Total', words(this.level(bucket))),
      ...lost ? [tooltipRow('Lost host-wide', words(this.level(bucket, { seconds: lost })))] : [],
      ...bucket.top.slice(0, CPU_SERIES).map((share) =>
        tooltipRow(share.name, words(this.level(bucket, share)), colorOf(share.name)))];
  }

  /** @param {Painting} painting */
  paint({ context, width, height, snap }) {
    const { span, usage: { top: leaders, buckets } } = this;
    const colors = [...leaders.map(({ name }) => this.kind.colorOf(name)), themed('others')];
    const scale = height / this.top;
    context.fillStyle = themed('line');
    for (const y of [0, height - 1]) context.fillRect(0, y, width, 1);
    for (const bucket of buckets) {
      const [[x, , across]] =
        this.areasOf({ start: bucket.time, end: bucket.time + this.step }, span);
      const left = snap(x * width);
      const barWidth = snap((x + across) * width) - left - (across * width >= 7 ? 1 : 0);
      let stacked = 0;
      colors.forEach((color, i) => {
        const bottom = snap(stacked * scale);
        const share = leaders[i] && bucket.top.find(({ name }) => name === leaders[i].name);
        if (share) stacked += this.level(bucket, share);
        else if (!leaders[i]) stacked = this.level(bucket);
        context.fillStyle = color;
        context.fillRect(left, height - bottom, barWidth, bottom - snap(stacked * scale));
      });
    }
  }
}
