/** Saving the profile on screen, in any of the daemon's formats. */
import { ask } from './api.js';
import { shownCapture } from './captures.js';
import { catalog } from './catalog.js';
import { button, dialog, element, fill, input, make, onClick, say } from './dom.js';
import { reasonOf } from './failures.js';
import { describeAsked } from './filters.js';
import { get } from './state.js';
import { sourceName } from './source.js';
import { localStamp } from './text.js';

/** @typedef {{profile: import('./stacks.js').Profile, asked: import('./api.js').Question}} Offer */

/** @type {Record<string, string>} */
const USES = {
  folded: 'For flamegraph.pl and grep',
  svg: 'A flame graph to pass on',
  pprof: 'For go tool pprof',
  otlp: 'For OpenTelemetry',
  speedscope: 'For speedscope',
  trace: 'Threads over time, for Perfetto',
  json: 'For scripts',
  dot: 'A call graph, for Graphviz',
  top: 'A table of functions, as text',
  'perf-script': 'For FlameScope and Firefox Profiler',
  ember: 'Lossless, for emberctl render',
};
const TITLED_FORMATS = ['svg', 'top', 'dot', 'speedscope'];
const LONGEST_NAME_PART = 60;
const BLOB_LIFE_MILLISECONDS = 60000;

/** @type {Offer|null} */
let offered = null;

/** @param {Offer|null} offer Null also while the page waits for another profile. */
export function offerDownloads(offer) {
  offered = offer;
  dialog('download-dialog').close();
  input('open-download').disabled = !offer;
}

/** @param {string} text */
function fileNamePart(text) {
  return text.replace(/[^\p{L}\p{N}._]+/gu, '-').slice(0, LONGEST_NAME_PART).replace(/^-|-$/g, '');
}

/** @param {Offer} offer @param {import('./catalog.js').Format} format */
async function save({ profile, asked }, format) {
  const { range } = profile;
  const query =
    { ...asked.query, format: format.name, reverse: '', 'front-coded': '', 'own-frames': '' };
  const source = sourceName();
  const selections = [shownCapture()?.scope, describeAsked(asked.query)];
  const whose = [...new Set(selections)].flatMap((words) => words ? [words] : []);
  if (format.name === 'svg') {
    Object.assign(query, { inverted: get('icicle'), reverse: asked.query.reverse });
  }
  if (TITLED_FORMATS.includes(format.name)) {
    Object.assign(query, { title: `${profile.title} of ${[source, ...whose].join(', ')}` });
  }
  const stamp = range ? localStamp(range.start).slice(0, 19).replace(/[-:]/g, '') : '';
  const stem = ['ember', source.replace(/.*\//, ''), ...whose,
    profile.before ? 'diff' : profile.type, stamp].map(fileNamePart).filter(Boolean).join('-');
  const bytes = await (await ask({ path: asked.path, query })).arrayBuffer();
  const link = make('a', '');
  link.href = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  link.download = `${stem}${format.ending}`;
  link.click();
  setTimeout(URL.revokeObjectURL, BLOB_LIFE_MILLISECONDS, link.href);
}

/** @param {Offer} offer @param {import('./catalog.js').Format} format */
function choice(offer, format) {
  const made = button('', async () => {
    made.disabled = true;
    await save(offer, format).then(() => dialog('download-dialog').close(),
      (error) => say('download-error', reasonOf(error)));
    made.disabled = false;
  }, make('b', '', format.name), make('span', 'muted', USES[format.name] || format.ending));
  made.value = format.name;
  return made;
}

export function startDownloads() {
  onClick('open-download', () => {
    const offer = offered;
    if (!offer) return;
    const formats = catalog.formats.filter(({ compares }) => compares || !offer.profile.before);
    fill(element('formats'), ...formats.map((format) => choice(offer, format)));
    say('download-error', '');
    dialog('download-dialog').showModal();
  });
}
