/** How far the profile can be trusted, and what doctor advises. */
import { count, counted, percent } from './amounts.js';
import { askJson } from './api.js';
import { dialog, element, fill, make, onClick } from './dom.js';
import { reasonOf } from './failures.js';
import { aboutSamples, otherSide } from './source.js';
import { sentence } from './text.js';

/**
 * @typedef {import('./stacks.js').Profile} Profile
 * @typedef {import('./stacks.js').Quality} Quality
 * @typedef {import('./api.js').Question} Question
 * @typedef {{name: string, status: string, detail: string, fix: string}} Check
 * @typedef {{problem: string, binary: string, comm: string, samples: number, share: number,
 *   runtime: string, why: string, fix: string}} Finding
 * @typedef {{text: string, noun: string, label: string, isFlawed: boolean,
 *   reasons: import('./stacks.js').Reasons}} Measure
 */

const GOOD_SHARE = 0.99;

/** @type {{quality: Quality, sides: [string, Question][]}|null} Each side has a heading. */
let shown = null;
/** Counts the times that the dialog was opened. */
let opening = 0;

/**
 * Both sides of a comparison together.
 * @param {Profile} profile
 */
function qualityOf({ quality, before }) {
  /** @type {(a: any, b: any) => any} */
  const add = (a, b) => typeof (a || b || 0) === 'number' ? (a || 0) + (b || 0)
    : Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, add(a[key], b[key])]));
  return /** @type {Quality|null} */ (before ? add(quality, before.quality) : quality);
}

/** @param {Quality} quality @returns {Measure[]} */
function measuresOf(quality) {
  /**
   * Rounded down, so that 100.0% means all.
   * @type {(good: number, bad: number) => {text: string, isFlawed: boolean}}
   */
  const share = (good, bad) => ({
    text: good + bad ? percent(Math.floor(1000 * good / (good + bad)), 1000) : '',
    isFlawed: good < GOOD_SHARE * (good + bad),
  });
  const missing = quality.samples_missing_frames;
  return [{
    ...share(quality.stacks_complete, quality.stacks_truncated),
    noun: 'stacks',
    label: 'complete',
    reasons: quality.truncated_reasons,
  }, {
    ...share(quality.frames_named, quality.frames_unnamed),
    noun: 'frames',
    label: 'named',
    reasons: quality.unnamed_reasons,
  }, {
    text: count(quality.samples_lost),
    isFlawed: quality.samples_lost > 0,
    noun: 'samples',
    label: 'lost',
    reasons: quality.lost_reasons,
  }, ...missing ? [{
    text: percent(Math.ceil(1000 * missing / quality.samples), 1000),
    isFlawed: share(quality.samples - missing, missing).isFlawed,
    noun: 'samples',
    label: 'lack runtime frames',
    reasons: quality.missing_reasons,
  }] : []];
}

/** @param {Profile|null} profile */
export function showQuality(profile) {
  const pill = element('quality');
  const quality = profile && qualityOf(profile);
  const [after, before] = [aboutSamples('doctor'), otherSide()];
  pill.hidden = !quality;
  shown = quality && {
    quality,
    sides: !before ? [['Advice', after]]
      : [['Advice on Before', aboutSamples('doctor', before)], ['Advice on After', after]],
  };
  if (!quality) return;
  const measures = measuresOf(quality).filter(({ text }) => text);
  pill.classList.toggle('flawed', measures.some(({ isFlawed }) => isFlawed));
  fill(pill, make('span', 'samples', `${counted(quality.samples, 'sample')} · `),
    measures.map(({ text, label }) => `${text} ${label}`).join(' · '));
}

/** @param {string} title @param {string} why @param {string} fix */
function advice(title, why, fix) {
  return make('div', 'finding', make('b', '', title), make('p', 'muted', sentence(why)),
    fix && make('p', 'fix', fix));
}

/** @param {{checks?: Check[], findings: Finding[]}} report Only the history has checks. */
function listAdvice({ checks = [], findings }) {
  const items = [
    ...findings.map(({ problem, runtime, binary, comm, share, why, fix }) => {
      const what = problem === 'missing' ? `missing ${runtime} frames` : problem;
      return advice(`${percent(share, 1)} ${what}: ${binary || comm}`, why, fix);
    }),
    ...checks.filter(({ status }) => status !== 'ok').map(({ name, detail, fix }) =>
      advice(sentence(name.replace(/_/g, ' ')).slice(0, -1), detail, fix)),
  ];
  return items.length ? items : [make('p', 'muted', 'No problems found.')];
}

async function open() {
  if (!shown) return;
  const openedIn = ++opening;
  fill(element('measures'), ...measuresOf(shown.quality).map((measure) =>
    make('div', measure.isFlawed ? 'flawed' : '', make('b', '', measure.text || '–'),
      `${measure.noun} ${measure.label}`,
      ...Object.entries(measure.reasons).map(([reason, number]) =>
        make('div', 'muted', `${count(number)} ${reason.replace(/_/g, ' ')}`)))));
  fill(element('advice'), make('h3', 'muted', 'Asking doctor…'));
  dialog('quality-dialog').showModal();
  const parts = await Promise.all(shown.sides.map(async ([heading, question]) =>
    make('section', '', make('h3', '', heading), ...await askJson(question)
      .then(listAdvice, (error) => [make('p', 'error', reasonOf(error))]))));
  if (openedIn === opening) fill(element('advice'), ...parts);
}

export function startQuality() {
  onClick('quality', open);
}
