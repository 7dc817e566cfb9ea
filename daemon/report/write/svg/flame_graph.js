/**
 * The flame graph of both the viewer and the SVG: layout, keys, labels and search. Each of the two
 * brings its data and paints the tiles. The data is a list of sorted stacks, so those under one box
 * are a run, whose amount is a difference of two running sums.
 */
import { counted, percent } from './amounts.js';

/**
 * @typedef {{name: string, kind: string, module?: string, file?: string}} Frame
 * @typedef {{first: number, end: number, depth: number, frame: number, parent: Box|null,
 *   children?: Box[]}} Box
 *   A run of stacks that agree in their first `depth` frames. The root's frame is -1.
 * @typedef {{box: Box, x: number, width: number, crowd: number}} Tile
 *   With a `crowd`, it stands for that many neighbours, each too narrow to see.
 * @typedef {{frames: Uint8Array, hitSums: Float64Array, isValid: boolean}} Matches
 *   Which frames match, and how many of the stacks before each one do.
 * @typedef {object} Source
 * @property {Frame[]} frames
 * @property {number[]} values Of each stack.
 * @property {ArrayLike<number>} befores
 * @property {import('./amounts.js').Measure} measure
 * @property {(parent: Box) => Box[]} findChildren
 * @property {(matching: Uint8Array) => ArrayLike<number>} findHits 1 for a stack with such a frame.
 */

export const ROW_HEIGHT = 18;
/** @type {Record<string, string>} */
export const KIND_NAMES = { jit: 'JIT', root: 'process or group' };
const SHORTEST_TAIL = 7;
/** At the top level: the words before a qualified name, a template or a list of parameters. */
const RETURN_TYPE = /^(?:(?!\S*\boperator\b)[^ (]+ )+(?=\(_*\)::|[^ (]+(?:::|\(|>$))/;
/** Names whose dots qualify nothing: of files, and of units. */
const FILE_NAME =
  /\+0x[0-9a-f]+$|\.(so|py|[cm]?js|rb|php|pl|lua)\b|^[^A-Z]+\.(service|scope|slice)$/;
/** A dot before a number or a compiler's suffix is part of the own name. */
const QUALIFIER_END = /::|(?!^)\/|\.(?!.*\/|\d|(?:cold|constprop|isra|llvm|lto_priv|part)\b)/g;

/** @param {ArrayLike<number>} values */
function runningSums(values) {
  const sums = new Float64Array(values.length + 1);
  for (let i = 0; i < values.length; i++) sums[i + 1] = sums[i] + values[i];
  return sums;
}

/** @param {Tile[]} tiles @returns {Tile|undefined} */
export const widest = (tiles) => [...tiles].sort((a, b) => b.width - a.width)[0];

export class FlameGraph {
  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    this.frames = source.frames;
    this.measure = source.measure;
    this.sums = runningSums(source.values);
    this.beforeSums = runningSums(source.befores);
    /** @type {Box} */
    this.root = { first: 0, end: source.values.length, depth: 0, frame: -1, parent: null };
  }

  /**
   * Both sides of a comparison count, so that nothing vanishes.
   * @param {number} stack
   */
  extentBefore(stack) {
    return this.sums[stack] + this.beforeSums[stack];
  }

  /** @param {Box} box */
  amount({ first, end }) {
    return {
      value: this.sums[end] - this.sums[first],
      before: this.beforeSums[end] - this.beforeSums[first],
    };
  }

  /** @param {Box} parent */
  children(parent) {
    if (!parent.children) parent.children = this.source.findChildren(parent);
    return parent.children;
  }

  /** @param {Tile} tile */
  nameOf({ box, crowd }) {
    if (crowd) return counted(crowd, 'narrow frame');
    return box.parent ? this.frames[box.frame].name : 'all';
  }

  /**
   * The tiles of each row, from left to right. The zoomed box and its callers span the width.
   * @param {Box} zoom @param {number} width @param {number} narrowest In pixels.
   */
  layOut(zoom, width, narrowest) {
    /** @type {Tile[][]} */
    const rows = [];
    const origin = this.extentBefore(zoom.first);
    const scale = width / (this.extentBefore(zoom.end) - origin || 1);

    for (let /** @type {Box|null} */ box = zoom; box; box = box.parent) {
      rows[box.depth] = [{ box, x: 0, width, crowd: 0 }];
    }
    for (let depth = zoom.depth; depth < rows.length; depth++) {
      /** @type {Tile[]} */
      const row = [];
      for (const parent of rows[depth].filter((tile) => !tile.crowd)) {
        for (const box of this.children(parent.box)) {
          const x = (this.extentBefore(box.first) - origin) * scale;
          const right = (this.extentBefore(box.end) - origin) * scale;
          const last = row[row.length - 1];
          const isNarrow = right - x < narrowest;
          if (isNarrow && last && last.crowd && last.box.parent === box.parent) {
            last.box.end = box.end;
            last.width = right - last.x;
            last.crowd++;
          } else {
            const own = isNarrow ? { ...box } : box; // A crowd's box grows.
            row.push({ box: own, x, width: right - x, crowd: Number(isNarrow) });
          }
        }
      }
      if (row.length) rows.push(row);
    }
    return rows;
  }

  /**
   * Where a click zooms to. For a crowd it is the caller, and from there the widest of the crowd.
   * @param {Tile} tile @param {Box} zoom
   */
  targetOf({ box, crowd }, zoom) {
    if (!crowd || !box.parent) return box;
    if (box.parent.depth > zoom.depth) return box.parent;
    /** @param {Box} each */
    const extent = (each) => this.extentBefore(each.end) - this.extentBefore(each.first);
    return this.children(box.parent)
      .filter(({ first, end }) => first >= box.first && end <= box.end)
      .reduce((best, each) => extent(each) > extent(best) ? each : best);
  }

  /**
   * A capital makes the search mind case. The text also matches as it stands, since names are full
   * of brackets.
   * @param {string} text @returns {Matches|null}
   */
  search(text) {
    if (!text) return null;
    const flags = /(^|[^\\])[A-Z]/.test(text) ? '' : 'i';
    const plain = new RegExp(text.replace(/[^\w\s]/g, '\\$&'), flags);
    const frames = Uint8Array.from(this.frames, ({ name }) => Number(plain.test(name)));
    let isValid = true;
    try {
      // As a pattern, "[lost]" would match nearly everything.
      const pattern = text.includes('[') && frames.includes(1) ? plain : new RegExp(text, flags);
      this.frames.forEach(({ name }, frame) => frames[frame] |= Number(pattern.test(name)));
    } catch (unfinished) {
      isValid = frames.includes(1);
    }
    return { frames, hitSums: runningSums(this.source.findHits(frames)), isValid };
  }

  /**
   * Each stack counts once, however many of its frames match.
   * @param {Matches|null} matches @param {Box} zoom @param {string} [prefix] For the amount.
   */
  describeMatches(matches, zoom, prefix = '') {
    if (!matches) return '';
    if (!holdsMatch(zoom, matches)) return matches.isValid ? 'No match' : 'Not a valid regex';
    const { values, befores, measure } = this.source;
    const sum = { value: 0, before: 0 };
    for (let i = zoom.first; i < zoom.end; i++) {
      const hit = matches.hitSums[i + 1] - matches.hitSums[i];
      sum.value += hit * values[i];
      sum.before += hit * befores[i];
    }
    if (measure.isComparison) return `${prefix}${measure.describe(sum)} matched`;
    const share = percent(sum.value, zoom.parent ? this.amount(zoom).value : measure.total, 2);
    return `${prefix}${share}${zoom.parent ? ' of the zoom' : ''} matched`;
  }
}

/** @param {Box} box @param {Matches} matches */
export const holdsMatch = ({ first, end }, { hitSums }) => hitSums[end] > hitSums[first];

/**
 * A trail leads to each match, which may be out of sight or too narrow to see.
 * @param {Tile} tile @param {Matches|null} matches
 */
export function roleInSearch({ box, crowd }, matches) {
  if (!matches || !holdsMatch(box, matches)) return '';
  if (!crowd && matches.frames[box.frame]) return 'match';
  for (let caller = box.parent; caller; caller = caller.parent) {
    if (matches.frames[caller.frame]) return '';
  }
  return 'trail';
}

/**
 * Where an arrow key leads: along the row, to the caller, or to the widest callee.
 * @param {Tile[][]} rows @param {Tile} tile @param {string} key @param {boolean} isIcicle
 */
export function neighbour(rows, tile, key, isIcicle) {
  const { depth, parent } = tile.box;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step) return rows[depth][rows[depth].indexOf(tile) + step];
  if ((key === 'ArrowUp') === isIcicle) return rows[depth - 1]?.find(({ box }) => box === parent);
  return widest((rows[depth + 1] || []).filter(({ box }) => box.parent === tile.box));
}

/** @param {Frame} frame */
export function describeOrigin({ kind, module, file }) {
  return [KIND_NAMES[kind] || kind, module !== '[kernel]' && (file || module)].filter(Boolean)
    .join(' · ');
}

/**
 * Splits off the offset that tells unnamed frames apart, so that shortening can spare it.
 * @param {string} name
 */
function splitOffset(name) {
  const at = name.search(/\+0x[0-9a-f]+$/);
  return at > 0 ? [name.slice(0, at), name.slice(at)] : [name, ''];
}

/**
 * The name with all that is in brackets blanked out, so that patterns see only its top level.
 * @param {string} name
 */
function topLevel(name) {
  if (!/[<([{]/.test(name)) return name;
  let depth = 0;
  return name.replace(/\boperator[-<=>]+|[^]/g, (part) => {
    if (depth && '>)]}'.includes(part)) depth--;
    const shown = depth ? '_'.repeat(part.length) : part;
    if ('<([{'.includes(part)) depth++;
    return shown;
  });
}

/** @param {string} whole From topLevel(). */
const returnTypeLength = (whole) => whole.includes(' ') && RETURN_TYPE.exec(whole)?.[0].length || 0;

/**
 * What follows each namespace, package or class in a name, and where.
 * @param {string} name
 */
function separators(name) {
  const whole = topLevel(name);
  const start = returnTypeLength(whole);
  const [word] = whole.slice(start).split(' ');
  const isFile = FILE_NAME.test(word);
  return [...word.matchAll(QUALIFIER_END)]
    .filter(({ 0: text, index = 0 }) => index + text.length < word.length &&
      (text !== '.' || (index > 0 && !isFile)))
    .map(({ 0: text, index = 0 }) => ({ text, at: start + index }));
}

/**
 * Splits off the end that tells a function from its siblings: its own name, or an offset.
 * @param {string} name
 */
export function splitOwnName(name) {
  const last = separators(name).filter(({ text }) => text !== '/').pop();
  return last?.at ? [name.slice(0, last.at), name.slice(last.at)] : splitOffset(name);
}

/** @param {string} name @param {number} room */
function withoutReturnType(name, room) {
  return name.length > room ? name.slice(returnTypeLength(topLevel(name))) : name;
}

/**
 * "shop::Basket<…>::add", if the whole does not fit.
 * @param {string} name @param {number} room
 */
function withoutArguments(name, room) {
  if (name.length <= room || !name.includes('<')) return name;
  const [scope, own] = splitOwnName(name);
  return own ? scope.replace(/<.{2,}>/, '<…>') + own : name;
}

/**
 * Drops namespaces and packages from the left until the rest fits, since the end says the most.
 * @param {string} name @param {number} room
 */
function withoutQualifiers(name, room) {
  if (name.length <= room) return name;
  const rests = separators(name).map(({ text, at }) => `…${name.slice(at + text.length)}`);
  return rests.find((rest) => rest.length <= room) || rests.pop() || name;
}

/**
 * The label of a box, or '' if it has no room for one.
 * @param {string} name @param {number} cells An East Asian letter takes two.
 */
export function shorten(name, cells) {
  if (cells < 3) return '';
  const width = Math.floor(cells);
  const bare = withoutReturnType(name, width);
  const brief = width < SHORTEST_TAIL ? bare
    : withoutQualifiers(withoutArguments(bare, width), width);
  const [head, offset] = splitOffset(brief);
  const [text, tail] = cells >= offset.length + 6 ? [head, offset] : [brief, ''];
  const room = width - tail.length;
  const letters = Array.from(text);
  let used = 0;
  const cut = letters.findIndex((letter, index) => {
    used += letter >= '\u2e80' ? 2 : 1;
    return used > room - (index + 1 < letters.length ? 1 : 0);
  });
  return (cut < 0 ? letters.join('') : `${letters.slice(0, cut).join('')}…`) + tail;
}
