/** Where the boxes of a flame graph lie, and how they are painted. */
import { changeColor, frameColor } from './catalog.js';
import { shorten } from './text.js';
import { themed } from './theme.js';

/**
 * @typedef {import('./stacks.js').Stacks} Stacks
 * @typedef {import('./stacks.js').Box} Box
 * @typedef {{box: Box, x: number, width: number, crowd: number}} Tile
 *   With a `crowd`, it stands for that many neighbours, each too narrow to see.
 * @typedef {object} Emphasis
 * @property {Box} zoom
 * @property {ReturnType<Stacks['search']>|null} matches
 * @property {number} chosen A frame, or -1.
 */

export const ROW_HEIGHT = 18;
const NARROWEST = 1.5;
const INK = '#1b1f24';

/** @param {Box} box @returns {Box} */
function copyOf({ first, end, depth, frame, parent }) {
  return { first, end, depth, frame, parent, children: undefined };
}

/**
 * The tiles of each row, from left to right.
 * @param {Stacks} stacks @param {Box} zoom @param {number} width
 */
export function layOut(stacks, zoom, width) {
  /** @type {Tile[][]} */
  const rows = [];
  const origin = stacks.extentBefore(zoom.first);
  const scale = width / (stacks.extentBefore(zoom.end) - origin || 1);

  for (let /** @type {Box|null} */ box = zoom; box; box = box.parent) {
    rows[box.depth] = [{ box, x: 0, width, crowd: 0 }];
  }
  for (let depth = zoom.depth; depth < rows.length; depth++) {
    /** @type {Tile[]} */
    const row = [];
    for (const parent of rows[depth].filter((tile) => !tile.crowd)) {
      for (const box of stacks.children(parent.box)) {
        const x = (stacks.extentBefore(box.first) - origin) * scale;
        const right = (stacks.extentBefore(box.end) - origin) * scale;
        const last = row[row.length - 1];
        const isNarrow = right - x < NARROWEST;
        if (isNarrow && last && last.crowd && last.box.parent === box.parent) {
          last.box.end = box.end;
          last.width = right - last.x;
          last.crowd++;
        } else {
          const own = isNarrow ? copyOf(box) : box; // A crowd's box grows.
          row.push({ box: own, x, width: right - x, crowd: Number(isNarrow) });
        }
      }
    }
    if (row.length) rows.push(row);
  }
  return rows;
}

export class Painter {
  /** @param {Stacks} stacks */
  constructor(stacks) {
    this.stacks = stacks;
    /** @type {string[]} */
    this.frameColors = new Array(stacks.frames.length);
    this.theme = Object.fromEntries(['neutral', 'sliver', 'match', 'holder', 'text', 'muted',
      'mono'].map((name) => [name, themed(name)]));
  }

  /**
   * The fill and the ink.
   * @param {Tile} tile @param {Emphasis} emphasis
   */
  colorsOf({ box, crowd }, { matches }) {
    const { stacks, theme } = this;
    const plain = crowd ? theme.sliver : theme.neutral;
    if (matches && box.parent) {
      if (!crowd && matches.frames[box.frame]) return [theme.match, '#fff'];
      // Shows the way to matches that are too narrow to see.
      const holds = matches.hitSums[box.end] > matches.hitSums[box.first];
      return holds && !this.isAboveMatch(box, matches.frames)
        ? [theme.holder, theme.text] : [plain, theme.muted];
    }
    if (crowd || !box.parent) return [plain, theme.text];
    if (stacks.isComparison) {
      const { value, before } = stacks.amount(box);
      return stacks.isSignificant(box)
        ? [changeColor((value - before) / Math.max(value, before)), INK] : [plain, theme.text];
    }
    if (!this.frameColors[box.frame]) {
      const { kind, name } = stacks.frames[box.frame];
      this.frameColors[box.frame] = frameColor(stacks.profile.type, kind, name);
    }
    return [this.frameColors[box.frame], INK];
  }

  /** @param {Box} box @param {Uint8Array} matching */
  isAboveMatch(box, matching) {
    for (let caller = box.parent; caller; caller = caller.parent) {
      if (matching[caller.frame]) return true;
    }
    return false;
  }

  /**
   * @param {import('./dom.js').Painting} painting @param {Tile[]} row @param {number} y
   * @param {Emphasis} emphasis
   */
  paintRow(painting, row, y, emphasis) {
    const { context, snap } = painting;
    context.font = `11px ${this.theme.mono}`;
    const letter = context.measureText('m').width;
    const isCaller = row[0].box.depth < emphasis.zoom.depth;
    for (const tile of row) {
      const [color, ink] = this.colorsOf(tile, emphasis);
      const left = snap(tile.x);
      const width = snap(tile.x + tile.width) - left - (tile.width > 4 ? 1 : 0);
      context.fillStyle = isCaller ? `${color}73` : color;
      context.fillRect(left, y, width, ROW_HEIGHT - 1);
      const limit = Math.floor((width - 8) / letter);
      if (limit >= 3) {
        const name = tile.crowd ? `${tile.crowd} narrow frames` : this.stacks.nameOf(tile.box);
        context.fillStyle = tile.crowd ? this.theme.muted : isCaller ? this.theme.text : ink;
        context.fillText(shorten(name, limit), left + 5, y + 12.5, width - 7);
      }
      if (!tile.crowd && tile.box.parent && tile.box.frame === emphasis.chosen) {
        this.outline(painting, tile, y);
      }
    }
  }

  /** @param {import('./dom.js').Painting} painting @param {Tile} tile @param {number} y */
  outline({ context, snap }, tile, y) {
    context.strokeStyle = this.theme.text;
    context.lineWidth = 1.5;
    context.strokeRect(snap(tile.x) + 0.75, y + 0.75, Math.max(tile.width - 2.5, 0.5),
      ROW_HEIGHT - 2.5);
  }
}
