import type { VNode } from 'preact';
import type { Status } from '../../api-types.js';

export function EditScope({ status }: { status: Status }): VNode {
  return status.store.kind === 'redis' ? (
    <p class="note">Edits are kept in Redis, and reach every instance.</p>
  ) : (
    <p class="note warns">
      Edits are for this process only, and are lost when it stops. With a Redis store they are kept, and reach
      every instance.
    </p>
  );
}
