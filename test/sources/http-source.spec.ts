import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener } from 'node:http';
import { inspect } from 'node:util';
import { httpSource } from '../../lib/sources/index.js';
import { afterTest, eventually, flowJson, following } from './support.js';

async function serve(answer: RequestListener) {
  const mock = { answer, requests: [] as IncomingMessage[], url: '', close: () => {} };
  const server = createServer((request, response) => {
    mock.requests.push(request);
    mock.answer(request, response);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  mock.url = `http://127.0.0.1:${(server.address() as any).port}/rules`;
  mock.close = () => server.close().closeAllConnections();
  afterTest(mock.close);
  return mock;
}

const sending =
  (body: string): RequestListener =>
  (_request, response) =>
    response.end(body);
const QUICK = { intervalMs: 5, timeoutMs: 20_000 };

describe('httpSource', () => {
  it('polls with its headers and the ETag, and reloads only on a change', async () => {
    let a = 1;
    const server = await serve((request, response) => {
      if (request.headers['if-none-match'] === `"${a}"`) response.writeHead(304).end();
      else response.setHeader('etag', `"${a}"`).end(flowJson({ a }));
    });
    const { limits, count } = await following(
      httpSource(server.url, { ...QUICK, headers: { 'x-token': 't' } }),
    );
    await eventually(() =>
      expect(server.requests[3]?.headers).toMatchObject({ 'if-none-match': '"1"', 'x-token': 't' }),
    );
    a = 2;
    await eventually(() => expect(limits()).toEqual({ a: 2 }));
    expect([count('rules'), count('fault')]).toEqual([2, 0]);
  });

  it('reads a bare YAML list out of a Nacos 3 reply, with a fresh token each time', async () => {
    const server = await serve(
      sending(JSON.stringify({ code: 0, data: { content: '- { resource: a, count: 3 }' } })),
    );
    let token = 0;
    const { limits, faults } = await following(
      httpSource(server.url, {
        ...QUICK,
        kind: 'flow',
        headers: async () => ({ accessToken: `${++token}` }),
        unwrap: (body) => JSON.parse(body).data?.content,
      }),
    );
    await eventually(() => expect(server.requests[1]?.headers.accesstoken).toBe('2'));
    server.answer = sending('{ "code": 20004, "data": null }');
    await eventually(() => expect(faults).toEqual(['unwrap found no text in the reply']));
    expect(limits()).toEqual({ a: 3 });
  });

  it.each<[string, RequestListener, RegExp]>([
    ['an error status', (_, response) => response.writeHead(404).end('[]'), /status 404/],
    ['an empty reply', sending(''), /empty/],
    ['a dropped connection', (request) => request.socket.destroy(), /the request failed: \w+/],
    [
      'a reply that breaks off',
      (request, response) => response.write('flow: []', () => request.socket.destroy()),
      /the request failed/,
    ],
    [
      'a reply announced as too large',
      (_, response) => response.writeHead(200, { 'content-length': 6e6 }).write('['),
      /5 MB/,
    ],
    ['a reply that grows too large', (_, response) => response.write(' '.repeat(6e6)), /5 MB/],
  ])('keeps its rules through %s, says so once, and recovers', async (_what, failure, message) => {
    const server = await serve(sending(flowJson({ a: 1 })));
    const { limits, faults, count } = await following(httpSource(server.url, QUICK));
    server.answer = failure;
    const before = server.requests.length;
    await eventually(() => expect(server.requests.length).toBeGreaterThan(before + 3));
    expect(faults).toEqual([expect.stringMatching(message)]);
    expect(limits()).toEqual({ a: 1 });
    server.answer = sending(flowJson({ a: 1 }));
    await eventually(() => expect(count('recovery')).toBe(1));
  });

  it('reads a wrapped text that has a byte-order mark', async () => {
    const server = await serve(sending(JSON.stringify({ content: `\uFEFF${flowJson({ a: 1 })}` })));
    const { limits } = await following(
      httpSource(server.url, { unwrap: (body) => JSON.parse(body).content }),
    );
    expect(limits()).toEqual({ a: 1 });
  });

  it('does not wait a long interval for its first rules', async () => {
    const server = await serve((_, response) => response.writeHead(503).end());
    const { limits } = await following(httpSource(server.url, { intervalMs: 600_000 }));
    server.answer = sending(flowJson({ a: 1 }));
    await eventually(() => expect(limits()).toEqual({ a: 1 }));
  });

  it('gives up on a reply that never ends, and asks again', async () => {
    const server = await serve((_, response) => response.write('['));
    const { faults } = await following(httpSource(server.url, { intervalMs: 5, timeoutMs: 200 }));
    await eventually(() => expect(server.requests.length).toBeGreaterThan(1));
    expect(faults).toEqual(['no whole reply within 200 ms']);
  });

  it('sends the URL’s credentials and query, and keeps them out of its reports', async () => {
    const server = await serve(sending('[]'));
    const url = `${server.url.replace('//', '//me:s3cret%40@')}?token=s3cret`;
    const { notices, faults } = await following(httpSource(url, QUICK));
    expect(server.requests[0]).toMatchObject({
      url: '/rules?token=s3cret',
      headers: { authorization: `Basic ${btoa('me:s3cret@')}` },
    });
    server.close();
    await eventually(() => expect(faults.at(-1)).toMatch(/ECONNREFUSED/));
    expect(notices.at(-1).source).toBe(server.url);
    expect(inspect(notices, { depth: 9 })).not.toContain('s3cret');
  });

  it('does not quote a header that it cannot send', async () => {
    const server = await serve(sending('[]'));
    const { faults } = await following(httpSource(server.url, { headers: { token: 's3\ncret' } }));
    expect(faults).toEqual(['the header "token" is not valid in HTTP']);
  });

  it('follows a redirect only when it has no headers to give away', async () => {
    const other = await serve(sending(flowJson({ a: 1 })));
    const server = await serve((_, response) => response.writeHead(302, { location: other.url }).end());
    const { faults } = await following(httpSource(server.url, { headers: { token: 't' } }));
    expect(faults).toEqual([expect.stringMatching(/status 302, a redirect/)]);
    expect(other.requests).toEqual([]);
    expect((await following(httpSource(server.url))).limits()).toEqual({ a: 1 });
  });

  it('drops its request when it is stopped', async () => {
    const server = await serve(() => {});
    const subscription = httpSource(server.url, { timeoutMs: 600_000 }).subscribe();
    await eventually(() => expect(server.requests).toHaveLength(1));
    subscription.unsubscribe();
    await eventually(() => expect(server.requests[0]!.socket.destroyed).toBe(true));
  });

  it('refuses a bad URL or option at once', () => {
    expect(() => httpSource('me:s3cret@config/rules')).toThrow(/^httpSource needs an http or https URL$/);
    expect(() => httpSource('http://127.0.0.1/', { intervalMs: 0 })).toThrow(/intervalMs must be 1 or more/);
  });
});
