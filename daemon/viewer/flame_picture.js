/** Paints the tiles of a flame graph on a canvas. */
import { changeColor, frameColor } from './catalog.js';
import { roleInSearch, ROW_HEIGHT, shorten } from './flame_graph.js';
import { themed } from './theme.js';

/**
 * @typedef {import('./stacks.js').Stacks} Stacks
 * @typedef {import('./flame_graph.js').Tile} Tile
 * @typedef {object} Emphasis
 * @property {import('./flame_graph.js').Box} zoom
 * @property {import('./flame_graph.js').Matches|null} matches
 * @property {number} chosen A frame, or -1.
 */

const INK = '#1b1f24';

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
  colorsOf(tile, { matches }) {
    const { box, crowd } = tile;
    const { stacks, theme } = this;
    const plain = crowd ? theme.sliver : theme.neutral;
    if (matches && box.parent) {
      const role = roleInSearch(tile, matches);
      if (role === 'match') return [theme.match, '#fff'];
      return role ? [theme.holder, theme.text] : [plain, theme.muted];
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

  /**
   * @param {import('./dom.js').Painting} painting @param {Tile[]} row @param {number} y
   * @param {Emphasis} emphasis
   */
  paintRow({ context, snap }, row, y, emphasis) {
    context.font = `11px ${this.theme.mono}`;
    const letter = context.measureText('m').width;
    const isCaller = row[0].box.depth < emphasis.zoom.depth;
    for (const tile of row) {
      const [color, ink] = this.colorsOf(tile, emphasis);
      const left = snap(tile.x);
      const width = snap(tile.x + tile.width) - left - (tile.width > 4 ? 1 : 0);
      context.fillStyle = isCaller ? `${color}73` : color;
      context.fillRect(left, y, width, ROW_HEIGHT - 1);
      const cells = (width - 8) / letter;
      if (cells >= 3) {
        context.fillStyle = tile.crowd ? this.theme.muted : isCaller ? this.theme.text : ink;
        context.fillText(shorten(this.stacks.nameOf(tile), cells), left + 5, y + 12.5, width - 7);
      }
      if (!tile.crowd && tile.box.parent && tile.box.frame === emphasis.chosen) {
        context.strokeStyle = this.theme.text;
        context.lineWidth = 1.5;
        context.strokeRect(left + 0.75, y + 0.75, Math.max(tile.width - 2.5, 0.5),
          ROW_HEIGHT - 2.5);
      }
    }
  }
}
