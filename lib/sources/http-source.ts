import { defer, finalize, repeat } from 'rxjs';
import { z } from 'zod';
import { credentialsIn, withCause } from './http-request.js';
import { pause } from './pause.js';
import { formatOfFile } from './rule-file.js';
import type { RuleSource, SourceOptions } from './rule-source.js';
import { readText, refuseIfTooLarge } from './rule-text.js';
import { checkOptions, commonOptions, milliseconds } from './source-options.js';
import { textSource } from './text-source.js';
import { within } from './within.js';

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
      repeat({ delay: () => pause(options.intervalMs ?? 5000) }),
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
  private request: AbortController | undefined;

  constructor(
    private readonly url: URL,
    private readonly options: HttpSourceOptions,
  ) {}

  async poll(): Promise<string | Error> {
    const { timeoutMs = 2500 } = this.options;
    const request = (this.request = new AbortController());
    const result = await within(timeoutMs, this.fetchText(request.signal)).catch(withCause);
    // Drops whatever is left of a late, large or unwanted reply.
    request.abort();
    return result;
  }

  abort(): void {
    this.request?.abort();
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
    if (!reply.ok) throw new Error(`the server answered with status ${reply.status}`);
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
