/** Amounts, as people read them in the viewer and in an SVG. */

/** @typedef {{value: number, before: number}} Amount `before` is 0 outside a comparison. */

export const MINUTE = 60;
export const HOUR = 3600;
export const DAY = 86400;

/** @param {number} value */
export function count(value) {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** @param {number} value @param {string} noun */
export function counted(value, noun) {
  return `${count(value)} ${noun}${Math.round(value) === 1 ? '' : 's'}`;
}

/** @param {number} part @param {number} whole */
export function percent(part, whole, digits = 1) {
  const value = whole ? 100 * part / whole : 0;
  const least = 1 / 10 ** digits;
  return value > 0 && value < least / 2 ? `<${least}%` : `${value.toFixed(digits)}%`;
}

/**
 * Three significant digits at most.
 * @param {number} value
 */
export function short(value) {
  return value >= 1000 ? count(value) : String(Number(value.toPrecision(3)));
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds === 0) return '0 s';
  if (seconds < 0.001) return `${short(seconds * 1e6)} µs`;
  if (seconds < 0.9995) return `${short(seconds * 1e3)} ms`;
  if (seconds < 100) return `${short(seconds)} s`;
  if (seconds < HOUR) return `${short(seconds / MINUTE)} min`;
  return seconds < 2 * DAY ? `${short(seconds / HOUR)} h` : `${short(seconds / DAY)} d`;
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 4);
  return `${short(value / 1024 ** power)} ${['B', 'KB', 'MB', 'GB', 'TB'][power]}`;
}

/** Words for the amounts of one profile, or of one comparison. */
export class Measure {
  /**
   * @param {{unit: string, total: number, isComparison: boolean, frequency: number|null,
   *   fractions?: boolean}} about With a frequency, CPU samples show as the time they stand for.
   */
  constructor({ unit, total, isComparison, frequency, fractions }) {
    this.unit = unit;
    this.total = total;
    this.isComparison = isComparison;
    this.frequency = unit === 'samples' ? frequency : null;
    this.isCount = !this.frequency && unit !== 'microseconds' && unit !== 'bytes';
    this.fractions = fractions;
  }

  /**
   * A count comes without its unit.
   * @param {number} value
   */
  brief(value) {
    if (this.unit === 'bytes') return bytes(value);
    if (!this.isCount) return duration(value / (this.frequency || 1e6));
    const exact = Number(value.toFixed(6));
    return this.fractions && exact % 1 ? String(exact) : count(value);
  }

  /** @param {number} value */
  words(value) {
    const text = this.brief(value);
    if (!this.isCount) return text;
    return `${text} ${text === '1' && this.unit === 'samples' ? 'sample' : this.unit}`;
  }

  /** @param {Amount} amount */
  describe({ value, before }) {
    if (!this.isComparison) {
      const samples = this.frequency ? ` · ${counted(value, 'sample')}` : '';
      return `${percent(value, this.total, 2)} · ${this.words(value)}${samples}`;
    }
    if (!value && !before) return 'none';
    const ratio = `${value < before ? '−' : '+'}${percent(Math.abs(value - before), before)}`;
    const change = !before ? 'new' : !value ? 'vanished' : ratio;
    return `${this.brief(before)} → ${this.words(value)} (${change})`;
  }

  /** @param {Amount} amount */
  difference({ value, before }) {
    if (Math.abs(value - before) < 1e-6) return '0';
    return `${value > before ? '+' : '−'}${this.brief(Math.abs(value - before))}`;
  }
}
