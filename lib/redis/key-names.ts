import { createHash } from 'node:crypto';
import { keyText } from '../core/keys/key-text.js';

/** Part of each rule's digest. A release that stores counters another way raises it, and so starts new ones. */
const FORMAT = 1;
const DIGEST_LENGTH = 10;

/** The names of one rule's keys: `prefix{resource}rule:key`. The braces keep a resource on one shard. */
export class KeyNames {
  /** What all of the resource's keys start with. */
  readonly home: string;
  private readonly counters: string;
  private readonly warmths: string;

  constructor(prefix: string, resource: string, rule: string) {
    const digest = createHash('sha256').update(`${FORMAT} ${rule}`).digest('base64url');
    this.home = `${prefix}{${keyText(resource).replace(/[%{}]/g, encodeURIComponent)}}`;
    this.counters = `${this.home}${digest.slice(0, DIGEST_LENGTH)}:`;
    this.warmths = `${this.home}${digest.slice(0, DIGEST_LENGTH)}+`;
  }

  counter(key: string): string {
    return this.counters + key;
  }

  warmth(key: string): string {
    return this.warmths + key;
  }
}
