export interface Visit {
  readonly method: 'GET' | 'POST';
  readonly path: string;
  readonly token?: string;
  readonly body?: object;
}

/** Sends one request to the shop, and resolves with its status. */
export async function visit(shopUrl: string, { method, path, token, body }: Visit): Promise<number> {
  const response = await fetch(shopUrl + path, {
    method,
    headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
    body: method === 'POST' ? JSON.stringify(body ?? {}) : undefined,
  });
  await response.arrayBuffer();
  return response.status;
}
