/** The CPU time of this process so far: user and system, on all threads, so garbage collection counts. */
export function cpuMicros(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** The live heap of this process, with the buffers that it holds, after full collections. */
export function heapBytes(): number {
  gc!();
  gc!();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}
