/** A profile, or a comparison, in the daemon's json format, whose stacks come sorted. */
import { Measure } from './amounts.js';
import { hash } from './catalog.js';
import { FlameGraph } from './flame_graph.js';

/**
 * @typedef {import('./amounts.js').Amount} Amount
 * @typedef {import('./flame_graph.js').Box} Box
 * @typedef {import('./flame_graph.js').Frame} Frame
 * @typedef {Record<string, number>} Reasons
 * @typedef {{samples: number, samples_lost: number, stacks_complete: number,
 *   stacks_truncated: number, frames_named: number, frames_unnamed: number,
 *   samples_missing_frames: number, missing_reasons: Reasons, samples_lost_host_wide: number,
 *   lost_reasons: Reasons, truncated_reasons: Reasons, unnamed_reasons: Reasons}} Quality
 * @typedef {{total: number, total_unfiltered: number, frequency: number|null,
 *   duration_seconds: number|null, range: import('./text.js').Span|null,
 *   quality: Quality|null, notes: string[]}} Side
 * @typedef {{name: string, flat_before: number, flat_after: number, cum_before: number,
 *   cum_after: number, significant: boolean}} Change
 * @typedef {Side & {type: string, title: string, unit: string, frames: Frame[], stacks: number[][],
 *   values: number[], before?: Side, before_values?: number[], scale?: number, changes?: Change[],
 *   significant_boxes?: [number, number][], summary?: string[], charged?: number[],
 *   total_change?: {significant: boolean}}} Profile
 */

const MAX_DEPTH = 2048;
const PLACE_DIGITS = 5;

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

/** @param {number[][]} stacks @param {Box} box */
const endsAStack = (stacks, box) => box.first < box.end && stacks[box.first].length === box.depth;

/** @param {number[][]} stacks @param {Box} parent */
function findChildren(stacks, parent) {
  const { depth } = parent;
  /** @type {Box[]} */
  const found = [];
  for (let first = parent.first + Number(endsAStack(stacks, parent)); first < parent.end;) {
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

export class Stacks extends FlameGraph {
  /** @param {Profile} profile @param {boolean} isReversed Stacks start at their leaves. */
  constructor(profile, isReversed) {
    const { frames, stacks, values, unit } = profile;
    const isComparison = Boolean(profile.before);
    const frequency = profile.type === 'cpu' ? profile.frequency : null;
    undoFrontCoding(stacks);
    super({
      frames, values,
      befores: profile.before_values || new Float64Array(values.length),
      // As in pprof, filters on stacks do not change what 100% is.
      measure: new Measure({ unit, total: profile.total_unfiltered, isComparison, frequency }),
      findChildren: (parent) => findChildren(stacks, parent),
      findHits: (matching) => stacks.map((stack) => Number(stack.some((at) => matching[at]))),
    });
    this.profile = profile;
    this.isReversed = isReversed;
    this.isComparison = isComparison;
    this.significant = new Set((profile.significant_boxes || [])
      .map(([stack, depth]) => stack * MAX_DEPTH + depth + 1));
  }

  /** @param {Box} box */
  selfOf(box) {
    const { stacks, values } = this.profile;
    return !this.isReversed && endsAStack(stacks, box) ? values[box.first] : 0;
  }

  /** @param {Box} box */
  isSignificant(box) {
    return this.significant.has(box.first * MAX_DEPTH + box.depth);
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

  /** For each frame: the amount in it or charged to it, and with all that it calls. */
  functions() {
    const { stacks, values, charged } = this.profile;
    const self = new Float64Array(this.frames.length);
    const total = new Float64Array(this.frames.length);
    const countedIn = new Int32Array(this.frames.length).fill(-1);
    for (let i = 0; i < stacks.length; i++) {
      const stack = stacks[i];
      self[charged ? charged[i] : stack[this.isReversed ? 0 : stack.length - 1]] += values[i];
      for (let depth = 0; depth < stack.length; depth++) {
        if (countedIn[stack[depth]] !== i) total[stack[depth]] += values[i];
        countedIn[stack[depth]] = i;
      }
    }
    return { self, total };
  }

  /**
   * A function's own amounts, and those of its callers and callees. As in --peek, a function that
   * calls itself is neither.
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
      sum.before += this.source.befores[i];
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
    callers.delete(frame);
    callees.delete(frame);
    return { self, total, callers, callees };
  }
}
