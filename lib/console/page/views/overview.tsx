import type { VNode } from 'preact';
import type { Status } from '../../api-types.js';
import { RuleList } from '../rules/rule-list.js';
import { Callers } from '../traffic/callers.js';
import { ResourceTable } from '../traffic/resource-table.js';
import { Traffic } from '../traffic/traffic.js';
import { Breakers } from './breakers.js';

export function Overview(): VNode {
  return (
    <>
      <h1 class="unseen">Traffic</h1>
      <Traffic />
      <Callers>
        <ResourceTable />
      </Callers>
    </>
  );
}

export function ResourceView({ resource, status }: { resource: string; status: Status }): VNode {
  return (
    <>
      <div class="heading">
        <a href="#/">All resources</a>
        <h1 class="name">{resource}</h1>
      </div>
      <Traffic resource={resource} />
      <Callers resource={resource}>
        <RuleList resource={resource} status={status} />
        <Breakers resource={resource} status={status} />
      </Callers>
    </>
  );
}
