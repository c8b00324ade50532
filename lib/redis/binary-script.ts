import { Buffer } from 'node:buffer';
import { createHash } from 'node:crypto';
import { Command, type Cluster, type Redis } from 'ioredis';

/** Runs a Lua script whose one argument and whose reply are bytes. */
export type BinaryScript = (keys: readonly string[], request: Buffer) => Promise<Buffer>;

const CRLF = Buffer.from('\r\n');

/** For a client of the user's, which may come from another copy of ioredis and so must make its own commands. */
export function definedScript(client: Redis | Cluster, name: string, lua: string): BinaryScript {
  client.defineCommand(name, { lua });
  const commands = client as unknown as Record<string, (...args: unknown[]) => Promise<Buffer>>;
  const method = `${name}Buffer`;
  return (keys, request) => commands[method]!(keys.length, ...keys, request);
}

/** For a client that was made here. ioredis takes an eighth of a whole round trip to encode a command with bytes in it. */
export function encodedScript(client: Redis, lua: string): BinaryScript {
  const { keyPrefix = '' } = client.options;
  const call = bulk('evalsha') + bulk(createHash('sha1').update(lua).digest('hex'));
  let loaded = false;
  client.on('ready', () => (loaded = false));

  const loadAndRun: BinaryScript = (keys, request) => {
    loaded = true;
    return client.callBuffer('eval', lua, keys.length, ...keys, request) as Promise<Buffer>;
  };

  return (keys, request) => {
    if (!loaded) return loadAndRun(keys, request);
    let head = `*${keys.length + 4}\r\n${call}${bulk(String(keys.length))}`;
    for (const key of keys) head += bulk(keyPrefix + key);
    head += `$${request.length}\r\n`;
    const bytes = Buffer.allocUnsafe(Buffer.byteLength(head) + request.length + CRLF.length);
    bytes.set(request, bytes.write(head));
    bytes.set(CRLF, bytes.length - CRLF.length);

    return (client.sendCommand(new EncodedCommand(bytes)) as Promise<Buffer>).catch((error: Error) => {
      if (!error.message.startsWith('NOSCRIPT')) throw error;
      return loadAndRun(keys, request);
    });
  };
}

class EncodedCommand extends Command {
  constructor(private readonly bytes: Buffer) {
    super('evalsha');
  }

  override toWritable(): Buffer {
    return this.bytes;
  }
}

function bulk(text: string): string {
  return `$${Buffer.byteLength(text)}\r\n${text}\r\n`;
}
