/** Rejects if `reply` takes longer than `ms`. A frozen Redis keeps its connections open and never answers. */
export function within<Reply>(ms: number, reply: Promise<Reply>): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`no answer in ${ms} ms`)), ms).unref();
    reply.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
