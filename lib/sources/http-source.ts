import { defer, finalize, repeat } from 'rxjs';
import { z } from 'zod';
import { credentialsIn, exchange } from './http-request.js';
import { pause } from './pause.js';
import { formatOfFile } from './rule-file.js';
import { asError, type RuleSource, type SourceOptions } from './rule-source.js';
import { readText, refuseIfTooLarge } from './rule-text.js';
import { checkOptions, commonOptions, milliseconds } from './source-options.js';
import { textSource } from './text-source.js';

type HeaderFields = Readonly<Record<string, string>>;

export interface HttpSourceOptions extends SourceOptions {
  /** The time from the end of one request to the start of the next. Default 5000. */
  readonly intervalMs?: number;
  /** The time allowed for a whole reply. Default 2500. */
  readonly timeoutMs?: number;
  /** Sent with each request. A function is asked each time, for tokens that expire. */
  readonly headers?: HeaderFields | (() => HeaderFields | Promise<HeaderFields>);
  /** Takes the text of the rules out of a reply that wraps it. */
  readonly unwrap?: (body: string) => string;
}

const FIRST_RETRY_MS = 1000;

const callback = z.custom((value) => typeof value === 'function', 'must be a function');
const httpOptions = {
  ...commonOptions,
  intervalMs: milliseconds.optional(),
  timeoutMs: milliseconds.optional(),
  headers: z.union([z.record(z.string(), z.string()), callback], 'must all be text').optional(),
  unwrap: callback.optional(),
};

/** Rules from a URL, which is polled. Its credentials and query never appear in a message. */
export function httpSource(address: string | URL, options: HttpSourceOptions = {}): RuleSource {
  const url = URL.canParse(String(address)) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) throw new TypeError('httpSource needs an http or https URL');
  checkOptions('httpSource', httpOptions, options);

  const texts = defer(() => {
    const poller = new Poller(url, options);
    return defer(() => poller.poll()).pipe(
      repeat({ delay: () => pause(poller.nextWaitMs()) }),
      finalize(() => poller.abort()),
    );
  });
  return textSource(texts, {
    ...options,
    format: options.format ?? formatOfFile(url.pathname),
    name: options.name ?? url.origin + url.pathname,
  });
}

class Poller {
  private cached: { readonly etag: string | null; readonly text: string } | undefined;
  private readonly closing = new AbortController();

  constructor(
    private readonly url: URL,
    private readonly options: HttpSourceOptions,
  ) {}

  poll(): Promise<string | Error> {
    const { timeoutMs = 2500 } = this.options;
    return exchange((signal) => this.fetchText(signal), timeoutMs, this.closing.signal).catch(asError);
  }

  /** Until the first reply the app runs without these rules, so it does not sit out a long interval. */
  nextWaitMs(): number {
    const { intervalMs = 5000 } = this.options;
    return this.cached ? intervalMs : Math.min(intervalMs, FIRST_RETRY_MS);
  }

  abort(): void {
    this.closing.abort();
  }

  private async fetchText(signal: AbortSignal): Promise<string> {
    const { url, options } = this;
    const reply = await fetch(url.origin + url.pathname + url.search, {
      headers: await this.headers(),
      // A redirect would hand the headers, which may be tokens, to whichever host it names.
      redirect: options.headers ? 'manual' : 'follow',
      signal,
    });
    if (reply.status === 304 && this.cached) return this.cached.text;
    if (!reply.ok) {
      const hint = reply.headers.has('location')
        ? ', a redirect, which is not followed when headers is set'
        : '';
      throw new Error(`the server answered with status ${reply.status}${hint}`);
    }
    refuseIfTooLarge(Number(reply.headers.get('content-length')));
    const body = await readText(reply.body ?? []);
    const text: unknown = options.unwrap ? options.unwrap(body) : body;
    if (typeof text !== 'string') throw new Error('unwrap found no text in the reply');
    this.cached = { etag: reply.headers.get('etag'), text };
    return text;
  }

  private async headers(): Promise<Headers> {
    const { headers: given = {} } = this.options;
    const headers = credentialsIn(this.url);
    if (this.cached?.etag) headers.set('if-none-match', this.cached.etag);
    for (const [name, value] of Object.entries(typeof given === 'function' ? await given() : given)) {
      try {
        headers.set(name, value);
      } catch {
        // The original error quotes the value.
        throw new Error(`the header ${JSON.stringify(name)} is not valid in HTTP`);
      }
    }
    return headers;
  }
}
