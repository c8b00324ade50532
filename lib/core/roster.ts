export const OFF_ROSTER = -1;

/** Can be on one roster at a time. */
export interface Placed {
  place: number;
}

/**
 * A set, in no order, for members that come and go quickly. The tables that a `Set` outgrows keep its former members
 * alive until the next full collection, which under load costs more than the calls themselves.
 */
export class Roster<Member extends Placed> {
  private readonly members: (Member | undefined)[] = [];
  size = 0;

  add(member: Member): void {
    member.place = this.size++;
    this.members[member.place] = member;
  }

  /** Returns false if it was not a member. */
  delete(member: Member): boolean {
    if (member.place === OFF_ROSTER) return false;
    const last = this.members[--this.size]!;
    this.members[member.place] = last;
    this.members[this.size] = undefined;
    last.place = member.place;
    member.place = OFF_ROSTER;
    return true;
  }

  /** A copy, so members may leave while it is read. */
  list(): Member[] {
    return this.members.slice(0, this.size) as Member[];
  }
}
