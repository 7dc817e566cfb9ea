/** Asking the daemon. */
import { encode, refresh } from './state.js';

/** @typedef {{path: string, query: import('./state.js').Query}} Question */
/** @typedef {(signal: AbortSignal) => Promise<void>} Check */

export class Refusal extends Error {
  /** @param {string} message @param {number} status 0 if no answer came. */
  constructor(message, status) {
    super(message);
    this.status = status;
    /** Whether asking again may help. */
    this.mayPass = status < 400 || status === 429 || status >= 500;
  }
}

/** @param {Question} question @param {RequestInit} [options] */
export async function ask({ path, query }, options) {
  // Not a relative URL: fetch refuses those on a page whose address holds a password.
  const url = `${location.origin}${location.pathname}${path}?${encode(query)}`.replace(/\?$/, '');
  // No other origin can send this header, so it vouches for us where a browser does not.
  const headers = { 'X-Requested-With': 'ember' };
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new Refusal('no answer came: check that emberd, and emberctl web if you use it, ' +
      'are still running', 0);
  });
  if (response.ok) return response;
  const reason = (await response.text()).trim() || `the answer was HTTP ${response.status}`;
  throw new Refusal(reason, response.status);
}

/** @param {Question} question @param {RequestInit} [options] @returns {Promise<any>} */
export async function askJson(question, options) {
  return (await ask(question, options)).json();
}

/** @param {Question} question */
const keyOf = ({ path, query }) => `${path}?${encode(query)}`;

/** @type {Map<string, Promise<any>>} Each is for the first feed that wants it. */
const prefetched = new Map();

/** @param {Question} question */
export function prefetch(question) {
  const answer = askJson(question);
  answer.catch(() => {}); // The feed tells of that.
  prefetched.set(keyOf(question), answer);
}

/** @type {Feed[]} */
const feeds = [];

/** Asks every question again. */
export function reload() {
  feeds.forEach((feed) => feed.forget());
  refresh();
}

/** Keeps one part of the page supplied. Only the answer to its latest question gets through. */
export class Feed {
  /**
   * @param {HTMLElement} panel Is marked busy meanwhile.
   * @param {(answer: any, question: Question) => void} onAnswer
   * @param {(error: unknown) => void} onFailure
   */
  constructor(panel, onAnswer, onFailure) {
    this.panel = panel;
    this.onAnswer = onAnswer;
    this.onFailure = onFailure;
    this.key = '';
    this.pending = new AbortController();
    feeds.push(this);
  }

  /** Drops the present question, so that the next one is asked even if it is the same. */
  forget() {
    this.key = '';
    this.pending.abort();
  }

  /** Has no question for now. */
  rest() {
    if (!this.key && this.panel.getAttribute('aria-busy') !== 'true') return;
    this.forget();
    this.panel.setAttribute('aria-busy', 'false');
  }

  /**
   * Tells whether the question is a new one.
   * @param {Question} question
   * @param {Check} [check] Runs meanwhile. The answer waits for it, as it may change the question.
   */
  want(question, check) {
    const key = keyOf(question);
    if (key === this.key) return false;
    this.forget();
    this.key = key;
    this.fetch(question, check);
    return true;
  }

  /** @param {Question} question @param {Check} [check] */
  async fetch(question, check) {
    this.pending = new AbortController();
    const { signal } = this.pending;
    this.panel.setAttribute('aria-busy', 'true');
    const early = prefetched.get(this.key);
    prefetched.delete(this.key);
    try {
      const coming = early || askJson(question, { signal });
      await Promise.allSettled([coming, check?.(signal)]);
      const answer = await coming;
      if (!signal.aborted) this.onAnswer(answer, question);
    } catch (error) {
      if (!signal.aborted) this.onFailure(error);
    }
    if (!signal.aborted) this.panel.setAttribute('aria-busy', 'false');
  }
}
