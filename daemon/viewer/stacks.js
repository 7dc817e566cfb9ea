/**
 * A profile, or a comparison, in the daemon's json format. Its stacks come sorted, so those under
 * one box of a flame graph are a run, whose amount is a difference of two running sums. No tree is
 * built.
 */
import { hash } from './catalog.js';
import { bytes, count, counted, duration, percent } from './text.js';

/**
 * @typedef {{name: string, kind: string, module?: string, file?: string}} Frame
 * @typedef {Record<string, number>} Reasons
 * @typedef {{samples: number, samples_lost: number, stacks_complete: number,
 *   stacks_truncated: number, frames_named: number, frames_unnamed: number,
 *   samples_missing_frames: number, missing_reasons: Reasons, samples_lost_host_wide: number,
 *   lost_reasons: Reasons, truncated_reasons: Reasons, unnamed_reasons: Reasons}} Quality
 * @typedef {{total: number, total_unfiltered: number, frequency: number|null,
 *   duration_seconds: number|null, range: import('./text.js').Span|null, quality: Quality,
 *   notes: string[]}} Side
 * @typedef {{name: string, flat_before: number, flat_after: number, cum_before: number,
 *   cum_after: number, significant: boolean}} Change
 * @typedef {Side & {type: string, title: string, unit: string, frames: Frame[], stacks: number[][],
 *   values: number[], before?: Side, before_values?: number[], scale?: number, changes?: Change[],
 *   significant_boxes?: [number, number][], summary?: string[],
 *   total_change?: {significant: boolean}}} Profile
 * @typedef {{first: number, end: number, depth: number, frame: number, parent: Box|null,
 *   children?: Box[]}} Box
 *   A run of stacks that agree in their first `depth` frames. The root's frame is -1.
 * @typedef {{value: number, before: number}} Amount
 */

const MAX_DEPTH = 2048;
const PLACE_DIGITS = 5;

/** @param {ArrayLike<number>} values */
function runningSums(values) {
  const sums = new Float64Array(values.length + 1);
  for (let i = 0; i < values.length; i++) sums[i + 1] = sums[i] + values[i];
  return sums;
}

/**
 * Each stack comes as the number of frames that it shares with the one before, and then the rest.
 * @param {number[][]} stacks
 */
function undoFrontCoding(stacks) {
  for (let i = 0; i < stacks.length; i++) {
    const coded = stacks[i];
    const stack = new Array(coded[0] + coded.length - 1);
    for (let depth = 0; depth < coded[0]; depth++) stack[depth] = stacks[i - 1][depth];
    for (let at = 1; at < coded.length; at++) stack[coded[0] + at - 1] = coded[at];
    stacks[i] = stack;
  }
}

export class Stacks {
  /** @param {Profile} profile @param {boolean} isReversed Stacks start at their leaves. */
  constructor(profile, isReversed) {
    undoFrontCoding(profile.stacks);
    this.profile = profile;
    this.frames = profile.frames;
    this.isReversed = isReversed;
    this.isComparison = Boolean(profile.before);
    this.befores = profile.before_values || new Float64Array(profile.values.length);
    this.sums = runningSums(profile.values);
    this.beforeSums = runningSums(this.befores);
    this.significant = new Set((profile.significant_boxes || [])
      .map(([stack, depth]) => stack * MAX_DEPTH + depth + 1));
    /** @type {Box} */
    this.root = { first: 0, end: profile.stacks.length, depth: 0, frame: -1, parent: null };
  }

  /**
   * Both sides of a comparison count, so that nothing vanishes.
   * @param {number} stack
   */
  extentBefore(stack) {
    return this.sums[stack] + this.beforeSums[stack];
  }

  /** @param {Box} box @returns {Amount} */
  amount({ first, end }) {
    return {
      value: this.sums[end] - this.sums[first],
      before: this.beforeSums[end] - this.beforeSums[first],
    };
  }

  /** @param {Box} box */
  endsAStack(box) {
    return box.first < box.end && this.profile.stacks[box.first].length === box.depth;
  }

  /** @param {Box} box */
  isSignificant(box) {
    return this.significant.has(box.first * MAX_DEPTH + box.depth);
  }

  /** @param {Box} parent */
  children(parent) {
    if (!parent.children) parent.children = this.findChildren(parent);
    return parent.children;
  }

  /** @param {Box} parent */
  findChildren(parent) {
    const { stacks } = this.profile;
    const { depth } = parent;
    /** @type {Box[]} */
    const found = [];
    for (let first = parent.first + Number(this.endsAStack(parent)); first < parent.end;) {
      const frame = stacks[first][depth];
      let last = first;
      // Strides grow until one passes the end of the run, and then shrink.
      for (let stride = 1, growing = true; stride > 0;) {
        if (last + stride < parent.end && stacks[last + stride][depth] === frame) last += stride;
        else growing = false;
        stride = growing ? stride * 2 : stride >> 1;
      }
      found.push({ first, end: last + 1, depth: depth + 1, frame, parent, children: undefined });
      first = last + 1;
    }
    return found;
  }

  /** @param {Box} box */
  nameOf(box) {
    return box.parent ? this.frames[box.frame].name : 'all';
  }

  /** @param {Box} box */
  digestOf(box) {
    const { name, kind } = this.frames[box.frame];
    return hash(name + kind).toString(36).padStart(PLACE_DIGITS, '0').slice(-PLACE_DIGITS);
  }

  /**
   * A word that finds the same box in another profile.
   * @param {Box} box @returns {string}
   */
  placeOf(box) {
    return box.parent ? this.placeOf(box.parent) + this.digestOf(box) : '';
  }

  /**
   * The box, or its nearest caller that this profile has.
   * @param {string} place
   */
  boxAt(place) {
    let box = this.root;
    for (let at = 0; at < place.length; at += PLACE_DIGITS) {
      const child = this.children(box).find((each) => place.startsWith(this.digestOf(each), at));
      if (!child) break;
      box = child;
    }
    return box;
  }

  /**
   * Each stack counts once, however many of its frames match.
   * @param {RegExp} pattern
   */
  search(pattern) {
    const { stacks, values } = this.profile;
    const frames = Uint8Array.from(this.frames, ({ name }) => Number(pattern.test(name)));
    const hits = stacks.map((stack) => Number(stack.some((frame) => frames[frame])));
    const value = hits.reduce((sum, hit, i) => sum + hit * values[i], 0);
    return { frames, value, hitSums: runningSums(hits) };
  }

  /** For each frame: the amount in it, and with all that it calls. */
  functions() {
    const { stacks, values } = this.profile;
    const self = new Float64Array(this.frames.length);
    const total = new Float64Array(this.frames.length);
    const countedIn = new Int32Array(this.frames.length).fill(-1);
    for (let i = 0; i < stacks.length; i++) {
      const stack = stacks[i];
      self[stack[this.isReversed ? 0 : stack.length - 1]] += values[i];
      for (let depth = 0; depth < stack.length; depth++) {
        if (countedIn[stack[depth]] !== i) total[stack[depth]] += values[i];
        countedIn[stack[depth]] = i;
      }
    }
    return { self, total };
  }

  /**
   * A function's own amounts, and those of its callers and callees.
   * @param {number} frame
   */
  around(frame) {
    const { stacks, values } = this.profile;
    /** @typedef {Amount & {countedIn: number}} Sum */
    const zero = () => ({ value: 0, before: 0, countedIn: -1 });
    const self = zero();
    const total = zero();
    /** @type {Map<number, Sum>[]} */
    const [callers, callees] = [new Map(), new Map()];
    const inwards = this.isReversed ? -1 : 1;
    /** @param {Sum} sum @param {number} i */
    const add = (sum, i) => {
      if (sum.countedIn === i) return;
      sum.countedIn = i;
      sum.value += values[i];
      sum.before += this.befores[i];
    };
    /** @param {Map<number, Sum>} sums @param {number} key */
    const entry = (sums, key) =>
      /** @type {Sum} */ (sums.get(key) || sums.set(key, zero()).get(key));
    stacks.forEach((stack, i) => {
      for (let at = stack.indexOf(frame); at >= 0; at = stack.indexOf(frame, at + 1)) {
        add(total, i);
        if (at - inwards in stack) add(entry(callers, stack[at - inwards]), i);
        add(at + inwards in stack ? entry(callees, stack[at + inwards]) : self, i);
      }
    });
    return { self, total, callers, callees };
  }

  /**
   * As in pprof, filters on stacks do not change what 100% is.
   * @param {number} value
   */
  share(value) {
    return percent(value, this.profile.total_unfiltered);
  }

  /**
   * In the profile's unit, with CPU samples as the time they stand for.
   * @param {number} value
   */
  measure(value) {
    const { unit, frequency, type } = this.profile;
    if (unit === 'microseconds') return duration(value / 1e6);
    if (unit === 'bytes') return bytes(value);
    return type === 'cpu' && frequency ? duration(value / frequency) : count(value);
  }

  /** @param {number} value */
  describe(value) {
    const samples = this.profile.unit === 'samples' ? ` · ${counted(value, 'sample')}` : '';
    return `${this.share(value)} · ${this.measure(value)}${samples}`;
  }

  /** @param {Amount} amount */
  difference({ value, before }) {
    if (Math.abs(value - before) < 1e-6) return '0';
    return `${value > before ? '+' : '−'}${this.measure(Math.abs(value - before))}`;
  }

  /** @param {Amount} amount */
  describeChange({ value, before }) {
    if (!value && !before) return 'none';
    const ratio = `${value < before ? '−' : '+'}${count(Math.abs(value / before - 1) * 100)}%`;
    const change = !before ? 'new' : !value ? 'gone' : ratio;
    return `${this.measure(before)} → ${this.measure(value)} (${change})`;
  }
}
