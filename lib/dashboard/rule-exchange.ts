import { Logger } from '@nestjs/common';
import { LAYERS } from '../core/rules/layers.js';
import { listRules, type ListedRule } from '../core/rules/listed-rule.js';
import { parseRulesOrThrow, type Vet } from '../core/rules/parse-rules.js';
import { quote } from '../core/rules/problems.js';
import type { RuleStatus } from '../core/rules/rule-book.js';
import type { Rule, RuleKind } from '../core/rules/schemas.js';
import type { Sentinel } from '../core/sentinel.js';
import { NestSentinel } from '../nest/nest-sentinel.js';
import { canBeShown, javaForm, type JavaRule } from './java-rules.js';
import { compare, subjectOf } from './rule-changes.js';

const MOST_NAMED = 10;

/**
 * Shows rules to the dashboard, and takes its changes. For each change it sends back the whole list, without the
 * fields that Java lacks, so only what differs from the list that it held goes into its layer.
 */
export class RuleExchange {
  /** The rules that the dashboard's own lists stand for. */
  private readonly held = new Map<RuleKind, ListedRule[]>();
  private readonly logger = new Logger('Sentinel');
  private readonly vet: Vet | undefined;

  constructor(private readonly sentinel: Sentinel) {
    this.vet = sentinel instanceof NestSentinel ? sentinel.vet : undefined;
  }

  show(kind: RuleKind): JavaRule[] {
    const shown = this.rulesOf(kind).filter(isShown);
    this.held.set(kind, shown);
    return shown.map(javaForm);
  }

  /** Throws, and changes nothing, if any part cannot be done. */
  accept(kind: RuleKind, sent: unknown[]): void {
    const rules = this.rulesOf(kind);
    const current = rules.filter(isShown);
    const { untouched, edited, added, removed } = compare(
      read(kind, sent),
      this.held.get(kind) ?? current,
      current,
    );
    const changed = read(kind, [...edited.map(({ after }) => after), ...rulesIn(added)], this.vet);
    refuseIfOverruled(changed, rules);

    // An override replaces every lower rule for the same thing, so an edited rule takes its fellows along.
    const changedThings = new Set(changed.map(thingOf));
    const originals = edited.map(({ before }) => before);
    const overridden = new Set(originals.map(thingOf).filter((thing) => changedThings.has(thing)));
    const isCarried = (listed: ListedRule): boolean => isOwn(listed) || overridden.has(thingOf(listed));
    const own = [...untouched.filter(isCarried).map(asOwn), ...changed];
    // Its own rules that the console hides were not in its list, and so cannot have been deleted from it.
    const unseen = rules.filter((listed) => isOwn(listed) && !isShown(listed));
    this.sentinel.rules.set(LAYERS.dashboard, { [kind]: rulesIn([...own, ...unseen]) });
    this.held.set(kind, [...untouched.filter((listed) => !isCarried(listed)), ...own]);
    const lasting = [...removed, ...originals].filter(
      (listed) => !isOwn(listed) && !changedThings.has(thingOf(listed)),
    );
    this.report(kind, changed, removed.filter(isOwn), lasting);
  }

  private report(kind: RuleKind, changed: ListedRule[], deleted: ListedRule[], lasting: ListedRule[]): void {
    if (changed.length > 0) this.logger.log(`The dashboard set ${kind} rules for ${namesOf(changed)}`);
    if (deleted.length > 0)
      this.logger.log(`The dashboard deleted its ${kind} rules for ${namesOf(deleted)}`);
    if (lasting.length === 0) return;
    const message = `The dashboard can delete only its own rules, so the ${kind} rules for ${namesOf(lasting)} stay.`;
    this.sentinel.emit({ type: 'warning', message });
  }

  private rulesOf(kind: RuleKind): RuleStatus[] {
    return this.sentinel.rules.list().filter((listed) => listed.kind === kind);
  }
}

/** One by one, since two rules that look the same here may stand for two that differ. */
function read(kind: RuleKind, rules: unknown[], vet?: Vet): ListedRule[] {
  const parsed: Rule[] = parseRulesOrThrow({ [kind]: rules }, 'the dashboard', vet)[kind]!;
  return parsed.flatMap((rule) => listRules(LAYERS.dashboard, kind, [rule]));
}

function refuseIfOverruled(changed: readonly ListedRule[], rules: readonly ListedRule[]): void {
  const above = rules.filter(({ layer, rule }) => layer.rank > LAYERS.dashboard.rank && !rule.dryRun);
  const taken = new Set(above.map(thingOf));
  const overruled = changed.filter((listed) => taken.has(thingOf(listed)));
  if (overruled.length === 0) return;
  throw new Error(
    `The rules for ${namesOf(overruled)} were set in the console, which outranks the dashboard`,
  );
}

function isShown(status: RuleStatus): boolean {
  return status.inForce && canBeShown(status);
}

function isOwn({ layer }: ListedRule): boolean {
  return layer.rank === LAYERS.dashboard.rank;
}

function asOwn(listed: ListedRule): ListedRule {
  return { ...listed, layer: LAYERS.dashboard };
}

function thingOf({ pattern, target, aspect }: ListedRule): string {
  return `${pattern ? '~' : '='}${target}\n${aspect}`;
}

function rulesIn(listed: readonly ListedRule[]): Rule[] {
  return listed.map(({ rule }) => rule);
}

function namesOf(listed: readonly ListedRule[]): string {
  const names = [...new Set(listed.map(subjectOf))];
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '';
  return names.slice(0, MOST_NAMED).map(quote).join(', ') + more;
}
