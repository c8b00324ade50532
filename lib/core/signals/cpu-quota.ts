import type { SignalSource } from './source.js';

const CGROUPS = '/sys/fs/cgroup';

/** The cores' worth of time that cgroups (v1 or v2) allow this process. Infinite if they set no quota. */
export function cpuQuota(source: SignalSource): number {
  const memberships = source.readFile('/proc/self/cgroup') ?? '';
  const quotas = [...memberships.matchAll(/^\d+:([^:\n]*):(.*)$/gm)].flatMap(([, controllers, path]) => {
    if (controllers === '') return withAncestors(path!).map((group) => quotaV2(source, group));
    if (!controllers!.split(',').includes('cpu')) return [];
    return withAncestors(path!).map((group) => quotaV1(source, group));
  });
  // No quota reads as "max" or -1.
  return Math.min(...quotas.filter((cores) => cores > 0));
}

/** A parent's quota binds too, and a container may see its own group mounted as the root. */
function withAncestors(path: string): string[] {
  const names = path.split('/').filter((name) => name !== '');
  return ['', ...names.map((_, last) => `/${names.slice(0, last + 1).join('/')}`)];
}

function quotaV2(source: SignalSource, group: string): number {
  const [quota, period] = source.readFile(`${CGROUPS}${group}/cpu.max`)?.split(' ') ?? [];
  return Number(quota) / Number(period);
}

function quotaV1(source: SignalSource, group: string): number {
  const read = (file: string): number => Number(source.readFile(`${CGROUPS}/cpu${group}/${file}`));
  return read('cpu.cfs_quota_us') / read('cpu.cfs_period_us');
}
