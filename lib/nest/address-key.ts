import { isIPv6 } from 'node:net';
import ipaddr from 'ipaddr.js';

const DOTTED = /^(?:::ffff:)?(\d+\.[\d.]+)(?::\d+)?$/;
const BRACKETED = /^\[(.+)\](?::\d+)?$/;

/** One key for each client: no port, IPv4 however it is written, and IPv6 by its /64, as a client has all of that. */
export function addressKey(address: string | undefined): string | undefined {
  if (!address?.includes(':')) return address;
  const dotted = DOTTED.exec(address)?.[1];
  if (dotted !== undefined) return dotted;
  const host = BRACKETED.exec(address)?.[1] ?? address;
  if (!isIPv6(host)) return host;
  const parsed = ipaddr.IPv6.parse(host.split('%')[0]!);
  if (parsed.isIPv4MappedAddress()) return parsed.toIPv4Address().toString();
  const network = parsed.parts.slice(0, 4).map((part) => part.toString(16));
  return `${network.join(':')}::/64`;
}
