/** The program's own tables: formats, profile types, and the colours of its SVG flame graphs. */
import { askJson } from './api.js';

/**
 * @typedef {{name: string, ending: string, compares: boolean}} Format
 * @typedef {{name: string, title: string, has_sizes: boolean,
 *   colors: Record<string, string[]>}} ProfileType
 */

export const catalog = {
  /** @type {Format[]} */ formats: [],
  /** @type {ProfileType[]} */ types: [],
  /** @type {string[]} From vanished to new. */ changes: [],
};

export async function loadCatalog() {
  Object.assign(catalog, await askJson({ path: 'viewer/catalog.json', query: {} }));
}

/**
 * FNV-1a.
 * @param {string} text
 */
export function hash(text) {
  let value = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 0x1000193);
  return value >>> 0;
}

/** @param {string} type @param {string} kind @param {string} [name] Varies the shade. */
export function frameColor(type, kind, name) {
  const { colors } = catalog.types.find((each) => each.name === type) || catalog.types[0];
  const shades = colors[kind] || colors.native;
  return shades[name ? (hash(name) >>> 8) % shades.length : 0];
}

/** @param {number} change From -1 to 1. */
export function changeColor(change) {
  return catalog.changes[Math.round((change + 1) / 2 * (catalog.changes.length - 1))];
}
