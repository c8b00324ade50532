import { hostname } from 'node:os';
import { isFields } from '../core/rules/dialects.js';
import { quote } from '../core/rules/problems.js';
import { credentialsIn, exchange } from '../sources/http-request.js';
import { readText } from '../sources/rule-text.js';
import { parseText } from '../sources/syntax.js';

/** The release of Java Sentinel whose protocol is spoken. The dashboard picks its requests by it. */
export const PROTOCOL_VERSION = '1.8.9';
const TIMEOUT_MS = 5000;

export interface Machine {
  readonly app: string;
  readonly ip: string;
  readonly port: number;
}

/** Rejects unless the dashboard has accepted it. */
export async function sendHeartbeat(
  server: URL,
  machine: Machine,
  nowMs: number,
  closing: AbortSignal,
): Promise<void> {
  const reply = await exchange((signal) => post(server, machine, nowMs, signal), TIMEOUT_MS, closing);
  // A refusal has status 200 too.
  const result = await parseText(reply, 'json').catch(() => undefined);
  if (!isFields(result)) throw new Error('its reply to the heartbeat is not that of a Sentinel dashboard');
  if (result.code !== 0) throw new Error(`it refused the heartbeat: ${quote(result.msg)}`);
}

async function post(
  server: URL,
  { app, ip, port }: Machine,
  nowMs: number,
  signal: AbortSignal,
): Promise<string> {
  const reply = await fetch(`${server.origin}${server.pathname.replace(/\/$/, '')}/registry/machine`, {
    method: 'POST',
    headers: credentialsIn(server),
    body: new URLSearchParams({
      app,
      ip,
      port: String(port),
      hostname: hostname(),
      app_type: '0',
      v: PROTOCOL_VERSION,
      version: String(Math.floor(nowMs)),
    }),
    redirect: 'manual',
    signal,
  });
  if (!reply.ok) throw new Error(`it answered the heartbeat with status ${reply.status}`);
  return readText(reply.body ?? []);
}
