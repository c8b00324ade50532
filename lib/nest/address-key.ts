import ipaddr from 'ipaddr.js';

const WITH_PORT = /^(?:\[(.+)\]|([\d.]+))(?::\d+)?$/;

/** One key for each client: no port, IPv4 however it is written, and IPv6 by its /64, as a client has all of that. */
export function addressKey(address: string | undefined): string | undefined {
  if (!address?.includes(':')) return address;
  const [, bracketed, dotted] = WITH_PORT.exec(address) ?? [];
  if (dotted !== undefined) return dotted;
  const host = bracketed ?? address;
  if (!ipaddr.IPv6.isValid(host)) return host;
  const parsed = ipaddr.IPv6.parse(host);
  if (parsed.isIPv4MappedAddress()) return parsed.toIPv4Address().toString();
  return `${new ipaddr.IPv6([...parsed.parts.slice(0, 4), 0, 0, 0, 0]).toString()}/64`;
}
