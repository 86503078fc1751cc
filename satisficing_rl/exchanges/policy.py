"""Sharing the solution: the record, and with it the policy that earned it.

A member that plays by its own rule is the *author* of its policy. One that hears a better record
than its own *borrows* that policy, and passes it on under the author's name.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from satisficing_rl.engine import Parameter, Struct, Structs, kernel
from satisficing_rl.engine.masks import first_best
from satisficing_rl.engine.rules import NO_ACTION
from satisficing_rl.envs.reader import spaces_of
from satisficing_rl.exchanges.base import RETURNS, latest_return
from satisficing_rl.exchanges.links import COMPLETE, hear_alike
from satisficing_rl.exchanges.pooling import Pooling, Pools, bias_of
from satisficing_rl.exchanges.sharing import meeting

NOBODY = -1
RECORD, AUTHOR, DATE, EDITION = range(4)
"""A post. The author gave this record at that date, and last changed the policy at that edition."""
LOAN = {"loan_author": NOBODY, "loan_record": -math.inf, "loan_date": 0, "loan_edition": 0}
LOAN |= {"loan_trials": 0, "loan_shortfall": 0, "loan_variance": 0, "loan_is_new": 0}
LOAN |= {"doubted_author": NOBODY, "doubted_until": 0, "wary_until": 0, "policy_numbers": 0}

MEMORY = 50
"""A borrowed policy is judged by about so many of its latest returns."""
DOUBT = 16
"""After a drop in episode e, it takes only those of the author's policies made after 16 e."""
SILENCE = 10
"""A policy lapses after so many meetings, and one for each link, without word of its author."""


@kernel
def does_not_pay(group: Struct, member: Struct, earned: float) -> bool:
    """Whether the loan earns less than its record or the member's own, by σ / 4 + 3 σ / √n."""
    wanted = max(member.loan_record, member.record)
    member.loan_trials += 1.0
    rate, deviation = 1.0 / min(member.loan_trials, MEMORY), wanted - earned - member.loan_shortfall
    member.loan_shortfall += rate * deviation
    member.loan_variance = (1.0 - rate) * (member.loan_variance + rate * deviation * deviation)
    margin = math.sqrt(member.loan_variance) * (0.25 + 3.0 * math.sqrt(rate))
    return member.loan_trials >= group.trial and member.loan_shortfall > margin + 1e-6 * abs(wanted)


@kernel
def give_back(member: Struct, table: Structs) -> None:
    """It has nothing to post until it has played by its own rule again."""
    member.loan_author, member.loan_record = NOBODY, -math.inf
    member.loan_edition = member.loan_is_new = 0.0
    for row in table:
        row.plan.fill(NO_ACTION)
        row.offered.fill(NO_ACTION)


@kernel
def offer_own(member: Struct, table: Structs) -> bool:
    """Offer its greedy policy where it has acted, and say whether that has changed.

    An agent that plans for a time limit adds where its `greedy_policy` differs in the last steps.
    """
    has_changed = False
    for state in range(len(table)):
        row, is_timed = table[state], member.time_limit > 0.0
        if row.chosen == NO_ACTION:
            continue
        best = first_best(member, state, row.q)
        has_changed, row.offered[0] = has_changed or best != row.offered[0], best
        for left in range(1, len(row.offered) if is_timed else 0):
            is_timed = is_timed and row.greedy_policy[left - 1] != NO_ACTION
            differs = is_timed and row.greedy_policy[left - 1] != best
            timed = row.greedy_policy[left - 1] if differs else NO_ACTION
            has_changed, row.offered[left] = has_changed or timed != row.offered[left], timed
    return has_changed


@kernel
def post(group: Struct, members: Structs, tables: Structs, pools: Pools, speaker: int) -> int:
    """Judge its loan, if it has one, and post the record of the policy that it is to play."""
    member, table, message = members[speaker], tables[speaker], pools.posts[speaker]
    earned, is_own = latest_return(group, member), member.loan_author == NOBODY
    if not is_own and does_not_pay(group, member, earned):
        # It remembers one author by name. Its doubts of the one before then fall on all.
        member.wary_until, member.doubted_until = member.doubted_until, DOUBT * group.episodes
        member.doubted_author = member.loan_author
        give_back(member, table)
    elif not is_own and _has_lapsed(group, members, pools, member.loan_date):
        give_back(member, table)

    if is_own and member.record > member.loan_record and offer_own(member, table):
        member.loan_edition = group.episodes
    for row in table[: len(table) if member.loan_is_new else 0]:
        for slot in range(len(row.plan)):
            row.offered[slot] = row.plan[slot]
    if is_own:
        member.loan_record, member.loan_date = member.record, group.episodes
    member.loan_is_new = member.policy_numbers = 0.0
    message[RECORD] = member.loan_record + bias_of(member, pools)
    message[AUTHOR] = member.seat if member.loan_author == NOBODY else member.loan_author
    message[DATE], message[EDITION] = member.loan_date, member.loan_edition
    return int(member.loan_record > -math.inf)


@kernel
def gather(group: Struct, members: Structs, tables: Structs, pools: Pools, speakers: Any) -> int:
    """If all hear alike, nothing needs passing on, so only the authors matter."""
    count = 0
    for at in speakers:
        speakers[count] = at
        count += members[at].loan_author == NOBODY or not hear_alike(group, pools.links)
    return count


@kernel
def hear(
    group: Struct, members: Structs, tables: Structs, pools: Pools, listener: int, speakers: Any
) -> None:
    """Take the latest word from its author, unless another's record is better still."""
    member, posts = members[listener], pools.posts
    record = member.record if member.loan_author == NOBODY else member.loan_record
    chosen, author, date = NOBODY, posts[listener, AUTHOR], member.loan_date
    for at in speakers:
        if posts[at, AUTHOR] == member.loan_author and posts[at, DATE] > date:
            chosen, record, date = at, posts[at, RECORD], posts[at, DATE]
    for at in speakers:
        other, offered = posts[at, AUTHOR], posts[at, RECORD]
        doubt = member.doubted_until if other == member.doubted_author else member.wary_until
        if other == member.seat or other == member.loan_author or posts[at, EDITION] <= doubt:
            continue
        is_better = offered > record or (offered == record and other < author)
        if is_better and not _has_lapsed(group, members, pools, posts[at, DATE]):
            chosen, record, author = at, offered, other
    if chosen != NOBODY:
        borrow(group, member, tables[listener], members[chosen], tables[chosen], posts[chosen])
    if member.loan_record > -math.inf:
        member.aspiration = member.loan_record
    if member.loan_author == NOBODY and member.holds_record == 0.0:
        member.holds_record = 1.0  # An author searches, whatever record it may have doubted.


@kernel
def borrow(
    group: Struct, member: Struct, table: Structs, speaker: Struct, offer: Structs, message: Any
) -> None:
    """Each entry that has changed is sent as two numbers: its place, and its action."""
    if message[AUTHOR] != member.loan_author:
        member.loan_trials = 0.0
    if message[AUTHOR] != member.loan_author or message[EDITION] != member.loan_edition:
        changes, member.loan_is_new = 0, 1.0
        for state in range(len(table)):
            plan, offered = table[state].plan, offer[state].offered
            for slot in range(len(plan)):
                changes, plan[slot] = changes + (plan[slot] != offered[slot]), offered[slot]
        more = max(2 * changes - int(speaker.policy_numbers), 0)  # One broadcast serves all.
        speaker.policy_numbers += more
        group.numbers_sent += more
    member.loan_record, member.loan_author = message[RECORD], message[AUTHOR]
    member.loan_date, member.loan_edition = message[DATE], message[EDITION]


@kernel
def _has_lapsed(group: Struct, members: Structs, pools: Pools, date: float) -> bool:
    links = 1 if pools.links.shape == COMPLETE else len(members)
    return group.episodes - date > (SILENCE + links) * group.every


class SharePolicy(Pooling):
    """Members play the policy that has the best record, for as long as it pays them.

    Attributes:
        trial: For how many meetings a member keeps a policy before it may drop it.
    """

    name = "policy"
    rule = meeting(post, gather, hear)
    member_fields = {"record": -math.inf, "aspiration": -math.inf, "holds_record": math.nan}
    member_fields |= {"time_limit": 0.0, **RETURNS, **LOAN}
    table_fields = ("q",)
    note_slots = {"plan": 129, "offered": 129, "greedy_policy": 128}
    unrecorded = ("time_limit", "earlier_e_g", "earlier_n_g", *list(LOAN)[2:])
    advises, is_off_policy, uses_weights = True, True, False

    pool = None
    trial = Parameter(4, 1, dtype=int)

    @property
    def is_plain(self) -> bool:
        return not self.advises

    def admit(self, members: Sequence[Any], seats: Sequence[int]) -> None:
        self.advises = not any(hasattr(member, "offer") for member in members)
        if self.advises:
            super().admit(members, seats)
            return
        for member in (each for each in members if _kind(each) != _kind(members[0])):
            raise self.refusal(member, "all must wrap one kind of learner, with equal spaces")
        self.topology.check_seat(max(seats))

    def message_size(self, member: Any) -> int:
        return EDITION + 1

    def meet_in_python(self, group: Structs, members: Sequence[Any], seats: Structs) -> None:
        """`Aspiring` learners try an offered policy as they do their own, and keep the better."""
        pools, tried, sent = self.workspace(members), vars(self).setdefault("_tried", {}), set()
        own = np.array([each.number("record") for each in members])
        posts = own + pools.bias.take(seats["seat"], mode="clip")
        policies = [each.best_policy() for each in members]
        for at, speakers, _ in self._listeners(group, seats):
            member, best, record = members[at], None, own[at]
            offers = tried.setdefault(seats["seat"][at], {})  # The latest from each speaker.
            for speaker in speakers:
                policy, claim = policies[speaker], posts[speaker]
                is_tried = offers.get(seats["seat"][speaker]) is policy
                if claim > record and not (is_tried and member.doubts(policy, claim)):
                    best, record = speaker, claim
            if best is not None and policies[best] not in (*offers.values(), policies[at]):
                member.offer(policies[best])
                sent.add(policies[best])
            if best is not None:
                offers[seats["seat"][best]] = policies[best]
            if record > -math.inf:
                member.learner.aspiration, member.learner.holds_record = record, float(best is None)
        group["numbers_sent"] += np.isfinite(own).sum() + sum(_size(each.agent) for each in sent)


def _size(learner: Any) -> int:
    """A table's states, or a network's weights."""
    weights: Any = getattr(getattr(learner, "policy", None), "parameters", tuple)()
    return getattr(learner, "n_states", 0) + sum(each.numel() for each in weights)


def _kind(member: Any) -> Any:
    return hasattr(member, "offer") and (type(member.agent.learner), spaces_of(member.env))
