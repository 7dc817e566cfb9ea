/** The stacks of crashes as a profile, so that they too have a flame graph. */

/**
 * @param {{from: number, to: number, notes: string[],
 *   events: import('./marks.js').Occurrence[]}} answer Of /v1/events.
 * @returns {import('./stacks.js').Profile}
 */
export function crashProfile({ from, to, notes, events }) {
  /** @type {Map<string, number>} By kind and name. No name holds a line break. */
  const frames = new Map();
  /** @type {Map<string, number>} By the frames' numbers, each before a comma. */
  const counts = new Map();
  /** @param {string} key */
  const numberOf = (key) => frames.get(key) ?? frames.set(key, frames.size).size - 1;
  for (const { comm, stack } of events) {
    const path = [`root\n${comm}`, ...stack.map((name) => `native\n${name}`)].map(numberOf);
    const key = `${path},`;
    counts.set(key, (counts.get(key) || 0) + 1);
  }
  const paths = [...counts.keys()].sort();
  return {
    type: 'crash', title: 'Crashes', unit: 'crashes', notes,
    total: events.length, total_unfiltered: events.length,
    frequency: null, duration_seconds: null, quality: null, range: { start: from, end: to },
    frames: [...frames.keys()].map((key) => key.split('\n'))
      .map(([kind, name]) => ({ kind, name })),
    // Front-coded, with nothing shared.
    stacks: paths.map((key) => [0, ...key.split(',').slice(0, -1).map(Number)]),
    values: paths.map((key) => counts.get(key) || 0),
  };
}
