import { once } from 'node:events';
import { createServer, request, type RequestOptions } from 'node:http';
import { text } from 'node:stream/consumers';
import { SentinelDashboardModule } from 'nestjs-sentinel/dashboard';
import { afterTest, startApp, until, type AppSetup } from '../support/app.js';

/** Takes heartbeats on loopback, as Sentinel's dashboard does. */
export async function mockDashboard() {
  const mock = { url: '', beats: [] as any[], reply: '{"success":true,"code":0,"msg":"success"}' };
  const server = createServer(async (incoming, response) => {
    const form = new URLSearchParams(await text(incoming));
    mock.beats.push({ to: `${incoming.method} ${incoming.url}`, ...Object.fromEntries(form) });
    response.end(mock.reply);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  afterTest(() => server.close().closeAllConnections());
  mock.url = `http://127.0.0.1:${(server.address() as any).port}`;
  return mock;
}

/** An app that has sent the mock its first heartbeat, and the means to send it the dashboard's commands. */
export async function startLinked(setup: AppSetup = {}, options: object = {}) {
  const dashboard = await mockDashboard();
  const ours = SentinelDashboardModule.forRoot({ server: dashboard.url, app: 'shop', port: 0, ...options });
  const app = await startApp({ ...setup, imports: [ours] });
  await until(() => dashboard.beats.length > 0);
  const commandPort = Number(dashboard.beats[0].port);

  const send = async (path: string, body?: string | Buffer, more: RequestOptions = {}) => {
    const method = body === undefined ? 'GET' : 'POST';
    const outgoing = request({
      host: '127.0.0.1',
      port: commandPort,
      path,
      method,
      agent: false,
      headers: { connection: 'keep-alive' },
      ...more,
    });
    const [reply] = await once(outgoing.end(body), 'response');
    const answer = { status: reply.statusCode, text: await text(reply) };
    // A refusal can come while a long body is still being sent.
    outgoing.on('error', () => {}).destroy();
    return answer;
  };
  const json = async (path: string) => JSON.parse((await send(path)).text);
  const list = (type: string): Promise<any[]> =>
    json(type === 'paramFlow' ? '/getParamFlowRules' : `/getRules?type=${type}`);
  const push = (type: string, rules: any[]) => {
    const data = JSON.stringify(rules.map(throughJava));
    return send(
      type === 'paramFlow' ? '/setParamFlowRules' : '/setRules',
      `${new URLSearchParams({ type, data })}`,
    );
  };
  /** Lists the rules, changes one, and sends all of them back, as the dashboard's forms do. */
  const edit = async (type: string, isTarget: (rule: any, index: number) => boolean, fields: object) =>
    push(
      type,
      (await list(type)).map((rule, index) => (isTarget(rule, index) ? { ...rule, ...fields } : rule)),
    );
  return { ...app, dashboard, commandPort, send, json, list, push, edit };
}

/** Java's classes add defaults of their own, and the dashboard numbers each cluster rule anew. */
function throughJava(rule: any, index: number) {
  const clusterConfig = rule.clusterConfig && { ...rule.clusterConfig, flowId: index + 7, sampleCount: 10 };
  return { limitApp: 'default', ...rule, regex: false, clusterConfig };
}
