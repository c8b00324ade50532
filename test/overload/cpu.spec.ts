import { admittedOf, setUp } from './machine.js';

const v2 = (group: string, max: string) => ({ [`/sys/fs/cgroup${group}/cpu.max`]: `${max} 100000\n` });
const v1 = (group: string, quota: number) => ({
  [`/sys/fs/cgroup/cpu${group}/cpu.cfs_quota_us`]: `${quota}\n`,
  [`/sys/fs/cgroup/cpu${group}/cpu.cfs_period_us`]: '100000\n',
});
const V1_GROUPS = '5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/\n';

describe('CPU as a share of what the process can use', () => {
  it.each([
    ['a v2 quota of half a core', '0::/\n', v2('', '50000'), 1],
    ['a v2 quota on a parent', '0::/pods/a\n', { ...v2('/pods', '100000'), ...v2('/pods/a', '400000') }, 0.5],
    ['no v2 quota', '0::/\n', v2('', 'max'), 0.5 / 16],
    ['a v1 quota of half a core', V1_GROUPS, v1('/docker/abc', 50_000), 1],
    ['a v1 group mounted as the root', V1_GROUPS, v1('', 200_000), 0.25],
    ['no v1 quota', V1_GROUPS, { ...v1('', -1), ...v1('/other', 1000) }, 0.5 / 16],
    ['a quota above the cores', '0::/\n', v2('', '6400000'), 0.5 / 16],
    ['no cgroups', undefined, {}, 0.5 / 16],
  ])('half a core of work under %s', (_, groups, files, share) => {
    const { machine, sentinel } = setUp([]);
    machine.files = { '/proc/self/cgroup': groups, ...files };
    sentinel.signals();
    machine.pass(1000, { cpuMs: 500 });
    expect(sentinel.signals().cpuUsage).toBe(share);
  });
});

describe('highestCpuUsage', () => {
  /** For each tenth of each second, the calls admitted of 100 that cost `costMs` of the loop each. */
  function offer({ machine, call }, seconds: number, costMs: number, isPrioritized = (_: number) => false) {
    const refusedPrioritized = [];
    const tenths = Array.from({ length: seconds * 10 }, () =>
      admittedOf(100, (i) => {
        const admitted = call(costMs, { prioritized: isPrioritized(i) });
        machine.pass(admitted ? 1 - costMs : 1);
        if (!admitted && isPrioritized(i)) refusedPrioritized.push(i);
        return admitted;
      }),
    );
    return Object.assign(tenths, { refusedPrioritized });
  }

  it('refuses nothing below the limit', () => {
    expect(Math.min(...offer(setUp([{ highestCpuUsage: 0.8 }]), 10, 0.79))).toBe(100);
  });

  it('holds one saturated loop on a 16-core host at the limit, evenly', () => {
    const settled = offer(setUp([{ highestCpuUsage: 0.6 }]), 10, 1).slice(30);
    expect(Math.min(...settled)).toBeGreaterThanOrEqual(57);
    expect(Math.max(...settled)).toBeLessThanOrEqual(63);
  });

  it('holds a container at that share of its quota', () => {
    const made = setUp([{ highestCpuUsage: 0.8 }]);
    made.machine.files = { '/proc/self/cgroup': '0::/\n', ...v2('', '50000') };
    for (const admitted of offer(made, 10, 0.5).slice(30))
      expect(Math.abs(admitted - 80)).toBeLessThanOrEqual(3);
  });

  it('lets everything in again once calls are cheaper', () => {
    const made = setUp([{ highestCpuUsage: 0.6 }]);
    offer(made, 5, 1);
    expect(Math.min(...offer(made, 5, 0.2).slice(20))).toBe(100);
  });

  it('sheds other calls before prioritized ones', () => {
    const tenths = offer(setUp([{ highestCpuUsage: 0.6 }]), 10, 1, (i) => i % 2 === 0);
    expect(tenths.at(-1)).toBeLessThanOrEqual(63);
    expect(tenths.refusedPrioritized).toEqual([]);
  });

  it('does not hold the boot against the first calls', () => {
    const made = setUp([{ highestCpuUsage: 0.6 }]);
    made.machine.work(3000);
    expect(Math.min(...offer(made, 3, 0.1))).toBe(100);
  });

  it('does not hold a finished job against the calls that come after it', () => {
    const made = setUp([{ highestCpuUsage: 0.6 }]);
    made.call(3000);
    made.machine.pass(100);
    expect(Math.min(...offer(made, 3, 0.1).slice(3))).toBe(100);
  });

  it('does not hold a long job against the calls that come after a rest', () => {
    const made = setUp([{ highestCpuUsage: 0.6 }]);
    made.call();
    made.machine.work(60_000);
    made.machine.pass(5000);
    expect(Math.min(...offer(made, 3, 0.1))).toBe(100);
  });

  it('in a dry run reports about what it would refuse', () => {
    const made = setUp([{ highestCpuUsage: 0.6, dryRun: true }]);
    offer(made, 5, 1);
    const { totals } = made.sentinel.resource('route');
    const before = totals.dryRunRefused;
    expect(Math.min(...offer(made, 5, 1))).toBe(100);
    expect((totals.dryRunRefused - before) / 5000).toBeCloseTo(0.4, 1);
  });

  it('does not count or judge a screened call again', () => {
    const made = setUp([{ highestCpuUsage: 0.6 }]);
    const call = (costMs) => {
      if (made.sentinel.shed(undefined)) return false;
      expect(made.call(costMs, { screened: true })).toBe(true);
      return true;
    };
    expect(Math.abs(offer({ ...made, call }, 5, 1).at(-1) - 60)).toBeLessThanOrEqual(3);
  });
});
