/** `work`, or a rejection once `ms` of real time have passed. */
export function within<Result>(ms: number, work: Promise<Result>, onLate?: () => void): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      reject(new Error(`no whole reply within ${ms} ms`));
      onLate?.();
    }, ms).unref();
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
